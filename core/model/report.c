#include "core/model/report.h"

#include <assert.h>

#include "core/base/text.h"

static const char *const state_names[] = {
    [REPORT_RUNNING] = "running",
    [REPORT_EXITED] = "exited",
    [REPORT_DETACHED] = "detached",
    [REPORT_LOST] = "lost",
};

void measures_done(struct measures *measures) {
    assert(measures);
    series_map_done(&measures->counters);
    series_map_done(&measures->gauges);
    series_map_done(&measures->peaks);
    summary_map_done(&measures->summaries);
    text_map_done(&measures->unavailable);
    text_map_done(&measures->approximate);
    text_map_done(&measures->help);
    program_map_done(&measures->programs);
}

void measures_copy(struct measures *ret, const struct measures *from) {
    assert(ret && from);
    series_map_merge(&ret->counters, &from->counters, series_map_set);
    series_map_merge(&ret->gauges, &from->gauges, series_map_set);
    series_map_merge(&ret->peaks, &from->peaks, series_map_set);
    summary_map_merge(&ret->summaries, &from->summaries);
    text_map_update(&ret->unavailable, &from->unavailable);
    text_map_update(&ret->approximate, &from->approximate);
    text_map_update(&ret->help, &from->help);
    program_map_merge(&ret->programs, &from->programs);
}

const struct series_map *measures_map(const struct measures *measures, enum series_kind kind) {
    assert(measures);
    return kind == SERIES_COUNTER ? &measures->counters
           : kind == SERIES_GAUGE ? &measures->gauges
                                  : &measures->peaks;
}

struct report *report_new(void) {
    struct report *report = NEW(struct report);
    report->references = 1;
    report->elapsed_ms = report->report_interval_ms = -1;
    return report;
}

void report_copy_details(struct report *ret, const struct report *report) {
    assert(ret && report);
    ret->seq = report->seq;
    ret->state = report->state;
    ret->exit = report->exit;
    ret->started_ms = report->started_ms;
    ret->time_ms = report->time_ms;
    ret->elapsed_ms = report->elapsed_ms;
    ret->report_interval_ms = report->report_interval_ms;
    ret->command = intern(report->command);
    ret->memory_peak = (struct memory_peak){intern(report->memory_peak.program), report->memory_peak.at_ms};
    step_list_merge(&ret->steps, &report->steps);
    sample_map_merge(&ret->samples, &report->samples);
    text_map_update(&ret->labels, &report->labels);
    text_map_update(&ret->scheduler, &report->scheduler);
    text_map_update(&ret->exceeded, &report->exceeded);
    series_map_merge(&ret->request, &report->request, series_map_set);
}

struct report *report_copy(const struct report *report) {
    assert(report);
    struct report *copy = report_new();
    copy->job = xstrdup(report->job);
    copy->run_id = xstrdup(report->run_id);
    copy->worker = xstrdup(report->worker);
    copy->attempt = xstrdup(report->attempt);
    copy->host = xstrdup(report->host);
    copy->within = xstrdup(report->within);
    report_copy_details(copy, report);
    measures_copy(&copy->measures, &report->measures);
    return copy;
}

struct report *report_ref(struct report *report) {
    assert(report && report->references > 0);
    report->references++;
    return report;
}

void report_details_done(struct report *report) {
    assert(report);
    intern_replace(&report->command, NULL);
    intern_replace(&report->memory_peak.program, NULL);
    step_list_done(&report->steps);
    sample_map_done(&report->samples);
    text_map_done(&report->labels);
    text_map_done(&report->scheduler);
    text_map_done(&report->exceeded);
    series_map_done(&report->request);
}

void report_unref(struct report *report) {
    assert(!report || report->references > 0);
    if (!report || --report->references > 0)
        return;
    free(report->job);
    free(report->run_id);
    free(report->worker);
    free(report->attempt);
    free(report->host);
    free(report->within);
    report_details_done(report);
    measures_done(&report->measures);
    free(report);
}

const char *report_state_name(enum report_state state) {
    return state_names[state];
}

int report_state_parse(const char *name) {
    for (size_t state = 0; state < ELEMENTSOF(state_names); state++)
        if (text_equal(name, state_names[state]))
            return (int)state;
    return -EINVAL;
}

bool report_failed(const struct report *report) {
    assert(report);
    return report->exit.kind == EXIT_SIGNAL || (report->exit.kind == EXIT_CODE && report->exit.number != 0);
}

void report_list_done(struct report_list *list) {
    assert(list);
    FOREACH (report, list->items, list->count)
        report_unref(*report);
    report_view_done(list);
}

void report_view_done(struct report_list *view) {
    assert(view);
    free(view->items);
    *view = (struct report_list){0};
}
