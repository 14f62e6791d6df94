/* The pieces that the project's JSON is written and read with. Writers append text and build no tree. */
#pragma once

#include "core/format/json/json.h"
#include "core/format/json/tokens.h"

/* Appends a quoted string. Bytes that are not UTF-8 become '?', and '<' is escaped, so that the result is
 * safe inside an HTML script element too. */
void json_put_text(const char *text, struct buffer *out);

/* Appends a comma, unless an object or an array has just been opened. */
void json_put_comma(struct buffer *out);

/* These append a member, after a comma where one is due. json_put_name leaves the value to the caller, and
 * a text that is NULL or a figure that is not finite is left out. */
void json_put_name(const char *name, struct buffer *out);
void json_put_text_member(const char *name, const char *text, struct buffer *out);
void json_put_integer_member(const char *name, int64_t integer, struct buffer *out);
void json_put_figure_member(const char *name, double figure, struct buffer *out);
void json_put_flag_member(const char *name, bool flag, struct buffer *out);
void json_put_series_member(const char *name, const struct series_map *map, struct buffer *out);

/* Appends `{"format":1`. */
void json_put_opening(struct buffer *out);

/* Appends that, and the member "reports", which leaves a document open for more members. */
void json_open_document(const struct report_list *reports, struct buffer *out);

/* These read one member of an object, and name it in the error. Text is a copy for the caller to free. */
int json_get(const json_t *object, const char *name, json_type type, enum json_presence presence,
             json_t **ret, struct error *error);
int json_get_text(const json_t *object, const char *name, enum json_presence presence, size_t length_max,
                  char **ret, struct error *error);
int json_get_count(const json_t *object, const char *name, enum json_presence presence, int64_t *ret,
                   struct error *error);

/* Returns false unless `number` is one. 2.0 and 1e9 read as integers. */
bool json_to_value(const json_t *number, struct value *ret);

/* Reads the four maps and what qualifies them. Call measures_done whatever it returned. */
int json_get_measures(const json_t *object, struct measures *ret, struct error *error);
int json_token_measures(const struct json_token *object, struct measures *ret, struct error *error);

/* Parses an object, and refuses it if its "format" is newer than this program's. */
int json_parse_versioned(const char *text, size_t length, json_t **ret, struct error *error);
