#include "core/format/html/panels.h"

#include <assert.h>

#include "core/analysis/gpus.h"
#include "core/analysis/time_shares.h"
#include "core/base/text.h"
#include "core/format/breakdown.h"
#include "core/format/html/chart_points.h"
#include "core/format/json/parts.h"
#include "core/format/json/programs.h"
#include "core/format/text/advice.h"
#include "core/format/text/cells.h"
#include "core/format/text/names.h"
#include "core/format/text/step_table.h"
#include "core/model/standing.h"
#include "core/resource/spec.h"

/* The attempts and the steps that a timeline's workers share among them. */
#define TIMELINE_ATTEMPTS 16
#define TIMELINE_STEPS 32

#define USUAL_HEADROOM 0.2

static void open_item(struct buffer *out) {
    json_put_comma(out);
    buffer_putc(out, '{');
}

static void put_time(const struct measures *measures, struct buffer *out) {
    CLEANUP(time_shares_done) struct time_shares shares = {0};
    time_shares_compute(&measures->counters, NULL, &shares);
    buffer_puts(out, ",\"time\":[");
    FOREACH (share, shares.items, shares.count) {
        open_item(out);
        json_put_text_member("state", share->state, out);
        json_put_figure_member("ns", share->ns, out);
        json_put_figure_member("share", share->share, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
    json_put_flag_member("time_approximate", *figure_mark(measures, WALL_SERIES), out);
}

void html_put_breakdowns(const struct measures *measures, struct buffer *out) {
    assert(measures && out);
    put_time(measures, out);
    struct report whole = {.job = "", .run_id = "", .worker = "", .attempt = "", .measures = *measures};
    const struct report_list run = {(struct report *[]){&whole}, 1};
    json_put_name("programs", out);
    breakdown_write_records(&run, BY_PROGRAM, RECORDS_JSON, out);
    json_put_name("schemes", out);
    breakdown_write_records(&run, BY_SCHEME, RECORDS_JSON, out);
}

static void put_step(const struct report *report, const struct step *step, struct buffer *out) {
    CLEANUP_FREE char *outcome = step_outcome(report, step);
    CLEANUP(buffer_done) struct buffer approximate = {0};
    for (enum step_field field = 0; field < STEP_FIELDS; field++)
        if (cell_of_row_is_approximate(&report->measures, "steps", step_field_names[field]))
            buffer_printf(&approximate, " %s", step_field_names[field]);
    open_item(out);
    json_put_step_members(step, out);
    json_put_text_member("outcome", outcome, out);
    json_put_flag_member("failed",
                         report_failed(&(struct report){.state = REPORT_EXITED, .exit = step->exit}), out);
    json_put_text_member("approximate", approximate.data, out);
    buffer_putc(out, '}');
}

static void put_timed_attempt(const struct report *report, size_t steps_max, struct buffer *out) {
    CLEANUP(step_list_done) struct step_list steps = {0};
    step_list_merge(&steps, &report->steps);
    step_list_trim(&steps, steps_max);
    open_item(out);
    json_put_text_member("worker", report->worker, out);
    json_put_figure_member("from_ms", chart_start_ms(report), out);
    json_put_figure_member("elapsed_ms", figure_elapsed_ms(report), out);
    json_put_text_member("standing", standing_name(standing_of(report)), out);
    json_put_text_member("outcome", view_outcome(report).text, out);
    json_put_integer_member("left_out", (int64_t)(report->steps.count - steps.count), out);
    buffer_puts(out, ",\"steps\":[");
    FOREACH (step, steps.items, steps.count)
        put_step(report, step, out);
    buffer_puts(out, "]}");
}

void html_put_timeline(const struct row_choice *workers, struct buffer *out) {
    assert(workers && out);
    buffer_puts(out, ",\"timeline\":[");
    FOREACH (worker, workers->items, workers->count) {
        const struct report_list *attempts = &(*worker)->attempts;
        size_t count = MIN(attempts->count, TIMELINE_ATTEMPTS / workers->count);
        FOREACH (report, attempts->items + attempts->count - count, count)
            put_timed_attempt(*report, MAX(TIMELINE_STEPS / workers->count / count, 2), out);
    }
    buffer_putc(out, ']');
}

void html_put_peak(const struct view_row *worker, struct buffer *out) {
    assert(worker && out);
    const struct report *report = view_row_peak_attempt(worker);
    buffer_puts(out, ",\"peak\":{");
    json_put_text_member("worker", report->worker, out);
    json_put_figure_member("request_bytes", figure_of(&report->request, RESOURCE_MEMORY), out);
    if (report->memory_peak.program) {
        json_put_text_member("program", name_of_peak_holder(report->memory_peak.program), out);
        json_put_integer_member("at_ms", report->memory_peak.at_ms, out);
    }
    buffer_putc(out, '}');
}

void html_put_gpus(const struct row_choice *workers, struct buffer *out) {
    assert(workers && out);
    buffer_puts(out, ",\"gpus\":[");
    FOREACH (worker, workers->items, workers->count) {
        CLEANUP(gpu_list_done) struct gpu_list gpus = {0};
        gpu_list_of((*worker)->latest, &gpus);
        FOREACH (gpu, gpus.items, gpus.count) {
            CLEANUP_FREE char *approximate = xasprintf("%s %s", gpu->peak_approximate ? "peak_bytes" : "",
                                                       gpu->busy_approximate ? "busy_ns busy_share" : "");
            open_item(out);
            json_put_text_member("worker", (*worker)->latest->worker, out);
            json_put_integer_member("gpu", gpu->index, out);
            json_put_figure_member("busy_ns", gpu->busy_ns, out);
            json_put_figure_member("held_ns", gpu->held_ns, out);
            json_put_figure_member("busy_share",
                                   gpu->busy_ns > gpu->held_ns ? 1 : gpu->busy_ns / gpu->held_ns, out);
            json_put_figure_member("peak_bytes", gpu->peak_bytes, out);
            json_put_figure_member("requested_bytes", gpu->requested_bytes, out);
            json_put_text_member("approximate", approximate, out);
            buffer_putc(out, '}');
        }
    }
    buffer_putc(out, ']');
}

static void put_settings(const char *name, void (*write)(const struct sizing *, struct buffer *),
                         const struct sizing *sizing, struct buffer *out) {
    CLEANUP(buffer_done) struct buffer text = {0};
    write(sizing, &text);
    json_put_text_member(name, text.data, out);
}

void html_put_advice(const struct report_list *attempts, struct buffer *out) {
    assert(attempts && out);
    CLEANUP(sizing_done) struct sizing sizing = {0};
    sizing_compute(attempts, USUAL_HEADROOM, &sizing);
    if (!sizing.cores.basis && !sizing.memory.basis)
        return;
    buffer_puts(out, ",\"advice\":{\"size\":");
    advice_write_json(&sizing, out);
    put_settings("slurm", advice_write_slurm, &sizing, out);
    put_settings("kubernetes", advice_write_kubernetes, &sizing, out);
    if (sizing.spark)
        put_settings("spark", advice_write_spark, &sizing, out);
    buffer_putc(out, '}');
}

void html_put_sections(const struct section_list *sections, struct buffer *out) {
    assert(sections && out);
    buffer_puts(out, ",\"blocks\":[");
    FOREACH (line, sections->items, sections->count) {
        const char *const parts[] = {line->title, line->name, line->text};
        json_put_comma(out);
        buffer_putc(out, '[');
        FOREACH (part, parts, ELEMENTSOF(parts)) {
            json_put_comma(out);
            json_put_text(*part, out);
        }
        buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
}
