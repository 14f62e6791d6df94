#include "collectors/plugin/exposition.h"

#include <assert.h>
#include <math.h>

#include "collectors/exact_value.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "core/model/report.h"

#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define GO "{runtime=\"go\"}"

/* Text that is not this format at all is given up on, instead of being refused line by line. */
#define BAD_LINES_MAX 1000

struct parser {
    struct exposition *result;
    struct text_map types;
};

void exposition_done(struct exposition *exposition) {
    assert(exposition);
    series_map_done(&exposition->counters);
    series_map_done(&exposition->gauges);
    text_map_done(&exposition->help);
    free(TAKE_POINTER(exposition->complaint));
}

static char *skip_blanks(char *at) {
    return at + strspn(at, BLANKS);
}

/* Ends the word at the cursor, returns it, and moves to the next. */
static char *take_word(char **cursor) {
    char *word = skip_blanks(*cursor), *end = word + strcspn(word, BLANKS);
    *cursor = skip_blanks(end);
    *end = '\0';
    return word;
}

static void unescape_help(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        bool escaped = *from == '\\' && (from[1] == 'n' || from[1] == '\\');
        from += escaped;
        *to++ = (char)(escaped && *from == 'n' ? '\n' : *from);
    }
    *to = '\0';
}

static void parse_comment(struct parser *parser, char *at) {
    const char *keyword = take_word(&at), *name = take_word(&at);
    if (strlen(name) > KEY_LENGTH_MAX)
        return;
    if (text_equal(keyword, "TYPE"))
        text_map_set(&parser->types, name, take_word(&at));
    if (!text_equal(keyword, "HELP") || !*at || strchr(name, '{'))
        return;
    CLEANUP_FREE char *own = xasprintf(KEY_APP_PREFIX "%s", name), *checked = NULL;
    unescape_help(at);
    at[strnlen(at, REPORT_TEXT_MAX)] = '\0';
    if (key_normalize(own, &checked, NULL) == 0)
        text_map_set(&parser->result->help, own, text_make_utf8(at));
}

/* Returns 1 for a number, and 0 for NaN and the infinities, which reports leave out. */
static int parse_value(const char *word, struct value *ret, struct error *error) {
    char *end;
    errno = 0;
    *ret = value_integer(strtoll(word, &end, 10));
    if (*word && !*end && errno == 0)
        return 1;
    double real = strtod(word, &end);
    if (!*word || *end)
        return error_set(error, -EINVAL, "expected a name and a number, and found \"%.40s\" for the number",
                         word);
    if (!isfinite(real))
        return 0;
    *ret = value_exact(real);
    return 1;
}

static bool has_type(const struct parser *parser, const char *name, const char *suffix, const char *type) {
    if (!text_ends_with(name, suffix))
        return false;
    CLEANUP_FREE char *family = xstrndup(name, strlen(name) - strlen(suffix));
    return text_equal(text_map_get(&parser->types, family), type);
}

static bool is_counter(const struct parser *parser, const char *name) {
    const char *type = text_map_get(&parser->types, name);
    if (text_equal(type, "counter") || text_equal(type, "gauge"))
        return text_equal(type, "counter");
    return text_ends_with(name, "_total") || has_type(parser, name, "_bucket", "histogram") ||
           has_type(parser, name, "_sum", "histogram") || has_type(parser, name, "_count", "histogram") ||
           has_type(parser, name, "_sum", "summary") || has_type(parser, name, "_count", "summary");
}

