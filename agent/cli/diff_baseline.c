#include "agent/cli/diff_baseline.h"

#include <assert.h>
#include <math.h>

#include "agent/cli/diff_labels.h"
#include "agent/cli/reading.h"
#include "agent/cli/run_options.h"
#include "agent/state/state_dir.h"
#include "core/analysis/comparison.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/format/text/causes.h"
#include "core/format/text/quantity.h"
#include "core/http/url.h"
#include "core/query/run_baseline.h"
#include "core/query/run_gate.h"

/* A message about a mistyped label names the keys of this many runs. */
#define RUNS_FOR_KEYS 100

/* A folder named like a job is not taken for a state directory unless it is one. */
static bool is_source(const char *operand) {
    CLEANUP(text_list_done) struct text_list hosts = {0};
    state_dir_hosts(operand, &hosts, NULL);
    return hosts.count > 0 || url_is_http(operand) || text_equal(operand, "-") ||
           text_ends_with(operand, ".json") || (strchr(operand, '/') && access(operand, F_OK) == 0);
}

static int64_t first_start_ms(const struct report_list *run) {
    int64_t started_ms = INT64_MAX;
    FOREACH (report, run->items, run->count)
        started_ms = MIN(started_ms, (*report)->started_ms);
    return started_ms;
}

static int need_job(struct source *source, const char *name, struct error *error) {
    CLEANUP(run_page_done) struct run_page any = {0};
    int r = run_options_search(source, (struct run_search){{name}, .limit = 1}, &any, error);
    if (r < 0 || any.runs.count > 0)
        return r;
    return error_set(error, -ENOENT, "no job \"%s\" in %s, to compare with", name, source_name(source));
}

/* Adds the newest runs that `search` finds: those of its job up to the one that the name means, or for B's
 * own job those before B. There may be none. */
static int read_earlier(struct source *source, struct run_search search, const struct run_place *b,
                        struct run_record_list *ret, struct error *error) {
    size_t count = search.limit++; /* B may be among them */
    if (text_equal(search.filter.job, b->job))
        search.filter.until_ms = MAX(b->started_ms, 1);
    CLEANUP(run_page_done) struct run_page page = {0};
    int r = run_options_search(source, search, &page, error);
    if (r < 0)
        return r;
    FOREACH (run, page.runs.items, page.runs.count) {
        const struct run_place *place = &run->outline.place;
        /* A dump file may lack the worker that started first. */
        bool same_id = *b->run_id && text_equal(place->run_id, b->run_id);
        bool is_b = text_equal(place->job, b->job) && (same_id || place->started_ms == b->started_ms);
        if (!is_b && ret->count < count)
            APPEND(ret, TAKE_VALUE(*run, (struct run_record){0}));
    }
    return 0;
}

/* Fails if the baseline is empty by a mistake. Otherwise the caller frees `ret_reason`. */
static int explain_no_baseline(const struct diff_options *options, struct source *source, const char *name,
                               const struct run_record *b, char **ret_reason, struct error *error) {
    CLEANUP(run_record_list_done) struct run_record_list earlier = {0};
    int r = read_earlier(source, (struct run_search){{name}, .limit = RUNS_FOR_KEYS}, &b->outline.place,
                         &earlier, error);
    if (r < 0)
        return r;
    /* A job's first run has no baseline. But another job that has no run at all is more likely a slip, such
     * as a mistyped source, and the gate must not pass for ever because of it. */
    if (earlier.count == 0 && !text_equal(name, b->outline.place.job))
        r = need_job(source, name, error);
    if (earlier.count > 0)
        r = diff_labels_explain(source, &options->labels, &earlier, b, ret_reason, error);
    if (r < 0)
        return r;
    log_warning("%s has no earlier run of \"%s\" that exited well%s, so nothing is compared",
                source_name(source), name, options->labels.count > 0 ? " and has those labels" : "");
    if (*ret_reason)
        log_warning("%s", *ret_reason);
    else
        *ret_reason = xstrdup(earlier.count > 0 && options->labels.count > 0
                                  ? "no earlier run has those labels and exited well"
                                  : "there is no earlier run to compare with");
    return 0;
}

static struct units_text show(const struct gate_row *row, double value) {
    return quantity_show(row->key, value_real(value));
}

static double growth_of(const struct gate_row *row) {
    return (row->value - row->spread.median) / fabs(row->spread.median);
}

static struct grid *grid_of(const struct run_gate *gate) {
    struct grid *grid = grid_new((const char *const[]){"FIGURE", ">A", ">LIMIT", ">B", ">CHANGE", "", NULL});
    FOREACH (row, gate->items, gate->count) {
        double growth = growth_of(row);
        grid_add(grid, "%s", row->subject);
        grid_add(grid, "%s", show(row, row->spread.median).text);
        grid_add(grid, "%s", show(row, row->spread.high).text);
        grid_add(grid, "%s", show(row, row->value).text);
        if (row->value == row->spread.median || isinf(growth))
            grid_add(grid, "%s", isinf(growth) ? "from 0" : "same");
        else
            grid_add(grid, "%+.1f%%", growth * 100);
        grid_add(grid, "%s",
                 gate_row_fails(row)            ? "FAILS: above the spread"
                 : row->value < row->spread.low ? "below the spread"
                                                : "within");
    }
    return grid;
}

