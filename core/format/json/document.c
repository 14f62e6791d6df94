/* Cuts a document into its reports. Only quotes and brackets are followed here; a parser judges every byte,
 * as part of either a report or the envelope. */
#include <assert.h>

#include "core/base/text.h"
#include "core/format/json/parts.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REPORTS_NAME "\"reports\""

struct scanner {
    const char *at, *end;
    size_t line;
    size_t values; /* the commas and opening brackets passed */
};

static void skip_space(struct scanner *scanner) {
    for (; scanner->at < scanner->end && *scanner->at && strchr(" \t\r\n", *scanner->at); scanner->at++)
        scanner->line += *scanner->at == '\n';
}

/* Passes `token` and the space before it, if that is what comes next. */
static bool accept_token(struct scanner *scanner, const char *token) {
    skip_space(scanner);
    size_t length = strlen(token);
    if ((size_t)(scanner->end - scanner->at) < length || memcmp(scanner->at, token, length) != 0)
        return false;
    scanner->at += length;
    return true;
}

/* Moves to the comma or the bracket that ends an element, which stands inside `depth` others. */
static int skip_element(struct scanner *scanner, int depth, struct error *error) {
    bool quoted = false;
    int open = 0;
    for (const char *at = scanner->at; at < scanner->end; at++) {
        if (*at == '"') {
            quoted = !quoted;
        } else if (quoted) {
            at += *at == '\\' && at + 1 < scanner->end;
        } else if (*at == '\n') {
            scanner->line++;
        } else if (*at == '{' || *at == '[') {
            scanner->values++;
            if (depth + ++open > DOCUMENT_DEPTH_MAX)
                return error_set(error, -E2BIG, "line %zu: nesting is deeper than the limit of %d",
                                 scanner->line, DOCUMENT_DEPTH_MAX);
        } else if (*at == ',' && open > 0) {
            scanner->values++;
        } else if (*at == ',' || ((*at == '}' || *at == ']') && open-- == 0)) {
            scanner->at = at;
            return 0;
        }
    }
    return error_set(error, -ENODATA, "the JSON ends early: it is truncated, or lacks a quote or a bracket");
}

/* From after the opening bracket of "reports" to its closing one. */
static int cut_reports(struct scanner *scanner, size_t reports_max, struct json_document *document,
                       struct error *error) {
    do {
        skip_space(scanner);
        struct json_span span = {.text = scanner->at, .line = scanner->line};
        size_t outside = TAKE_VALUE(scanner->values, 0);
        int r = skip_element(scanner, 2, error);
        if (r < 0)
            return r;
        span.values = TAKE_VALUE(scanner->values, outside);
        span.length = (size_t)(scanner->at - span.text);
        if (span.length == 0 && document->count == 0 && *scanner->at == ']')
            return 0;
        if (span.length == 0)
            return error_set(error, -EINVAL, "line %zu: not valid JSON: a stray '%c'", span.line, *span.text);
        if (document->count == reports_max)
            return error_set(error, -EMSGSIZE, "more reports than the limit of %zu", reports_max);
        APPEND(document, span);
    } while (accept_token(scanner, ","));
    return 0;
}

/* From after the opening brace. The envelope keeps the lines of what is cut out, for jansson's messages. */
static int cut_members(struct scanner *scanner, const char *rest, size_t reports_max,
                       struct json_document *document, struct buffer *envelope, struct error *error) {
    do {
        if (accept_token(scanner, REPORTS_NAME) && accept_token(scanner, ":") && accept_token(scanner, "[")) {
            size_t line = scanner->line;
            buffer_append(envelope, rest, (size_t)(scanner->at - rest));
            int r = cut_reports(scanner, reports_max, document, error);
            if (r < 0)
                return r;
            for (; line < scanner->line; line++)
                buffer_putc(envelope, '\n');
            rest = scanner->at++;
        }
        scanner->values++;
        int r = skip_element(scanner, 1, error);
        if (r < 0)
            return r;
    } while (accept_token(scanner, ","));
    buffer_append(envelope, rest, (size_t)(scanner->end - rest));
    return 0;
}