static int parse_sample(struct parser *parser, char *at, struct error *error) {
    CLEANUP_FREE char *name = xstrndup(at, strcspn(at, "{" BLANKS));
    at = skip_blanks(at + strlen(name));
    CLEANUP(text_map_done) struct text_map labels = {0};
    int r = 0;
    if (*at == '{') {
        const char *end = at + 1;
        r = key_parse_labels(&end, LABELS_EXPOSITION, &labels, error);
        at += end - at;
    }
    struct value value;
    if (r < 0 || (r = parse_value(take_word(&at), &value, error)) <= 0)
        return r;

    /* Another program's quantiles cannot be merged, so of its summaries only the count and sum pass. */
    if (has_type(parser, name, "", "summary"))
        return 0;
    CLEANUP(buffer_done) struct buffer written = {0};
    CLEANUP_FREE char *plain = NULL;
    key_format(name, &labels, &written);
    if ((r = key_normalize(written.data, &plain, error)) < 0)
        return r;
    CLEANUP_FREE char *key = xasprintf(KEY_APP_PREFIX "%s", plain);
    if (strlen(key) > KEY_LENGTH_MAX)
        return error_set(error, -E2BIG, "the series is longer than the limit of %d bytes", KEY_LENGTH_MAX);

    struct exposition *result = parser->result;
    bool counter = is_counter(parser, name);
    if (series_map_get(&result->counters, key) || series_map_get(&result->gauges, key))
        return error_set(error, -EEXIST, "%.200s appears twice", plain);
    if (counter && value_to_double(value) < 0)
        return error_set(error, -ERANGE, "the counter %.200s is negative", plain);
    series_map_set(counter ? &result->counters : &result->gauges, key, value);
    return 0;
}

static bool take_series(struct series_map *map, const char *key, double *ret) {
    struct series *series = MAP_FIND(map, key);
    if (!series)
        return false;
    *ret = value_to_double(series->value);
    MAP_ERASE(map, series);
    return true;
}

static void set_amount(struct series_map *map, const char *key, double amount) {
    if (amount >= 0 && amount < 0x1p62)
        series_map_set(map, key, value_integer(llround(amount)));
}

static void adopt_go_series(struct exposition *result) {
    double amount, released = 0;
    if (take_series(&result->counters, KEY_APP_PREFIX "go_gc_duration_seconds_sum", &amount))
        set_amount(&result->counters, "gc_pause_ns" GO, amount * NS_PER_S);
    if (take_series(&result->counters, KEY_APP_PREFIX "go_gc_duration_seconds_count", &amount))
        set_amount(&result->counters, "gc_pauses" GO, amount);
    if (take_series(&result->gauges, KEY_APP_PREFIX "go_memstats_heap_alloc_bytes", &amount))
        set_amount(&result->gauges, "heap_used_bytes" GO, amount);
    if (take_series(&result->gauges, KEY_APP_PREFIX "go_memstats_heap_sys_bytes", &amount)) {
        take_series(&result->gauges, KEY_APP_PREFIX "go_memstats_heap_released_bytes", &released);
        set_amount(&result->gauges, "heap_committed_bytes" GO, amount - released);
    }
    /* With no limit, Go shows 2^63. */
    if (take_series(&result->gauges, KEY_APP_PREFIX "go_gc_gomemlimit_bytes", &amount))
        set_amount(&result->gauges, "heap_max_bytes" GO, amount);
}

static int parse_line(struct parser *parser, char *line, size_t length, struct error *error) {
    if (memchr(line, '\0', length))
        return error_set(error, -EINVAL, "it holds a NUL byte; the text must be UTF-8");
    while (length > 0 && strchr(BLANKS, line[length - 1]))
        length--;
    line[length] = '\0';
    line = skip_blanks(line);
    if (*line == '#')
        parse_comment(parser, line + 1);
    return *line && *line != '#' ? parse_sample(parser, line, error) : 0;
}

int exposition_parse(char *text, size_t length, struct exposition *ret, struct error *error) {
    assert(ret);
    struct parser parser = {ret};
    char *end = text + length;
    if (text_after(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);

    int r = 0;
    for (size_t number = 1, bad = 0; text < end && r == 0; number++) {
        char *line_end = memchr(text, '\n', (size_t)(end - text));
        line_end = line_end ? line_end : end;
        struct error cause;
        if (parse_line(&parser, text, (size_t)(line_end - text), &cause) < 0 && bad++ == 0)
            ret->complaint = text_make_utf8(xasprintf("line %zu is left out: %s", number, cause.text));
        size_t names = MAX(parser.types.count, ret->help.count);
        if (MAX(ret->counters.count + ret->gauges.count, names) > EXPOSITION_SERIES_MAX)
            r = error_set(error, -E2BIG, "it gave more series than the limit of %d", EXPOSITION_SERIES_MAX);
        if (bad == BAD_LINES_MAX)
            r = error_set(error, -EINVAL, "it is not Prometheus text; %s", ret->complaint);
        text = line_end + 1;
    }
    text_map_done(&parser.types);
    adopt_go_series(ret);
    return r;
}
