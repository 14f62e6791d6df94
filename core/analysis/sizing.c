#include "core/analysis/sizing.h"

#include <assert.h>

#include "core/analysis/deaths.h"
#include "core/analysis/figures.h"
#include "core/analysis/findings.h"
#include "core/analysis/group.h"
#include "core/analysis/sizing_cores.h"
#include "core/analysis/sizing_count.h"
#include "core/analysis/sizing_gpus.h"
#include "core/analysis/sizing_memory.h"
#include "core/base/text.h"
#include "core/model/scheduler_steps.h"
#include "core/resource/spec.h"

#define ROOMY_SHARE 0.5

/* The peak of a JVM's heap, if the finding shows that it was too small; else NAN. Long pauses in a heap with
 * room to spare have some other cause. */
static double crowded_heap_bytes(const struct finding *finding) {
    const struct measures *measures = &finding->report->measures;
    double peak = figure_of(&measures->peaks, KEY_JVM_HEAP_PEAK);
    bool roomy = peak < figure_of(&measures->gauges, KEY_JVM_HEAP_MAX) * ROOMY_SHARE;
    return finding->cause == CAUSE_HEAP_FULL || (finding->kind == FINDING_GC_SHARE && !roomy) ? peak : NAN;
}

static void note_attempts(struct sizing *sizing, size_t count, const char *what) {
    if (count > 0)
        sizing_add_doubt(sizing, "%zu %s %s", count, count == 1 ? "attempt was" : "attempts were", what);
}

/* Notes what makes the peaks too low, and returns the limits that were too small. */
static struct shortage weigh_findings(const struct report_list *attempts, struct sizing *sizing) {
    CLEANUP(finding_list_done) struct finding_list findings = {0};
    findings_compute_needs(attempts, &findings);
    struct shortage shortage = {NAN, NAN};
    size_t out_of_memory = 0, killed = 0, out_of_pids = 0, failed = 0, unfinished = 0;
    const struct finding *growth = NULL;
    FOREACH (finding, findings.items, findings.count) {
        const struct report *report = finding->report;
        if (finding->cause == CAUSE_OOM_KILL) {
            out_of_memory++;
            double had = fmax(figure_of(&report->request, RESOURCE_MEMORY),
                              figure_memory_peak(&report->measures).bytes);
            shortage.memory_bytes = fmax(shortage.memory_bytes, had);
        } else if (finding->cause == CAUSE_PIDS_LIMIT) {
            out_of_pids++;
        } else if (finding->cause == CAUSE_KILLED ||
                   (finding->kind == FINDING_DIED && death_hints_at_oom(report))) {
            killed++;
        } else if (finding->kind == FINDING_DIED) {
            failed++;
        } else if (finding->kind == FINDING_MEMORY_GROWTH && !growth) {
            growth = finding;
        }
        shortage.heap_bytes = fmax(shortage.heap_bytes, crowded_heap_bytes(finding));
    }
    FOREACH (report, attempts->items, attempts->count)
        unfinished += (*report)->state == REPORT_RUNNING || (*report)->state == REPORT_DETACHED;

    note_attempts(
        sizing, out_of_memory,
        "killed for lack of memory, so the request is half as much again as it had; size the next run too");
    note_attempts(sizing, killed, "killed, perhaps at a memory limit; size a run that finishes");
    note_attempts(sizing, out_of_pids,
                  "cut short by a limit on processes and threads; raise pids.max, and size again");
    note_attempts(sizing, failed, "cut short, perhaps before the peak; size a run that finishes");
    note_attempts(sizing, unfinished, "not seen to the end, and may peak later; size again after the end");
    if (growth)
        sizing_add_note(sizing, "a longer run needs more memory: %s%s %s",
                        figure_worker_prefix(growth->report), growth->report->worker, growth->text);
    return shortage;
}

static double highest_request(const struct report_list *attempts, const char *resource) {
    double highest = NAN;
    FOREACH (report, attempts->items, attempts->count)
        highest = fmax(highest, figure_of(&(*report)->request, resource));
    return highest;
}

/* Adds to a sum that is NAN until something is known. */
static void accumulate(double *sum, double amount) {
    if (!isnan(amount))
        *sum = fmax(*sum, 0) + amount;
}