static void write_json(const struct diff_result *result, const struct run_record_list *baseline,
                       const struct run_gate *gate, struct buffer *out) {
    buffer_puts(out, "{\"baseline\":[");
    FOREACH (run, baseline->items, baseline->count) {
        CLEANUP_FREE char *ref = run_record_ref(run);
        json_put_comma(out);
        json_put_text(ref, out);
    }
    buffer_putc(out, ']');
    json_put_text_member("b", result->names[1], out);
    json_put_flag_member("passes", result->passes, out);
    json_put_text_member("crash", result->crash, out);
    json_put_text_member("not_compared", result->not_compared, out);
    buffer_puts(out, ",\"figures\":[");
    FOREACH (row, gate->items, gate->count) {
        json_put_comma(out);
        buffer_putc(out, '{');
        json_put_text_member("key", row->key, out);
        json_put_text_member("step", row->step, out);
        json_put_figure_member("median", row->spread.median, out);
        json_put_figure_member("low", row->spread.low, out);
        json_put_figure_member("high", row->spread.high, out);
        json_put_figure_member("b", row->value, out);
        json_put_flag_member("fails", gate_row_fails(row), out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
    causes_put_json(result->before, result->after, out);
    buffer_puts(out, "}\n");
}

static int fill_gate(const struct diff_options *options, const struct run_record *run,
                     const struct run_record_list *baseline, bool crashed, struct run_gate *gate,
                     struct error *error) {
    if (options->limits.count == 0)
        run_gate_add_usual(gate, run, baseline);
    FOREACH (limit, options->limits.items, options->limits.count) {
        double fraction;
        int r = units_parse_percent(limit->value, &fraction, error)
                    ?: run_gate_add_limit(gate, run, baseline, limit->key, fraction, error);
        if (r < 0 && !crashed)
            return error_wrap(error, r, "--fail-above: ");
    }
    return 0;
}

static char *name_baseline(const struct run_record_list *baseline) {
    CLEANUP_FREE char *newest = run_record_ref(baseline->items);
    return baseline->count == 1 ? TAKE_POINTER(newest)
                                : xasprintf("the median of %zu runs, up to %s", baseline->count, newest);
}

/* With no baseline, only a crash fails. */
static int judge_alone(const struct diff_options *options, const struct diff_side *b, const char *reason,
                       struct error *error) {
    CLEANUP_FREE char *crash = comparison_describe_crash(&b->reports, NULL);
    static const struct run_profile none;
    struct diff_result result = {{NULL, b->name}, crash,          .passes = !crash,
                                 .before = &none, .after = &none, .not_compared = reason};
    CLEANUP(buffer_done) struct buffer text = {0};
    if (options->format == DIFF_JSON)
        write_json(&result, &(struct run_record_list){0}, &(struct run_gate){0}, &text);
    else
        diff_result_write(&result, (enum diff_format)options->format, &text);
    return reading_print(&text, error) ?: !result.passes;
}

static int judge(const struct diff_options *options, const struct diff_side *b, const struct run_record *run,
                 const struct run_record_list *baseline, struct error *error) {
    CLEANUP_FREE char *crash = comparison_describe_crash(&b->reports, NULL), *a = name_baseline(baseline);
    if (!crash)
        diff_side_warn(b);
    if (!crash && run_record_was_retried(run))
        log_warning("%s was retried, so its figures include the earlier attempts and the time between them",
                    b->name);
    CLEANUP(run_gate_done) struct run_gate gate = {0};
    int r = fill_gate(options, run, baseline, crash, &gate, error);
    if (r < 0)
        return r;

    CLEANUP(run_profile_done) struct run_profile usual = {0}, present = {0};
    run_baseline_profiles(run, baseline->items, baseline->count, &usual, &present);
    CLEANUP(grid_freep) struct grid *grid = grid_of(&gate);
    CLEANUP(buffer_done) struct buffer failures = {0};
    FOREACH (row, gate.items, gate.count)
        if (gate_row_fails(row))
            diff_note_failure(&failures, row->subject, growth_of(row));
    struct diff_result result = {{a, b->name},  crash, true,   !crash && !failures.data,
                                 failures.data, grid,  &usual, &present};
    CLEANUP(buffer_done) struct buffer text = {0};
    if (options->format == DIFF_JSON)
        write_json(&result, baseline, &gate, &text);
    else
        diff_result_write(&result, (enum diff_format)options->format, &text);
    return reading_print(&text, error) ?: !result.passes;
}

int diff_baseline(const struct diff_options *options, char *const *operands, struct error *error) {
    assert(options && operands && operands[0]);
    const char *location = operands[1] && (operands[2] || is_source(operands[0])) ? *operands++ : NULL;
    const char *name = operands[1] ?: operands[0];
    bool is_file = text_ends_with(name, ".json") && (!location || access(name, F_OK) == 0);
    CLEANUP(diff_side_done) struct diff_side b = {0};
    int r = diff_side_read(options, location, name, is_file, false, &b, error);
    if (r < 0)
        return r;
    const struct report *first = b.reports.items[0];
    struct run_place place = {first->job, first->run_id, .started_ms = first_start_ms(&b.reports)};
    CLEANUP(run_record_done) struct run_record run = run_record_of(&place, NULL, &b.reports);

    const char *job = operands[1] ? operands[0] : first->job;
    struct run_search search = {{job, .labels = options->labels, .states = 1U << STANDING_EXITED},
                                .limit = (size_t)options->baseline};
    CLEANUP(source_freep) struct source *source = NULL;
    CLEANUP(run_record_list_done) struct run_record_list baseline = {0};
    r = source_open(location, &options->source, &source, error)
            ?: read_earlier(source, search, &place, &baseline, error);
    if (r < 0)
        return r;
    if (baseline.count == 0) {
        CLEANUP_FREE char *reason = NULL;
        return explain_no_baseline(options, source, job, &run, &reason, error)
                   ?: judge_alone(options, &b, reason, error);
    }
    if (baseline.count < search.limit)
        log_warning("the baseline has only %zu run%s", baseline.count, baseline.count == 1 ? "" : "s");
    return judge(options, &b, &run, &baseline, error);
}
