#include "core/format/text/step_table.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/clock.h"
#include "core/base/units.h"
#include "core/format/text/cells.h"
#include "core/format/text/names.h"

#define TIMELINE_WIDTH 24
#define BRIEF_STEPS_MAX 6

/* When steps must be left out, those shown have to cover this much of the attempt. */
#define BRIEF_COVER_MIN 0.5

static double end_ms(const struct step *step) {
    return (double)step->of[STEP_START_MS] + (double)step->of[STEP_ELAPSED_MS];
}

static double span_ms(const struct report *report) {
    double ms = fmax(figure_elapsed_ms(report), 1);
    FOREACH (step, report->steps.items, report->steps.count)
        ms = fmax(ms, end_ms(step));
    return ms;
}

/* However short a step is, it gets one mark. */
static void add_timeline(struct grid *grid, const struct step *step, double scale_ms) {
    long first = MIN(lround((double)step->of[STEP_START_MS] / scale_ms * TIMELINE_WIDTH), TIMELINE_WIDTH - 1);
    long end = MAX(lround(end_ms(step) / scale_ms * TIMELINE_WIDTH), first + 1);
    char line[TIMELINE_WIDTH + 1] = "";
    for (long i = 0; i < TIMELINE_WIDTH; i++)
        line[i] = i >= first && i < end ? '#' : '.';
    grid_add(grid, "%s", line);
}

/* Adds the fields up to `last`. */
static void add_figures(struct grid *grid, const struct report *report, const struct step *step,
                        enum step_field last) {
    for (enum step_field field = 0; field <= last; field++) {
        if (field <= STEP_ELAPSED_MS)
            grid_add(grid, "%s", units_duration((double)step->of[field] * NS_PER_MS).text);
        else
            cell_add_of_row(grid, &report->measures, "steps", step_field_names[field], step->of[field]);
    }
}

char *step_outcome(const struct report *report, const struct step *step) {
    assert(report && step);
    if (step->exit.kind != EXIT_UNKNOWN)
        return xstrdup(figure_outcome(&(struct report){.exit = step->exit}).text);
    return xstrdup(!step->running ? "" : report->state == REPORT_RUNNING ? "running" : "unfinished");
}

void step_table_write(const struct report_list *reports, struct buffer *out) {
    assert(reports && out);
    static const char *const headings[] = {"WORKER", "STEP",     ">START",   ">ELAPSED", ">CPU", ">PEAK MEM",
                                           ">READ",  ">WRITTEN", "TIMELINE", "STATE",    NULL};
    bool several = reports->count > 1;
    CLEANUP(grid_freep) struct grid *grid = grid_new(several ? headings : headings + 1);
    double scale_ms = 0;
    FOREACH (report, reports->items, reports->count)
        scale_ms = fmax(scale_ms, span_ms(*report));
    FOREACH (report, reports->items, reports->count) {
        FOREACH (step, (*report)->steps.items, (*report)->steps.count) {
            CLEANUP_FREE char *outcome = step_outcome(*report, step);
            if (several)
                grid_add(grid, "%s", (*report)->worker);
            grid_add(grid, "%s", step->command);
            add_figures(grid, *report, step, STEP_WRITE_BYTES);
            add_timeline(grid, step, scale_ms);
            grid_add(grid, "%s", *outcome ? outcome : GRID_ABSENT);
        }
    }
    grid_write(grid, out);
}

static bool has_failed(const struct step *step) {
    return report_failed(&(struct report){.state = REPORT_EXITED, .exit = step->exit});
}

static double covered_ms(const struct step_list *steps) {
    double ms = 0, until_ms = 0;
    FOREACH (step, steps->items, steps->count) {
        ms += fmax(end_ms(step) - fmax((double)step->of[STEP_START_MS], until_ms), 0);
        until_ms = fmax(until_ms, end_ms(step));
    }
    return ms;
}

/* The longest and the largest, and the last to fail if the attempt did. */
static void choose_steps(const struct report *report, struct step_list *ret) {
    const struct step *failed = NULL;
    FOREACH (step, report->steps.items, report_failed(report) ? report->steps.count : 0)
        failed = has_failed(step) ? step : failed;
    FOREACH (step, report->steps.items, report->steps.count)
        if (step != failed)
            step_list_add(ret, step);
    size_t room = report->steps.count > BRIEF_STEPS_MAX ? BRIEF_STEPS_MAX - 1 : BRIEF_STEPS_MAX;
    step_list_trim(ret, failed ? room - 1 : room);
    if (failed)
        step_list_add(ret, failed);
}

size_t step_table_write_brief(const struct report *report, struct buffer *out) {
    assert(report && out);
    CLEANUP(step_list_done) struct step_list shown = {0};
    choose_steps(report, &shown);
    size_t left_out = report->steps.count - shown.count;
    if (shown.count < 2 || (left_out > 0 && covered_ms(&shown) < span_ms(report) * BRIEF_COVER_MIN))
        return 0;
    CLEANUP(grid_freep)
    struct grid *grid = grid_new(
        (const char *const[]){"Steps", ">START", ">ELAPSED", ">CPU", ">PEAK MEM", "TIMELINE", "", NULL});
    FOREACH (step, shown.items, shown.count) {
        CLEANUP_FREE char *outcome = step_outcome(report, step);
        grid_add(grid, "  %s", name_shorten(step->command).text);
        add_figures(grid, report, step, STEP_FOOTPRINT_PEAK_BYTES);
        add_timeline(grid, step, span_ms(report));
        grid_add(grid, "%s", has_failed(step) || step->running ? outcome : "");
    }
    grid_write(grid, out);
    return left_out;
}
