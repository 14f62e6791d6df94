#include <math.h>

#include "agent/cli/diff_baseline.h"
#include "agent/cli/reading.h"
#include "core/analysis/comparison.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/format/json/parts.h"
#include "core/format/text/causes.h"
#include "core/format/text/quantity.h"
#include "core/http/url.h"
#include "core/model/key.h"
#include "core/model/run_address.h"

#define BASELINE_MAX 1000

#define MEMBER(name) offsetof(struct diff_options, name)

static int check_limits(const void *member, struct error *error) {
    const struct text_map *limits = member;
    double fraction;
    FOREACH (limit, limits->items, limits->count)
        if (units_parse_percent(limit->value, &fraction, error) < 0)
            return -EINVAL;
    return 0;
}

static const struct config_field fields[] = {
    {"fail_above", CONFIG_MAP, MEMBER(limits), "KEY=PERCENT",
     "Exit with 1 if this grew by more: cpu, memory, elapsed, a key, or any series of a name. Repeatable.",
     .flags = CONFIG_FLAG_ONLY, .check = check_limits},
    {"baseline", CONFIG_INTEGER, MEMBER(baseline), "N",
     "Compare JOB_B with the last N runs that exited well, and exit with 1 if it is above their spread. They "
     "are "
     "the runs before it, or those of JOB_A if that is given.",
     .flags = CONFIG_FLAG_ONLY, .minimum = 1, .maximum = BASELINE_MAX},
    {"labels", CONFIG_MAP, MEMBER(labels), "K=V",
     "Take into the baseline only runs with this label, such as branch=main. Repeatable.", .flag = "label",
     .flags = CONFIG_FLAG_ONLY},
    {"format", CONFIG_CHOICE, MEMBER(format), NULL, "What to print.", "table", .flags = CONFIG_FLAG_ONLY,
     .choices = (const char *const[]){"table", "json", "markdown", NULL}},
    {NULL, CONFIG_INCLUDE, MEMBER(source), .fields = source_fields},
    {0},
};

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

/* A comment on a pull request has room only for the main figures, the worker's own, and those with a limit.
 */
static bool is_main(const struct change *change) {
    static const char *const keys[] = {"cpu_ns",         "elapsed_ns",    "footprint_peak_bytes",
                                       "rss_peak_bytes", "io_read_bytes", "io_write_bytes",
                                       "workers",        "attempts"};
    FOREACH (key, keys, ELEMENTSOF(keys))
        if (text_equal(change->key, *key))
            return true;
    return !isnan(change->limit) || text_after(change->key, KEY_APP_PREFIX);
}

static struct grid *grid_of(const struct comparison *comparison, bool only_main) {
    struct grid *grid = grid_new((const char *const[]){"KEY", ">A", ">B", ">CHANGE", "", NULL});
    FOREACH (change, comparison->items, comparison->count) {
        if (only_main && !is_main(change))
            continue;
        grid_add(grid, "%s", change->key);
        add_side(grid, change, change->in_before, change->before);
        add_side(grid, change, change->in_after, change->after);
        add_growth(grid, change);
        add_verdict(grid, change);
    }
    return grid;
}

static void put_side(const char *name, bool present, struct value value, struct buffer *out) {
    if (present) {
        json_put_name(name, out);
        value_format(value, out);
    }
}

