/* Checks a parsed report, and turns it into the model's. */
#include <limits.h>

#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/model/key.h"

/* Reads one member of a map, and appends it to `map`. */
typedef int entry_reader(const char *key, const json_t *value, void *map, struct error *error);

static int compare_keys(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Entries are appended as they come and sorted once, so that no order of keys is slow. */
static int sort_entries(const char *name, void *items, size_t count, size_t size, struct error *error) {
    if (count > 1)
        qsort(items, count, size, compare_keys);
    for (size_t i = 1; i < count; i++) {
        void *item = (char *)items + i * size;
        if (compare_keys((char *)item - size, item) == 0)
            return error_set(error, -EINVAL, "\"%s\": %.200s appears twice", name, *(char **)item);
    }
    return 0;
}

static int read_entries(const json_t *object, const char *name, entry_reader *read, void *map,
                        struct error *error) {
    json_t *members = NULL, *value;
    const char *key;
    int r = json_get(object, name, JSON_OBJECT, JSON_OPTIONAL, &members, error);
    if (r < 0)
        return r;
    json_object_foreach (members, key, value)
        if (!json_is_null(value) && (r = read(key, value, map, error)) < 0)
            return error_wrap(error, r, "\"%s\": %.200s: ", name, key);
    return 0;
}

#define READ_MAP(object, name, read, map, error) \
    (read_entries(object, name, read, map, error) \
         ?: sort_entries(name, (map)->items, (map)->count, sizeof(*(map)->items), error))

static int check_length(const char *key, struct error *error) {
    if (strlen(key) > KEY_LENGTH_MAX)
        return error_set(error, -E2BIG, "the key is longer than the limit of %d bytes", KEY_LENGTH_MAX);
    return 0;
}

static int read_text(const char *key, const json_t *value, void *map, struct error *error) {
    if (!json_is_string(value))
        return error_set(error, -EINVAL, "the value must be a string");
    if (json_string_length(value) > REPORT_TEXT_MAX)
        return error_set(error, -E2BIG, "the text is longer than the limit of %d bytes", REPORT_TEXT_MAX);
    APPEND((struct text_map *)map, (struct text_entry){intern(key), intern(json_string_value(value))});
    return check_length(key, error);
}

static int read_label(const char *key, const json_t *value, void *map, struct error *error) {
    return key_check_label(key, error) ?: read_text(key, value, map, error);
}

static int read_number(const json_t *number, bool signed_too, struct value *ret, struct error *error) {
    if (!json_to_value(number, ret))
        return error_set(error, -EINVAL, "the value must be a number");
    if (!signed_too && value_to_double(*ret) < 0)
        return error_set(error, -EINVAL, "the value must not be negative");
    return 0;
}

static int add_series(const char *key, const json_t *number, bool signed_too, struct series_map *map,
                      struct error *error) {
    struct series series;
    int r = read_number(number, signed_too, &series.value, error) ?: key_normalize(key, &series.key, error);
    if (r == 0)
        APPEND(map, (struct series){intern_take(series.key), series.value});
    return r;
}

static int read_counter(const char *key, const json_t *number, void *map, struct error *error) {
    return add_series(key, number, false, map, error);
}

static int read_level(const char *key, const json_t *number, void *map, struct error *error) {
    return add_series(key, number, true, map, error);
}

static int read_request(const char *key, const json_t *number, void *map, struct error *error) {
    struct value value;
    int r = check_length(key, error) ?: read_number(number, false, &value, error);
    if (r == 0)
        APPEND((struct series_map *)map, (struct series){intern(key), value});
    return r;
}

static bool read_whole(const json_t *array, size_t index, int64_t *ret) {
    struct value value;
    bool whole = json_to_value(json_array_get(array, index), &value) && !value.fractional;
    *ret = whole ? value.integer : 0;
    return whole;
}

static int read_buckets(const json_t *pairs, struct sketch *sketch, struct error *error) {
    int64_t previous = -BUCKET_MAX - 1;
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        int64_t bucket, count;
        if (json_array_size(pair) != 2 || !read_whole(pair, 0, &bucket) || !read_whole(pair, 1, &count) ||
            count < 0)
            return error_set(error, -EINVAL, "\"sketch\" must hold pairs of a bucket and a count");
        if (bucket <= previous || bucket > BUCKET_MAX)
            return error_set(error, -EINVAL, "the buckets of \"sketch\" must rise, from %d to %d at most",
                             -BUCKET_MAX, BUCKET_MAX);
        sketch_add_bucket(sketch, (int32_t)bucket, count);
        previous = bucket;
    }
    return 0;
}

/* "quantiles" is not read: quantiles cannot be merged, so they always come from the sketch. */
static int read_summary(const char *key, const json_t *object, void *map, struct error *error) {
    if (!json_is_object(object))
        return error_set(error, -EINVAL, "the value must be an object with \"count\" and \"sum\"");
    struct summary summary = {0};
    json_t *sum = NULL, *pairs = NULL;
    int r = key_normalize(key, &summary.key, error);
    if (r < 0)
        return r;
    r = json_get_count(object, "count", JSON_REQUIRED, &summary.sketch.total, error);
    r = r ?: json_get(object, "sum", JSON_REAL, JSON_REQUIRED, &sum, error);
    r = r ?: json_get(object, "sketch", JSON_ARRAY, JSON_OPTIONAL, &pairs, error);
    r = r ?: read_buckets(pairs, &summary.sketch, error);
    summary.key = intern_take(summary.key);
    summary.sketch.sum = json_number_value(sum);
    APPEND((struct summary_map *)map, summary);
    return r;
}

