#include "core/format/json/lists.h"

#include <assert.h>
#include <inttypes.h>

#include "core/format/json/parts.h"

static void open_list(const char *name, struct buffer *out) {
    json_put_opening(out);
    json_put_name(name, out);
    buffer_putc(out, '[');
}

static void open_item(struct buffer *out) {
    json_put_comma(out);
    buffer_puts(out, "\n{");
}

static void close_list(const char *next, struct buffer *out) {
    buffer_puts(out, "\n]");
    json_put_text_member("next", next, out);
    buffer_puts(out, "}\n");
}

void json_write_jobs(const struct run_summary_list *jobs, const char *next, struct buffer *out) {
    assert(jobs && out);
    open_list("jobs", out);
    FOREACH (entry, jobs->items, jobs->count) {
        open_item(out);
        json_put_text_member("job", entry->job, out);
        json_put_text_member("run_id", entry->run_id, out);
        json_put_text_member("ref", entry->ref, out);
        buffer_puts(out, ",\"workers\":{");
        for (enum standing standing = 0; standing < STANDINGS; standing++)
            json_put_integer_member(standing_name(standing), entry->workers[standing], out);
        buffer_putc(out, '}');
        json_put_integer_member("attempts", entry->attempts, out);
        json_put_integer_member("started_ms", entry->started_ms, out);
        json_put_integer_member("time_ms", entry->time_ms, out);
        json_put_name("totals", out);
        json_write_totals(&entry->totals, out);
        buffer_putc(out, '}');
    }
    close_list(next, out);
}

void json_put_point(const struct history_point *point, struct buffer *out) {
    assert(point && out);
    json_put_comma(out);
    buffer_printf(out, "[%" PRId64 ",%" PRId64 ",", point->time_ms, point->elapsed_ms);
    value_format(point->value, out);
    buffer_putc(out, ']');
}

static void put_points(const char *name, const struct history_line *line, bool sampled, struct buffer *out) {
    json_put_name(name, out);
    buffer_putc(out, '[');
    FOREACH (point, line->items, line->count)
        if (point->sampled == sampled)
            json_put_point(point, out);
    buffer_putc(out, ']');
}

static bool has_samples(const struct history_line *line) {
    FOREACH (point, line->items, line->count)
        if (point->sampled)
            return true;
    return false;
}

void json_write_history(const struct history *history, const char *next, struct buffer *out) {
    assert(history && out);
    open_list("lines", out);
    FOREACH (line, history->items, history->count) {
        open_item(out);
        json_put_text_member("worker", line->worker, out);
        json_put_text_member("attempt", line->attempt, out);
        json_put_text_member("key", line->key, out);
        put_points("points", line, false, out);
        if (has_samples(line))
            put_points("samples", line, true, out);
        buffer_putc(out, '}');
    }
    close_list(next, out);
}

static int read_list(const char *text, size_t length, const char *name,
                     int (*read)(const json_t *, void *, struct error *), void *list, char **ret_next,
                     struct error *error) {
    json_auto_t *reply = NULL;
    json_t *items = NULL;
    *ret_next = NULL;
    int r = json_parse_versioned(text, length, &reply, error);
    r = r ?: json_get(reply, name, JSON_ARRAY, JSON_REQUIRED, &items, error);
    if (r < 0)
        return r;
    for (size_t index = 0; index < json_array_size(items); index++)
        if ((r = read(json_array_get(items, index), list, error)) < 0)
            return error_wrap(error, r, "\"%s\", entry %zu: ", name, index);
    return json_get_text(reply, "next", JSON_OPTIONAL, DOCUMENT_CURSOR_MAX, ret_next, error);
}

static int read_job(const json_t *object, void *list, struct error *error) {
    struct run_summary entry = {.run_id = xstrdup("")};
    json_t *workers = NULL, *totals = NULL;
    int r = json_get_text(object, "job", JSON_REQUIRED, REPORT_NAME_MAX, &entry.job, error);
    r = r ?: json_get_text(object, "run_id", JSON_OPTIONAL, REPORT_NAME_MAX, &entry.run_id, error);
    r = r ?: json_get_text(object, "ref", JSON_OPTIONAL, REPORT_TEXT_MAX, &entry.ref, error);
    r = r ?: json_get(object, "workers", JSON_OBJECT, JSON_REQUIRED, &workers, error);
    for (enum standing standing = 0; r == 0 && standing < STANDINGS; standing++)
        r = json_get_count(workers, standing_name(standing), JSON_OPTIONAL, &entry.workers[standing], error);
    r = r ?: json_get_count(object, "attempts", JSON_REQUIRED, &entry.attempts, error);
    r = r ?: json_get_count(object, "started_ms", JSON_REQUIRED, &entry.started_ms, error);
    r = r ?: json_get_count(object, "time_ms", JSON_REQUIRED, &entry.time_ms, error);
    r = r ?: json_get(object, "totals", JSON_OBJECT, JSON_OPTIONAL, &totals, error);
    r = r ?: json_get_measures(totals, &entry.totals, error);
    if (r < 0)
        run_summary_done(&entry);
    else
        APPEND((struct run_summary_list *)list, entry);
    return r;
}

static int read_points(const json_t *points, bool sampled, struct history_line *line, struct error *error) {
    for (size_t index = 0; index < json_array_size(points); index++) {
        json_int_t time_ms, elapsed_ms;
        json_t *number;
        struct value value;
        if (json_unpack(json_array_get(points, index), "[IIo]", &time_ms, &elapsed_ms, &number) < 0 ||
            time_ms < 0 || elapsed_ms < 0 || !json_to_value(number, &value))
            return error_set(error, -EINVAL, "a point must be [time_ms, elapsed_ms, value]");
        APPEND(line, (struct history_point){time_ms, elapsed_ms, value, sampled});
    }
    return 0;
}

static int read_line(const json_t *object, void *into, struct error *error) {
    struct history *history = into;
    const char *worker, *attempt, *key;
    json_t *points;
    json_error_t problem;
    if (json_unpack_ex((json_t *)object, &problem, 0, "{s:s,s:s,s:s,s:o}", "worker", &worker, "attempt",
                       &attempt, "key", &key, "points", &points) < 0)
        return error_set(error, -EINVAL, "%s", problem.text);
    struct history_line *line = history_add_line(history, worker, attempt, key), samples = {0};
    int r = read_points(points, false, line, error);
    if (r == 0 && history->wants_samples)
        r = read_points(json_object_get(object, "samples"), true, &samples, error);
    history_merge_samples(line, samples.items, samples.count);
    free(samples.items);
    return r;
}

int json_read_jobs(const char *text, size_t length, struct run_summary_list *jobs, char **ret_next,
                   struct error *error) {
    assert(jobs && ret_next);
    return read_list(text, length, "jobs", read_job, jobs, ret_next, error);
}

int json_read_history(const char *text, size_t length, struct history *history, char **ret_next,
                      struct error *error) {
    assert(history && ret_next);
    return read_list(text, length, "lines", read_line, history, ret_next, error);
}
