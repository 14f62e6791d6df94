/* The document: one JSON shape for dump files, push bodies and pull replies. See docs/protocol.md. */
#pragma once

#include <jansson.h>

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/model/packed_report.h"

#define DOCUMENT_FORMAT 1
#define DOCUMENT_DEPTH_MAX 32       /* objects and arrays inside one another */
#define DOCUMENT_VALUES_MAX 1000000 /* in one report, or outside the reports */
#define DOCUMENT_CURSOR_MAX 1024    /* bytes in "next" */

/* Appends one report, as an object on one line. */
void json_write_report(const struct report *report, struct buffer *out);

/* Appends the same text for a packed report. All but its head and its numbers is encoded once a layout. */
void json_write_packed(const struct packed_report *packed, struct buffer *out);

/* Appends a job's totals, as an object that always has the four maps. */
void json_write_totals(const struct measures *totals, struct buffer *out);

/* These check one report, given as text or as a part of a tree. The error names the field and the cause, and
 * counts lines from `first_line`. */
int json_parse_report(const char *text, size_t length, size_t first_line, struct report **ret,
                      struct error *error);
int json_read_report(const json_t *object, struct report **ret, struct error *error);

/* Adds a document's reports to `reports`. One bad report fails the whole document, and none is added.
 * A newer format is -EPROTONOSUPPORT, and a limit that is passed is -E2BIG. */
int json_read_document(const char *text, size_t length, struct report_list *reports, struct error *error);

/* Fails if no more text could make this the start of a document, so that a reader can give up early. */
int json_check_document_start(const char *text, size_t length, struct error *error);

/* As json_read_document, for one page of /v1/pull. *ret_next is the cursor of the next page for the caller to
 * free, or NULL on the last page. */
int json_read_page(const char *text, size_t length, struct report_list *reports, char **ret_next,
                   struct error *error);

/* A document cut into its reports, which are parsed one at a time: a bad one spoils no other, and only one
 * is held as tokens. Starts as {0}, and points into the text. */
struct json_document {
    json_t *envelope; /* everything else, with "reports" left empty */
    struct json_span {
        const char *text;
        size_t length, line, values;
    } * items;
    size_t count, capacity;
};

/* Call json_document_done whatever it returned. */
int json_document_open(const char *text, size_t length, size_t reports_max, struct json_document *ret,
                       struct error *error);
int json_document_report(const struct json_document *document, size_t index, struct report **ret,
                         struct error *error);
void json_document_done(struct json_document *document);
