/* Checks a parsed report, and turns it into the model's. */
#include <assert.h>
#include <stdatomic.h>

#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/format/json/programs.h"
#include "core/format/json/samples.h"
#include "core/model/key.h"
#include "core/model/thinning.h"

#define CHECKED_KEYS_BITS 11

/* Reads one member of a map, and appends it to `map`. */
typedef int entry_reader(const char *key, const struct json_token *value, void *map, struct error *error);

static int compare_keys(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Entries are appended as they come and sorted once, so that no order of keys is slow. */
static int sort_entries(const char *name, void *items, size_t count, size_t size, struct error *error) {
    size_t rising = 1;
    while (rising < count &&
           compare_keys((char *)items + (rising - 1) * size, (char *)items + rising * size) < 0)
        rising++;
    if (rising >= count)
        return 0;
    qsort(items, count, size, compare_keys);
    for (size_t i = 1; i < count; i++) {
        void *item = (char *)items + i * size;
        if (compare_keys((char *)item - size, item) == 0)
            return error_set(error, -EINVAL, "\"%s\": %.200s appears twice", name, *(char **)item);
    }
    return 0;
}

static int get_member(const struct json_token *object, const char *name, json_type type,
                      enum json_presence presence, const struct json_token **ret, struct error *error) {
    *ret = json_token_member(object, name);
    return json_token_check(*ret, name, type, presence, error);
}

static int get_text(const struct json_token *object, const char *name, enum json_presence presence,
                    char **ret, struct error *error) {
    return json_token_text(json_token_member(object, name), name, presence, REPORT_NAME_MAX, ret, error);
}

static int get_count(const struct json_token *object, const char *name, enum json_presence presence,
                     int64_t *ret, struct error *error) {
    return json_token_count(json_token_member(object, name), name, presence, ret, error);
}

static int read_entries(const struct json_token *object, const char *name, entry_reader *read, void *map,
                        struct error *error) {
    const struct json_token *members;
    int r = get_member(object, name, JSON_OBJECT, JSON_OPTIONAL, &members, error);
    if (r < 0)
        return r;
    FOREACH_TOKEN (member, members)
        if (member->type != JSON_NULL && (r = read(member->name, member, map, error)) < 0)
            return error_wrap(error, r, "\"%s\": %.200s: ", name, member->name);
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

static int read_text(const char *key, const struct json_token *value, void *map, struct error *error) {
    if (value->type != JSON_STRING)
        return error_set(error, -EINVAL, "the value must be a string");
    if (value->count > REPORT_TEXT_MAX)
        return error_set(error, -E2BIG, "the text is longer than the limit of %d bytes", REPORT_TEXT_MAX);
    APPEND((struct text_map *)map, (struct text_entry){intern(key), intern(value->text)});
    return check_length(key, error);
}

static int read_label(const char *key, const struct json_token *value, void *map, struct error *error) {
    return key_check_label(key, error) ?: read_text(key, value, map, error);
}

static int read_number(const struct json_token *number, bool signed_too, struct value *ret,
                       struct error *error) {
    if (number->type != JSON_REAL)
        return error_set(error, -EINVAL, "the value must be a number");
    *ret = number->number;
    if (!signed_too && value_to_double(*ret) < 0)
        return error_set(error, -EINVAL, "the value must not be negative");
    return 0;
}

/* Returns the key in its sorted form, interned. Checking a key costs more than all else about a series, and
 * the same keys come in every report. So a table holds on to interned keys that were found to be in that
 * form already. A key that is held keeps its address, so the address alone identifies it. */
static int read_key(const char *text, char **ret, struct error *error) {
    static _Atomic(char *) checked[1 << CHECKED_KEYS_BITS];
    char *key = intern(text), *sorted;
    _Atomic(char *) *slot =
        &checked[(uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CHECKED_KEYS_BITS)];
    if (*slot == key) {
        *ret = key;
        return 0;
    }
    int r = key_normalize(text, &sorted, error);
    if (r == 0 && (*ret = intern_take(sorted)) == key)
        key = atomic_exchange(slot, key);
    intern_release(key);
    return r;
}

static int add_series(const char *key, const struct json_token *number, bool signed_too,
                      struct series_map *map, struct error *error) {
    struct series series;
    int r = read_number(number, signed_too, &series.value, error) ?: read_key(key, &series.key, error);
    if (r == 0)
        APPEND(map, series);
    return r;
}

static int read_counter(const char *key, const struct json_token *number, void *map, struct error *error) {
    return add_series(key, number, false, map, error);
}

static int read_level(const char *key, const struct json_token *number, void *map, struct error *error) {
    return add_series(key, number, true, map, error);
}

static int read_request(const char *key, const struct json_token *number, void *map, struct error *error) {
    struct value value;
    int r = check_length(key, error) ?: read_number(number, false, &value, error);
    if (r == 0)
        APPEND((struct series_map *)map, (struct series){intern(key), value});
    return r;
}

static bool is_whole(const struct json_token *token) {
    return token->type == JSON_REAL && !token->number.fractional;
}

static int read_buckets(const struct json_token *pairs, struct sketch *sketch, struct error *error) {
    int64_t previous = -BUCKET_MAX - 1;
    FOREACH_TOKEN (pair, pairs) {
        if (pair->type != JSON_ARRAY || pair->count != 2 || !is_whole(&pair[1]) || !is_whole(&pair[2]) ||
            pair[2].number.integer < 0)
            return error_set(error, -EINVAL, "\"sketch\" must hold pairs of a bucket and a count");
        int64_t bucket = pair[1].number.integer, count = pair[2].number.integer;
        if (bucket <= previous || bucket > BUCKET_MAX)
            return error_set(error, -EINVAL, "the buckets of \"sketch\" must rise, from %d to %d at most",
                             -BUCKET_MAX, BUCKET_MAX);
        sketch_add_bucket(sketch, (int32_t)bucket, count);
        previous = bucket;
    }
    return 0;
}

/* "quantiles" is not read: quantiles cannot be merged, so they always come from the sketch. */
static int read_summary(const char *key, const struct json_token *object, void *map, struct error *error) {
    if (object->type != JSON_OBJECT)
        return error_set(error, -EINVAL, "the value must be an object with \"count\" and \"sum\"");
    struct summary summary = {0};
    const struct json_token *sum, *pairs;
    int r = read_key(key, &summary.key, error);
    if (r < 0)
        return r;
    r = get_count(object, "count", JSON_REQUIRED, &summary.sketch.total, error);
    r = r ?: get_member(object, "sum", JSON_REAL, JSON_REQUIRED, &sum, error);
    r = r ?: get_member(object, "sketch", JSON_ARRAY, JSON_OPTIONAL, &pairs, error);
    r = r ?: read_buckets(pairs, &summary.sketch, error);
    summary.sketch.sum = r == 0 ? value_to_double(sum->number) : 0;
    APPEND((struct summary_map *)map, summary);
    return r;
}

int json_token_measures(const struct json_token *object, struct measures *ret, struct error *error) {
    int r = READ_MAP(object, "counters", read_counter, &ret->counters, error);
    r = r ?: READ_MAP(object, "gauges", read_level, &ret->gauges, error);
    r = r ?: READ_MAP(object, "peaks", read_level, &ret->peaks, error);
    r = r ?: READ_MAP(object, "summaries", read_summary, &ret->summaries, error);
    r = r ?: READ_MAP(object, "unavailable", read_text, &ret->unavailable, error);
    r = r ?: READ_MAP(object, "approximate", read_text, &ret->approximate, error);
    r = r ?: json_get_programs(object, &ret->programs, error);
    return r ?: READ_MAP(object, "help", read_text, &ret->help, error);
}

static int read_sample_line(const char *key, const struct json_token *pairs, void *into,
                            struct error *error) {
    struct report *report = into;
    struct sample_line line = {0};
    int r = read_key(key, &line.key, error);
    if (r < 0)
        return r;
    r = json_get_sample_line(pairs, thinning_position_ms(report), &line, error);
    APPEND(&report->samples, line);
    return r;
}

static int read_samples(const struct json_token *object, struct report *report, struct error *error) {
    struct sample_map *map = &report->samples;
    return read_entries(object, "samples", read_sample_line, report, error)
               ?: sort_entries("samples", map->items, map->count, sizeof(*map->items), error);
}

static size_t size_of(const struct json_token *object, const char *name) {
    const struct json_token *map = json_token_member(object, name);
    return map->type == JSON_OBJECT ? map->count : 0;
}

static int check_sizes(const struct json_token *object, struct error *error) {
    static const struct {
        const char *name;
        size_t limit;
    } limits[] = {
        {"labels", REPORT_LABELS_MAX},      {"request", REPORT_SERIES_MAX},
        {"exceeded", REPORT_SERIES_MAX},    {"unavailable", REPORT_SERIES_MAX},
        {"approximate", REPORT_SERIES_MAX}, {"help", REPORT_SERIES_MAX},
        {"scheduler", REPORT_LABELS_MAX},   {"samples", REPORT_SERIES_MAX},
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

static int read_state(const struct json_token *object, struct report *report, struct error *error) {
    const struct json_token *name;
    int r = get_member(object, "state", JSON_STRING, JSON_REQUIRED, &name, error);
    if (r < 0)
        return r;
    r = report_state_parse(name->text);
    if (r < 0)
        return error_set(error, r, "\"state\" is \"%.64s\"; use running, exited or detached", name->text);
    report->state = (enum report_state)r;
    return 0;
}

static int read_report(const struct json_token *object, struct report **ret, struct error *error) {
    if (object->type != JSON_OBJECT)
        return error_set(error, -EINVAL, "a report must be an object");
    CLEANUP(report_unrefp) struct report *report = report_new();
    report->run_id = xstrdup("");
    int r = get_text(object, "job", JSON_REQUIRED, &report->job, error);
    r = r ?: get_text(object, "run_id", JSON_OPTIONAL, &report->run_id, error);
    r = r ?: get_text(object, "worker", JSON_REQUIRED, &report->worker, error);
    r = r ?: get_text(object, "attempt", JSON_REQUIRED, &report->attempt, error);
    r = r ?: get_text(object, "host", JSON_OPTIONAL, &report->host, error);
    r = r ?: get_text(object, "within", JSON_OPTIONAL, &report->within, error);
    r = r ?: get_count(object, "seq", JSON_REQUIRED, &report->seq, error);
    r = r ?: read_state(object, report, error);
    r = r ?: json_get_exit(object, &report->exit, error);
    r = r ?: get_count(object, "started_ms", JSON_REQUIRED, &report->started_ms, error);
    r = r ?: get_count(object, "time_ms", JSON_REQUIRED, &report->time_ms, error);
    r = r ?: get_count(object, "elapsed_ms", JSON_OPTIONAL, &report->elapsed_ms, error);
    r = r ?: get_count(object, "report_interval_ms", JSON_OPTIONAL, &report->report_interval_ms, error);
    r = r ?: check_sizes(object, error);
    r = r ?: READ_MAP(object, "labels", read_label, &report->labels, error);
    r = r ?: READ_MAP(object, "scheduler", read_text, &report->scheduler, error);
    r = r ?: json_get_command(object, "command", JSON_OPTIONAL, &report->command, error);
    r = r ?: json_get_steps(object, &report->steps, error);
    r = r ?: json_get_memory_peak(object, &report->memory_peak, error);
    r = r ?: READ_MAP(object, "request", read_request, &report->request, error);
    r = r ?: READ_MAP(object, "exceeded", read_text, &report->exceeded, error);
    r = r ?: json_token_measures(object, &report->measures, error);
    r = r ?: read_samples(object, report, error);
    if (r == 0)
        *ret = TAKE_POINTER(report);
    return r;
}

int json_parse_report(const char *text, size_t length, size_t first_line, struct report **ret,
                      struct error *error) {
    assert(text && ret);
    CLEANUP(json_tokens_done) struct json_tokens tokens = {0};
    return json_tokens_parse(text, length, first_line, &tokens, error)
               ?: read_report(tokens.items, ret, error);
}

int json_read_report(const json_t *object, struct report **ret, struct error *error) {
    assert(ret);
    CLEANUP(json_tokens_done) struct json_tokens tokens = {0};
    json_tokens_of_tree(object, &tokens);
    return read_report(tokens.items, ret, error);
}

int json_get_measures(const json_t *object, struct measures *ret, struct error *error) {
    assert(ret);
    CLEANUP(json_tokens_done) struct json_tokens tokens = {0};
    json_tokens_of_tree(object, &tokens);
    return json_token_measures(tokens.items, ret, error);
}
