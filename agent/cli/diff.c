#include <math.h>

#include "agent/cli/reading.h"
#include "core/analysis/comparison.h"
#include "core/analysis/deaths.h"
#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/format/json/parts.h"
#include "core/format/text/grid.h"
#include "core/format/text/quantity.h"
#include "core/http/url.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON
};

struct options {
    struct text_map limits;
    int format;
    struct source_options source;
};

static int check_limits(const void *member, struct error *error) {
    const struct text_map *limits = member;
    double fraction;
    FOREACH (limit, limits->items, limits->count)
        if (units_parse_percent(limit->value, &fraction, error) < 0)
            return -EINVAL;
    return 0;
}

static const struct config_field fields[] = {
    {"fail_above", CONFIG_MAP, offsetof(struct options, limits), "KEY=PERCENT",
     "Exit with 1 if this grew by more: cpu, memory, elapsed, a key, or any series of a name. Repeatable.",
     .flags = CONFIG_FLAG_ONLY, .check = check_limits},
    FORMAT_FIELD("json"),
    SOURCE_FIELDS,
    {0},
};

/* With no SOURCE, a run may be named by its dump file. */
static int fetch_run(const struct options *options, const char *location, const char *name,
                     struct report_list *reports, struct error *error) {
    bool is_file = !location && text_ends_with(name, ".json");
    int r = reading_fetch(is_file ? name : location, &options->source,
                          &(struct source_query){is_file ? NULL : name, .jobs_max = READING_CHOICES_MAX},
                          reports, error);
    if (r >= 0 && reading_need_one_run(reports, NULL) < 0)
        return error_set(error, -EINVAL,
                         "%s does not hold exactly one job; give it as SOURCE and name the runs", name);
    return r;
}

static void add_side(struct grid *grid, const struct change *change, bool present, struct value value) {
    grid_add(grid, "%s", present ? quantity_show(change->key, value).text : GRID_ABSENT);
}

static void add_growth(struct grid *grid, const struct change *change) {
    double growth = change_growth(change);
    if (isnan(growth))
        grid_add(grid, "only %s", change->in_after ? "B" : "A");
    else if (isinf(growth))
        grid_add(grid, "from 0");
    else if (growth == 0)
        grid_add(grid, "same");
    else
        grid_add(grid, "%s%+.1f%%", change->approximate ? "~" : "", growth * 100);
}

static void add_verdict(struct grid *grid, const struct change *change) {
    if (isnan(change->limit))
        grid_add(grid, "%s", "");
    else if (isnan(change_growth(change)))
        grid_add(grid, "not checked");
    else
        grid_add(grid, "%s %g%%", change_fails(change) ? "FAILS: above" : "within", change->limit * 100);
}

static void write_table(const struct comparison *comparison, char *const *names, const char *crash,
                        struct buffer *out) {
    if (crash)
        buffer_printf(out, "FAILS: B did not finish: %s\n\n", crash);
    buffer_printf(out, "A: %s\nB: %s\n\n", text_make_printable(names[0]), text_make_printable(names[1]));
    CLEANUP(grid_freep)
    struct grid *grid = grid_new((const char *const[]){"KEY", ">A", ">B", ">CHANGE", "", NULL});
    FOREACH (change, comparison->items, comparison->count) {
        grid_add(grid, "%s", change->key);
        add_side(grid, change, change->in_before, change->before);
        add_side(grid, change, change->in_after, change->after);
        add_growth(grid, change);
        add_verdict(grid, change);
    }
    grid_write(grid, out);
}

static void put_side(const char *name, bool present, struct value value, struct buffer *out) {
    if (present) {
        json_put_name(name, out);
        value_format(value, out);
    }
}

static void write_json(const struct comparison *comparison, char *const *names, const char *crash,
                       bool passes, struct buffer *out) {
    buffer_putc(out, '{');
    json_put_text_member("a", names[0], out);
    json_put_text_member("b", names[1], out);
    json_put_flag_member("passes", passes, out);
    json_put_text_member("crash", crash, out);
    json_put_name("keys", out);
    buffer_putc(out, '{');
    FOREACH (change, comparison->items, comparison->count) {
        json_put_name(change->key, out);
        buffer_putc(out, '{');
        put_side("a", change->in_before, change->before, out);
        put_side("b", change->in_after, change->after, out);
        json_put_figure_member("percent", change_growth(change) * 100, out);
        json_put_flag_member("approximate", change->approximate, out);
        json_put_flag_member("fails", change_fails(change), out);
        buffer_putc(out, '}');
    }
    buffer_puts(out, "}}\n");
}