/* jansson's tree can take 70 times the memory of its text. */
static int check_values(size_t values, struct error *error) {
    if (values > DOCUMENT_VALUES_MAX)
        return error_set(error, -E2BIG, "more JSON values than the limit of %d", DOCUMENT_VALUES_MAX);
    return 0;
}

/* Returns -ENODATA if the text ends within the document. */
static int cut_document(const char *text, size_t length, size_t reports_max, struct json_document *ret,
                        struct error *error) {
    if (length == 0)
        return error_set(error, -EINVAL, "not a proctally document: it is empty");
    struct scanner scanner = {text, text + length, 1};
    const char *start = accept_token(&scanner, BYTE_ORDER_MARK) ? scanner.at : text;
    if (!accept_token(&scanner, "{"))
        return error_set(error, -EINVAL, "not a proctally document, which is a JSON object in UTF-8");

    CLEANUP(buffer_done) struct buffer envelope = {0};
    int r = cut_members(&scanner, start, reports_max, ret, &envelope, error);
    if (r == 0 || r == -ENODATA)
        r = check_values(scanner.values, error) ?: r;
    r = r ?: json_parse_versioned(envelope.data, envelope.length, &ret->envelope, error);
    if (r < 0)
        return r;
    const json_t *reports = json_object_get(ret->envelope, "reports");
    if (!json_is_array(reports) || json_array_size(reports) > 0)
        return error_set(error, -EINVAL, "not a proctally document: it has no \"reports\" array");
    return 0;
}

int json_document_open(const char *text, size_t length, size_t reports_max, struct json_document *ret,
                       struct error *error) {
    assert(ret);
    int r = cut_document(text, length, reports_max, ret, error);
    return r == -ENODATA ? -EINVAL : r;
}

int json_check_document_start(const char *text, size_t length, struct error *error) {
    CLEANUP(json_document_done) struct json_document document = {0};
    int r = cut_document(text, length, SIZE_MAX, &document, error);
    if (r == -ENODATA && memchr(text, '\0', length))
        return error_set(error, -EINVAL, "not a proctally document: it holds a NUL byte");
    return r == -ENODATA ? 0 : r;
}

int json_document_report(const struct json_document *document, size_t index, struct report **ret,
                         struct error *error) {
    assert(document && ret);
    const struct json_span *span = &document->items[index];
    return check_values(span->values, error)
               ?: json_parse_report(span->text, span->length, span->line, ret, error);
}

void json_document_done(struct json_document *document) {
    assert(document);
    json_decref(document->envelope);
    free(document->items);
    *document = (struct json_document){0};
}

static int read_reports(const struct json_document *document, struct report_list *reports,
                        struct error *error) {
    CLEANUP(report_list_done) struct report_list read = {0};
    for (size_t index = 0; index < document->count; index++) {
        struct report *report = NULL;
        int r = json_document_report(document, index, &report, error);
        if (r < 0)
            return error_wrap(error, r, "report %zu: ", index);
        APPEND(&read, report);
    }
    FOREACH (report, read.items, read.count)
        APPEND(reports, report_ref(*report));
    return 0;
}

int json_read_document(const char *text, size_t length, struct report_list *reports, struct error *error) {
    assert(reports);
    CLEANUP(json_document_done) struct json_document document = {0};
    return json_document_open(text, length, SIZE_MAX, &document, error)
               ?: read_reports(&document, reports, error);
}

int json_read_page(const char *text, size_t length, struct report_list *reports, char **ret_next,
                   struct error *error) {
    assert(reports);
    CLEANUP(json_document_done) struct json_document document = {0};
    CLEANUP_FREE char *next = NULL;
    int r = json_document_open(text, length, SIZE_MAX, &document, error);
    r = r ?: json_get_text(document.envelope, "next", JSON_OPTIONAL, DOCUMENT_CURSOR_MAX, &next, error);
    r = r ?: read_reports(&document, reports, error);
    if (r == 0)
        *ret_next = TAKE_POINTER(next);
    return r;
}
