#include "core/format/json/runs.h"

#include <assert.h>
#include <math.h>

#include "core/format/json/parts.h"
#include "core/format/json/programs.h"
#include "core/format/json/reply_parts.h"

static void put_texts(const char *name, const struct text_map *map, struct buffer *out) {
    json_put_name(name, out);
    buffer_putc(out, '{');
    FOREACH (entry, map->items, map->count)
        json_put_text_member(entry->key, entry->value, out);
    buffer_putc(out, '}');
}

static void put_change(const struct run_change *change, struct buffer *out) {
    assert(change && out);
    json_put_text_member("figure", run_figure_names[change->figure], out);
    json_put_text_member("step", change->step, out);
    json_put_figure_member("value", change->value, out);
    json_put_figure_member("median", change->spread.median, out);
    json_put_figure_member("low", change->spread.low, out);
    json_put_figure_member("high", change->spread.high, out);
    json_put_integer_member("runs", (int64_t)change->spread.count, out);
    json_put_text_member("cause", change->cause, out);
}

static void put_changes(const struct run_changes *changes, struct buffer *out) {
    if (changes->count == 0)
        return;
    json_put_name("changes", out);
    buffer_putc(out, '[');
    FOREACH (change, changes->items, changes->count) {
        json_put_comma(out);
        buffer_putc(out, '{');
        put_change(change, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

void json_write_run(const struct run_record *run, struct buffer *out) {
    assert(run && out);
    const struct run_outline *outline = &run->outline;
    CLEANUP_FREE char *ref = run_record_ref(run);
    buffer_putc(out, '{');
    json_put_text_member("job", outline->place.job, out);
    json_put_text_member("run_id", outline->place.run_id, out);
    json_put_text_member("ref", ref, out);
    json_put_text_member("state", standing_name(outline->figures.state), out);
    json_put_integer_member("started_ms", outline->place.started_ms, out);
    json_put_integer_member("elapsed_ms", outline->figures.of[RUN_ELAPSED_MS], out);
    json_put_integer_member("time_ms", outline->figures.time_ms, out);
    if (run->tasks > 0)
        json_put_integer_member("tasks", run->tasks, out);
    json_put_integer_member("workers", run_record_worker_count(run), out);
    buffer_puts(out, ",\"workers_by_state\":{");
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        if (run->workers[standing] > 0)
            json_put_integer_member(standing_name(standing), run->workers[standing], out);
    buffer_putc(out, '}');
    json_put_integer_member("attempts", run->attempts, out);
    if (run->summary_only)
        json_put_flag_member("summary_only", true, out);
    put_texts("labels", &run->labels, out);
    if (run->scheduler.count > 0)
        put_texts("scheduler", &run->scheduler, out);
    buffer_puts(out, ",\"usage\":{");
    json_put_usage_members(&run->usage, out);
    buffer_putc(out, '}');
    put_changes(&run->changes, out);
    json_put_steps(&run->steps, out);
    json_put_name("totals", out);
    json_write_totals(&run->totals, out);
    buffer_putc(out, '}');
}

void json_write_runs(const struct run_page *page, struct buffer *out) {
    assert(page && out);
    json_put_opening(out);
    buffer_puts(out, ",\"runs\":[");
    FOREACH (run, page->runs.items, page->runs.count) {
        json_put_comma(out);
        buffer_putc(out, '\n');
        json_write_run(run, out);
    }
    buffer_puts(out, "\n]");
    json_close_reply(page->next, page->damaged, out);
}

static double get_figure(const struct json_token *object, const char *name) {
    const struct json_token *member = json_token_member(object, name);
    return member->type == JSON_REAL ? value_to_double(member->number) : NAN;
}

static int get_texts(const struct json_token *object, const char *name, struct text_map *ret,
                     struct error *error) {
    const struct json_token *map = json_token_member(object, name);
    int r = json_token_check(map, name, JSON_OBJECT, JSON_OPTIONAL, error);
    if (r == 0 && map->count > REPORT_LABELS_MAX)
        r = error_set(error, -E2BIG, "\"%s\" has more entries than the limit of %d", name, REPORT_LABELS_MAX);
    FOREACH_TOKEN (entry, map)
        if ((r = r ?: json_token_check(entry, name, JSON_STRING, JSON_REQUIRED, error)) == 0)
            text_map_set(ret, entry->name, entry->text);
    return r;
}

/* A figure that this version does not know is passed over. */
static int read_change(const struct json_token *object, struct run_changes *changes, struct error *error) {
    enum run_figure figure = 0;
    while (figure < RUN_FIGURES &&
           !json_token_is_text(json_token_member(object, "figure"), run_figure_names[figure]))
        figure++;
    if (figure == RUN_FIGURES)
        return 0;
    int64_t runs = 0;
    struct run_change change = {figure, .value = get_figure(object, "value")};
    int r = json_member_count(object, "runs", JSON_REQUIRED, &runs, error);
    r = r ?: json_member_text(object, "step", JSON_OPTIONAL, &change.step, error);
    r = r ?: json_member_text(object, "cause", JSON_OPTIONAL, &change.cause, error);
    change.spread = (struct spread){(size_t)runs, get_figure(object, "median"), get_figure(object, "low"),
                                    get_figure(object, "high")};
    APPEND(changes, change);
    return r;
}

static int read_run(const struct json_token *object, struct run_record *ret, struct error *error) {
    struct run_outline *outline = &ret->outline;
    int r = json_member_text(object, "job", JSON_REQUIRED, &outline->place.job, error);
    r = r ?: json_member_text(object, "run_id", JSON_REQUIRED, &outline->place.run_id, error);
    r = r ?: json_member_count(object, "started_ms", JSON_REQUIRED, &outline->place.started_ms, error);
    r = r
            ?: json_member_count(object, "elapsed_ms", JSON_REQUIRED, &outline->figures.of[RUN_ELAPSED_MS],
                                 error);
    r = r ?: json_member_count(object, "time_ms", JSON_REQUIRED, &outline->figures.time_ms, error);
    r = r ?: json_member_count(object, "tasks", JSON_OPTIONAL, &ret->tasks, error);
    r = r ?: json_member_count(object, "attempts", JSON_REQUIRED, &ret->attempts, error);
    const struct json_token *workers = json_token_member(object, "workers_by_state");
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        r = r
                ?: json_member_count(workers, standing_name(standing), JSON_OPTIONAL, &ret->workers[standing],
                                     error);
    r = r ?: get_texts(object, "labels", &ret->labels, error);
    r = r ?: get_texts(object, "scheduler", &ret->scheduler, error);
    r = r ?: json_get_steps(object, &ret->steps, error);
    r = r ?: json_token_measures(json_token_member(object, "totals"), &ret->totals, error);
    const struct json_token *changes = json_token_member(object, "changes");
    FOREACH_TOKEN (change, changes)
        r = r ?: read_change(change, &ret->changes, error);
    ret->summary_only = json_token_member(object, "summary_only")->type == JSON_TRUE;
    ret->usage = json_get_usage(json_token_member(object, "usage"));
    run_record_derive_figures(ret);
    return r;
}

int json_parse_run(const char *text, size_t length, struct run_record *ret, struct error *error) {
    assert(text && ret);
    CLEANUP(json_tokens_done) struct json_tokens tokens = {0};
    return json_tokens_parse(text, length, 1, &tokens, error) ?: read_run(tokens.items, ret, error);
}

int json_read_runs(const char *text, size_t length, struct run_page *page, struct error *error) {
    assert(page);
    CLEANUP(json_tokens_done) struct json_tokens tokens = {0};
    free(TAKE_POINTER(page->next));
    int r = json_open_reply(text, length, "runs", &tokens, &page->next, &page->damaged, error);
    if (r < 0)
        return r;
    const struct json_token *runs = json_token_member(tokens.items, "runs");
    FOREACH_TOKEN (entry, runs) {
        CLEANUP(run_record_done) struct run_record run = {0};
        r = read_run(entry, &run, error);
        if (r < 0)
            return error_wrap(error, r, "\"runs\": ");
        APPEND(&page->runs, TAKE_VALUE(run, (struct run_record){0}));
    }
    return 0;
}
