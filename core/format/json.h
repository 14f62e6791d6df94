/* The document: one JSON shape for dump files, push bodies and pull replies. See docs/protocol.md. */
#pragma once

#include <jansson.h>

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/model/report.h"

#define DOCUMENT_FORMAT 1

DEFINE_CLEANUP(json_t *, json_decref)

/* Appends one report, as an object on one line. */
void json_write_report(const struct report *report, struct buffer *out);

/* Appends a whole document and a line break. `totals` may be NULL. */
void json_write_document(const struct report_list *reports, const struct measures *totals,
                         struct buffer *out);

/* Checks one report. The error names the field and the cause. */
int json_read_report(const json_t *object, struct report **ret, struct error *error);

/* Adds a document's reports to `reports`. One bad report fails the whole document. */
int json_read_document(const char *text, size_t length, struct report_list *reports, struct error *error);
