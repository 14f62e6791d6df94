/* Rows of named fields for programs to read, as JSON or as CSV, from one list of columns. */
#pragma once

#include "core/base/buffer.h"

/* Starts with the first three members set. JSON is an array with an object for each row, which leaves out
 * what is absent. CSV has a header, and an empty cell for what is absent. The columns "exit.code" and
 * "exit.signal" are members of one object in JSON, and exit_code and exit_signal in CSV. */
struct records {
    enum records_format {
        RECORDS_JSON,
        RECORDS_CSV,
    } format;
    const char *const *columns; /* ends with NULL */
    struct buffer *out;
    size_t next;        /* the column to fill */
    const char *nested; /* a column of the inner object that is open, or NULL */
};

void records_begin(struct records *records);
void records_end(struct records *records);

/* Each fills the next cell, and starts a new row where one is due. NULL, a negative count and false are
 * absent. */
void records_add_text(struct records *records, const char *text);
void records_add_count(struct records *records, int64_t count);
void records_add_flag(struct records *records, bool flag);