static void count_waste(const struct report_list *attempts, struct sizing *sizing) {
    const struct report *latest = group_latest(attempts);
    double peak = NAN, bytes = figure_of(&latest->request, RESOURCE_MEMORY);
    FOREACH (item, attempts->items, attempts->count) {
        const struct report *report = *item;
        double cpu_ns = figure_of(&report->measures.counters, "cpu_ns");
        double core_seconds = figure_of(&report->request, RESOURCE_CPU) * figure_elapsed_ms(report) / 1e6;
        if (core_seconds > 0 && !isnan(cpu_ns)) {
            accumulate(&sizing->requested_core_seconds, core_seconds);
            accumulate(&sizing->unused_core_seconds, fmax(core_seconds - cpu_ns / 1e9, 0));
        }
        peak = fmax(peak, figure_memory_peak(&report->measures).bytes);
        if (report != latest && (report_failed(report) || report->state == REPORT_LOST)) {
            sizing->retries++;
            sizing->retry_elapsed_ms += figure_elapsed_ms(report);
            accumulate(&sizing->retry_cpu_ns, cpu_ns);
        }
    }
    if (bytes > 0 && !isnan(peak)) {
        accumulate(&sizing->requested_bytes, bytes);
        accumulate(&sizing->unused_bytes, fmax(bytes - peak, 0));
    }
}

static bool is_of_step(const struct report *report, const char *step) {
    return text_equal(text_map_get(&report->scheduler, "step"), step);
}

/* Spark has one setting for its executors and another for its driver. Returns whether there was a driver. */
static bool leave_out_driver(struct report_list *attempts) {
    bool any_executor = false;
    FOREACH (report, attempts->items, attempts->count)
        any_executor |= is_of_step(*report, SCHEDULER_STEP_EXECUTOR);
    size_t kept = 0;
    FOREACH (report, attempts->items, attempts->count)
        if (!any_executor || !is_of_step(*report, SCHEDULER_STEP_DRIVER))
            attempts->items[kept++] = *report;
    return TAKE_VALUE(attempts->count, kept) > kept;
}

static void note_count(struct sizing *sizing) {
    if (sizing->at_once == sizing->workers)
        return;
    if (text_map_get(&sizing->of_run->scheduler, "array_task"))
        sizing_add_note(sizing, "the request is for each task of the array, and fits the hungriest");
    else
        sizing_add_note(sizing, "the job needs room for %zu of its %zu workers at a time", sizing->at_once,
                        sizing->workers);
}

void sizing_compute(const struct report_list *reports, double headroom, struct sizing *ret) {
    assert(reports && ret);
    CLEANUP(report_view_done) struct report_list attempts = {0};
    CLEANUP(group_list_done) struct group_list workers = {0};
    group_outermost(reports, &attempts);
    bool had_driver = leave_out_driver(&attempts);
    group_reports(&attempts, GROUP_BY_WORKER, &workers);
    *ret = (struct sizing){reports->items[0], workers.count, attempts.count, headroom};
    ret->requested_core_seconds = ret->unused_core_seconds = ret->requested_bytes = ret->unused_bytes = NAN;
    ret->retry_cpu_ns = NAN;
    ret->at_once = sizing_count_at_once(&workers);

    sizing_compute_cores(&attempts, ret);
    sizing_compute_memory(&attempts, weigh_findings(&attempts, ret), ret);
    sizing_compute_gpus(&attempts, ret);
    ret->cores.requested = highest_request(&attempts, RESOURCE_CPU);
    ret->memory.requested = highest_request(&attempts, RESOURCE_MEMORY);
    FOREACH (worker, workers.items, workers.count)
        count_waste(worker, ret);
    note_count(ret);
    if (had_driver)
        sizing_add_note(ret, "this is for the executors; --worker driver sizes the driver");
}

void sizing_done(struct sizing *sizing) {
    assert(sizing);
    free(sizing->cores.basis);
    free(sizing->memory.basis);
    free(sizing->jvm_heap.basis);
    free(sizing->gpu_memory.basis);
    text_list_done(&sizing->notes);
    *sizing = (struct sizing){0};
}
