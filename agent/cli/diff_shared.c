#include "agent/cli/diff_shared.h"

#include <assert.h>
#include <math.h>

#include "agent/cli/reading.h"
#include "core/analysis/group.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/format/text/causes.h"
#include "core/format/text/markdown.h"
#include "core/model/run_address.h"

void diff_side_done(struct diff_side *side) {
    assert(side);
    free(side->name);
    report_list_done(&side->reports);
}

int diff_side_read(const struct diff_options *options, const char *location, const char *name, bool is_file,
                   bool uncut, struct diff_side *ret, struct error *error) {
    assert(options && name && ret);
    struct source_query query = {is_file ? NULL : name, .jobs_max = READING_CHOICES_MAX, .uncut = uncut,
                                 .whole_array = !is_file && !uncut};
    int r = reading_fetch(is_file ? name : location, &options->source, &query, &ret->reports, error);
    if (r < 0)
        return r;
    if (reading_need_one_run(&ret->reports, NULL) < 0)
        return error_set(error, -EINVAL,
                         "%s does not hold exactly one job; give it as SOURCE and name the runs", name);
    const struct report *first = ret->reports.items[0];
    const char *array_id = text_map_get(&first->scheduler, "array_id");
    CLEANUP(run_choice_done) struct run_choice choice = run_address_parse_choice(name);
    if (array_id && reading_is_array(&ret->reports))
        ret->name = run_address_of_array(first->job, array_id);
    else
        ret->name = choice.kind != CHOICE_NONE && !*first->run_id ? xstrdup(name) : group_run_name(first);
    if (is_file && options->format != DIFF_JSON) { /* two files may well hold runs of one name */
        CLEANUP_FREE char *run_name = ret->name;
        ret->name = xasprintf("%s, from %s", run_name, name);
    }
    return 0;
}

void diff_side_warn(const struct diff_side *side) {
    assert(side);
    CLEANUP(group_list_done) struct group_list workers = {0};
    group_reports(&side->reports, GROUP_BY_WORKER, &workers);
    size_t count = 0;
    FOREACH (attempts, workers.items, workers.count)
        count += standing_of(group_latest(attempts)) != STANDING_EXITED;
    if (count > 0)
        log_warning("in %s, %zu of %zu workers failed or have not finished", side->name, count,
                    workers.count);
}

void diff_note_failure(struct buffer *failures, const char *subject, double growth) {
    assert(failures && subject);
    buffer_printf(failures, "%s%s is up ", failures->length > 0 ? ", " : "", subject);
    if (isinf(growth))
        buffer_puts(failures, "from 0");
    else
        buffer_printf(failures, "%.1f%%", growth * 100);
}

static void write_table(const struct diff_result *result, struct grid *causes, struct buffer *out) {
    if (result->crash) {
        buffer_printf(out, "FAILS: B did not finish: %s\n\n", result->crash);
    } else if (result->failures) {
        CLEANUP_FREE char *failures = text_make_printable(xstrdup(result->failures));
        buffer_printf(out, "FAILS: %s\n\n", failures);
    } else if (result->not_compared) {
        buffer_printf(out, "NOT COMPARED: %s\n\n", result->not_compared);
    }
    for (size_t i = result->names[0] ? 0 : 1; i < 2; i++) {
        CLEANUP_FREE char *name = text_make_printable(xstrdup(result->names[i]));
        buffer_printf(out, "%c: %s\n", "AB"[i], name);
    }
    struct grid *grids[] = {causes, result->figures};
    FOREACH (grid, grids, ELEMENTSOF(grids)) {
        if (*grid) {
            buffer_putc(out, '\n');
            grid_write(*grid, out);
        }
    }
}

static void write_markdown(const struct diff_result *result, struct grid *causes, struct buffer *out) {
    if (result->crash) {
        buffer_puts(out, "**Fails:** this run did not finish: ");
        markdown_put_text(result->crash, false, out);
        buffer_puts(out, "\n\n");
    } else if (result->failures) {
        buffer_puts(out, "**Fails:** ");
        markdown_put_text(result->failures, false, out);
        buffer_puts(out, "\n\n");
    } else if (result->judged) {
        buffer_puts(out, "**Passes.**\n\n");
    } else if (result->not_compared) {
        buffer_puts(out, "**Not compared:** ");
        markdown_put_text(result->not_compared, false, out);
        buffer_puts(out, ".\n\n");
    }
    for (size_t i = result->names[0] ? 0 : 1; i < 2; i++) {
        buffer_puts(out, i == 0 ? "- A, the baseline: " : "- B, this run: ");
        markdown_put_text(result->names[i], false, out);
        buffer_putc(out, '\n');
    }
    struct grid *grids[] = {causes, result->figures};
    FOREACH (grid, grids, ELEMENTSOF(grids)) {
        if (*grid) {
            buffer_putc(out, '\n');
            grid_write_markdown(*grid, out);
        }
    }
}

void diff_result_write(const struct diff_result *result, enum diff_format format, struct buffer *out) {
    assert(result && out);
    /* A run that crashed uses less of everything, and the crash is the cause. */
    CLEANUP(grid_freep)
    struct grid *causes = result->crash ? NULL : causes_grid(result->before, result->after);
    (format == DIFF_MARKDOWN ? write_markdown : write_table)(result, causes, out);
}