static void write_json(const struct diff_result *result, const struct comparison *comparison,
                       struct buffer *out) {
    buffer_putc(out, '{');
    json_put_text_member("a", result->names[0], out);
    json_put_text_member("b", result->names[1], out);
    json_put_flag_member("passes", result->passes, out);
    json_put_text_member("crash", result->crash, out);
    causes_put_json(result->before, result->after, out);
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

static int set_limits(const struct diff_options *options, bool crashed, struct comparison *comparison,
                      struct error *error) {
    FOREACH (limit, options->limits.items, options->limits.count) {
        double fraction;
        int r = units_parse_percent(limit->value, &fraction, error)
                    ?: comparison_limit(comparison, limit->key, fraction, error);
        if (r < 0 && !crashed) /* a run that crashed may lack a series for that very reason */
            return error_wrap(error, r, "--fail-above: ");
    }
    return 0;
}

static int compare(const struct diff_options *options, const struct diff_side *a, const struct diff_side *b,
                   struct error *error) {
    diff_side_warn(a);
    CLEANUP_FREE char *crash = comparison_describe_crash(&b->reports, &a->reports);
    if (!crash)
        diff_side_warn(b);
    CLEANUP(comparison_done) struct comparison comparison = {0};
    comparison_compute(&a->reports, &b->reports, &comparison);
    int r = set_limits(options, crash, &comparison, error);
    if (r < 0)
        return r;

    CLEANUP(run_profile_done) struct run_profile before = {0}, after = {0};
    run_profile_of_reports(&a->reports, &before);
    run_profile_of_reports(&b->reports, &after);
    CLEANUP(grid_freep) struct grid *grid = grid_of(&comparison, options->format == DIFF_MARKDOWN);
    CLEANUP(buffer_done) struct buffer failures = {0};
    FOREACH (change, comparison.items, comparison.count)
        if (change_fails(change))
            diff_note_failure(&failures, change->key, change_growth(change));
    struct diff_result result = {{a->name, b->name},
                                 crash,
                                 options->limits.count > 0,
                                 !crash && !failures.data,
                                 failures.data,
                                 grid,
                                 &before,
                                 &after};
    CLEANUP(buffer_done) struct buffer text = {0};
    if (options->format == DIFF_JSON)
        write_json(&result, &comparison, &text);
    else
        diff_result_write(&result, (enum diff_format)options->format, &text);
    return reading_print(&text, error) ?: !result.passes;
}

static bool is_choice(const char *name) {
    CLEANUP(run_choice_done) struct run_choice choice = run_address_parse_choice(name);
    return choice.kind != CHOICE_NONE;
}

/* Returns 1 if a limit is passed, or if the second run crashed. With no SOURCE, a run may be named by its
 * dump file. */
static int diff(const void *context, char *const *operands, struct error *error) {
    const struct diff_options *options = context;
    if (options->baseline > 0)
        return diff_baseline(options, operands, error);
    const char *location = operands[2] ? operands[0] : NULL;
    char *const *names = location ? operands + 1 : operands;
    /* In `etl~1 etl`, one execution must not be set against the sum of all. */
    bool uncut = options->format == DIFF_JSON && !is_choice(names[0]) && !is_choice(names[1]);
    CLEANUP(diff_side_done) struct diff_side a = {0}, b = {0};
    int r = diff_side_read(options, location, names[0], !location && text_ends_with(names[0], ".json"), uncut,
                           &a, error);
    r = r
            ?: diff_side_read(options, location, names[1], !location && text_ends_with(names[1], ".json"),
                              uncut, &b, error);
    return r < 0 ? r : compare(options, &a, &b, error);
}

static int check(const void *context, char *const *operands, struct error *error) {
    const struct diff_options *options = context;
    if (options->baseline > 0 && (!operands[0] || (!operands[1] && url_is_http(operands[0]))))
        return error_set(error, -EINVAL, "name the run to compare with the baseline, like etl");
    if (options->baseline > 0)
        return 0;
    if (options->labels.count > 0)
        return error_set(error, -EINVAL, "--label chooses the runs of a baseline; add --baseline N");
    if (!operands[0] || !operands[1] || (!operands[2] && url_is_http(operands[0])))
        return error_set(error, -EINVAL, "name two runs, like etl~1 etl, or one and --baseline N");
    return 0;
}

static const struct reading reading = {
    .syntax.usage = "proctally diff [SOURCE] [JOB_A] JOB_B [OPTIONS]",
    .syntax.summary = "Compare a run with another, or with those before it, and fail on a regression.",
    .syntax.examples =
        "proctally diff etl~1 etl\n"
        "proctally diff main.json branch.json --fail-above cpu=10% --fail-above memory=5%\n"
        "proctally diff http://127.0.0.1:9788 tests --baseline 10 --label branch=main --format markdown",
    .syntax.fields = fields,
    .syntax.environment_prefix = "PROCTALLY_",
    .operands_max = 3,
    .check = check,
    .act = diff,
    .answers = true,
};

static int run(int argc, char **argv) {
    return reading_main(&reading, argc, argv, &(struct diff_options){0});
}

const struct command command_diff = {"diff", &reading.syntax, run};