/* Some programs end every good run with a code other than 0. Codes from 128 up stand for signals. */
static bool is_usual_exit(const struct report *report, const struct report_list *before) {
    if (report->exit.kind != EXIT_CODE || report->exit.number >= 128)
        return false;
    FOREACH (earlier, before->items, before->count)
        if ((*earlier)->exit.kind != EXIT_CODE || (*earlier)->exit.number != report->exit.number)
            return false;
    return true;
}

/* A run that crashed uses less of everything, and would pass for an improvement. Returns what happened to the
 * workers whose last attempt failed or was lost, for the caller to free, or NULL if there are none. */
static char *describe_crash(const struct report_list *run, const struct report_list *before) {
    CLEANUP(group_list_done) struct group_list workers = {0};
    group_reports(run, GROUP_BY_WORKER, &workers);
    struct buffer text = {0};
    size_t count = 0;
    FOREACH (attempts, workers.items, workers.count) {
        const struct report *report = group_latest(attempts);
        bool died = report->state == REPORT_LOST || (report_failed(report) && !is_usual_exit(report, before));
        if (!died || count++ > 0)
            continue;
        buffer_printf(&text, "after %s, worker %s ",
                      units_duration(figure_elapsed_ms(report) * NS_PER_MS).text, report->worker);
        death_describe(report, &text);
    }
    if (count > 1)
        buffer_printf(&text, "; %zu of the %zu workers died", count, workers.count);
    return count > 0 ? text_make_printable(buffer_take(&text)) : NULL;
}

static void warn_if_cut_short(const struct report_list *run, const char *name) {
    CLEANUP(group_list_done) struct group_list workers = {0};
    group_reports(run, GROUP_BY_WORKER, &workers);
    size_t count = 0;
    FOREACH (attempts, workers.items, workers.count)
        count += standing_of(group_latest(attempts)) != STANDING_EXITED;
    if (count > 0)
        log_warning("in %s, %zu of %zu workers failed or have not finished", name, count, workers.count);
}

/* Returns 1 if a limit is passed, or if the second run crashed. */
static int diff(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    const char *location = operands[2] ? operands[0] : NULL;
    char *const *names = location ? operands + 1 : operands;
    CLEANUP(report_list_done) struct report_list before = {0}, after = {0};
    int r = fetch_run(options, location, names[0], &before, error);
    if (r >= 0)
        r = fetch_run(options, location, names[1], &after, error);
    if (r < 0)
        return r;
    warn_if_cut_short(&before, names[0]);
    CLEANUP_FREE char *crash = describe_crash(&after, &before);
    if (!crash)
        warn_if_cut_short(&after, names[1]);

    CLEANUP(comparison_done) struct comparison comparison = {0};
    comparison_compute(&before, &after, &comparison);
    FOREACH (limit, options->limits.items, options->limits.count) {
        double fraction;
        r = units_parse_percent(limit->value, &fraction, error)
                ?: comparison_limit(&comparison, limit->key, fraction, error);
        if (r < 0 && !crash) /* a run that crashed may lack a series for that very reason */
            return error_wrap(error, r, "--fail-above: ");
    }
    bool passes = !crash;
    FOREACH (change, comparison.items, comparison.count)
        passes &= !change_fails(change);

    CLEANUP(buffer_done) struct buffer result = {0};
    CLEANUP_FREE char *first = group_run_name(before.items[0]), *second = group_run_name(after.items[0]);
    if (options->format == FORMAT_JSON)
        write_json(&comparison, (char *[]){first, second}, crash, passes, &result);
    else
        write_table(&comparison, (char *[]){first, second}, crash, &result);
    return reading_print(&result, error) ?: !passes;
}

static int check(UNUSED const void *options, char *const *operands, struct error *error) {
    if (!operands[0] || !operands[1] || (!operands[2] && url_is_http(operands[0])))
        return error_set(error, -EINVAL, "name two runs, like etl@2026-12-24 etl@2026-12-25");
    return 0;
}

static const struct reading reading = {
    .syntax.usage = "proctally diff [SOURCE] JOB_A JOB_B [OPTIONS]",
    .syntax.summary = "Compare two runs key by key, and fail on a regression.",
    .syntax.examples = "proctally diff etl@2026-12-24 etl@2026-12-25\n"
                       "proctally diff main.json branch.json --fail-above cpu=10% --fail-above memory=5%",
    .syntax.fields = fields,
    .syntax.environment_prefix = "PROCTALLY_",
    .operands_max = 3,
    .check = check,
    .act = diff,
    .answers = true,
};

static int run(int argc, char **argv) {
    return reading_main(&reading, argc, argv, &(struct options){0});
}

const struct command command_diff = {"diff", &reading.syntax, run};