int json_get_measures(const json_t *object, struct measures *ret, struct error *error) {
    int r = READ_MAP(object, "counters", read_counter, &ret->counters, error);
    r = r ?: READ_MAP(object, "gauges", read_level, &ret->gauges, error);
    r = r ?: READ_MAP(object, "peaks", read_level, &ret->peaks, error);
    r = r ?: READ_MAP(object, "summaries", read_summary, &ret->summaries, error);
    r = r ?: READ_MAP(object, "unavailable", read_text, &ret->unavailable, error);
    r = r ?: READ_MAP(object, "approximate", read_text, &ret->approximate, error);
    return r ?: READ_MAP(object, "help", read_text, &ret->help, error);
}

static size_t size_of(const json_t *object, const char *name) {
    return json_object_size(json_object_get(object, name));
}

static int check_sizes(const json_t *object, struct error *error) {
    static const struct {
        const char *name;
        size_t limit;
    } limits[] = {
        {"labels", REPORT_LABELS_MAX},      {"request", REPORT_SERIES_MAX},
        {"exceeded", REPORT_SERIES_MAX},    {"unavailable", REPORT_SERIES_MAX},
        {"approximate", REPORT_SERIES_MAX}, {"help", REPORT_SERIES_MAX},
    };
    FOREACH (map, limits, ELEMENTSOF(limits))
        if (size_of(object, map->name) > map->limit)
            return error_set(error, -E2BIG, "\"%s\" has more entries than the limit of %zu", map->name,
                             map->limit);
    size_t series = size_of(object, "counters") + size_of(object, "gauges") + size_of(object, "peaks") +
                    size_of(object, "summaries");
    if (series > REPORT_SERIES_MAX)
        return error_set(error, -E2BIG, "%zu series are more than the limit of %d a report", series,
                         REPORT_SERIES_MAX);
    return 0;
}

static int read_state(const json_t *object, struct report *report, struct error *error) {
    json_t *name = NULL;
    int r = json_get(object, "state", JSON_STRING, JSON_REQUIRED, &name, error);
    if (r < 0)
        return r;
    r = report_state_parse(json_string_value(name));
    if (r < 0)
        return error_set(error, r, "\"state\" is \"%.64s\"; use running, exited or detached",
                         json_string_value(name));
    report->state = (enum report_state)r;
    return 0;
}

static int read_exit(const json_t *object, struct report_exit *ret, struct error *error) {
    json_t *exit = NULL;
    int64_t code = -1, signal = -1;
    int r = json_get(object, "exit", JSON_OBJECT, JSON_OPTIONAL, &exit, error);
    r = r ?: json_get_count(exit, "code", JSON_OPTIONAL, &code, error);
    r = r ?: json_get_count(exit, "signal", JSON_OPTIONAL, &signal, error);
    if (r < 0)
        return r;
    if (MAX(code, signal) > INT_MAX)
        return error_set(error, -EINVAL, "\"exit\" holds a number above %d", INT_MAX);
    if (signal > 0)
        *ret = (struct report_exit){EXIT_SIGNAL, (int)signal};
    else if (code >= 0)
        *ret = (struct report_exit){EXIT_CODE, (int)code};
    return 0;
}

int json_read_report(const json_t *object, struct report **ret, struct error *error) {
    if (!json_is_object(object))
        return error_set(error, -EINVAL, "a report must be an object");
    CLEANUP(report_unrefp) struct report *report = report_new();
    report->run_id = xstrdup("");
    int r = json_get_text(object, "job", JSON_REQUIRED, REPORT_NAME_MAX, &report->job, error);
    r = r ?: json_get_text(object, "run_id", JSON_OPTIONAL, REPORT_NAME_MAX, &report->run_id, error);
    r = r ?: json_get_text(object, "worker", JSON_REQUIRED, REPORT_NAME_MAX, &report->worker, error);
    r = r ?: json_get_text(object, "attempt", JSON_REQUIRED, REPORT_NAME_MAX, &report->attempt, error);
    r = r ?: json_get_text(object, "host", JSON_OPTIONAL, REPORT_NAME_MAX, &report->host, error);
    r = r ?: json_get_text(object, "within", JSON_OPTIONAL, REPORT_NAME_MAX, &report->within, error);
    r = r ?: json_get_count(object, "seq", JSON_REQUIRED, &report->seq, error);
    r = r ?: read_state(object, report, error);
    r = r ?: read_exit(object, &report->exit, error);
    r = r ?: json_get_count(object, "started_ms", JSON_REQUIRED, &report->started_ms, error);
    r = r ?: json_get_count(object, "time_ms", JSON_REQUIRED, &report->time_ms, error);
    r = r ?: json_get_count(object, "elapsed_ms", JSON_OPTIONAL, &report->elapsed_ms, error);
    r = r ?: json_get_count(object, "report_interval_ms", JSON_OPTIONAL, &report->report_interval_ms, error);
    r = r ?: check_sizes(object, error);
    r = r ?: READ_MAP(object, "labels", read_label, &report->labels, error);
    r = r ?: READ_MAP(object, "request", read_request, &report->request, error);
    r = r ?: READ_MAP(object, "exceeded", read_text, &report->exceeded, error);
    r = r ?: json_get_measures(object, &report->measures, error);
    if (r == 0)
        *ret = TAKE_POINTER(report);
    return r;
}
