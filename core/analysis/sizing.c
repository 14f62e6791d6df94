#include "core/analysis/sizing.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/findings.h"
#include "core/analysis/group.h"
#include "core/resource/spec.h"

#define MIB 0x1p20
#define INTERVALS_MIN 10
#define MILLICORES_STEP 50
#define HEAP_MIN_BYTES (16 * MIB)
#define HEAP_RELIEF 1.5 /* for a heap that was too small, whose true need no report shows */
#define ROOMY_SHARE 0.5
#define UNEVEN_RATIO 2

#define add_note(sizing, ...) APPEND(&(sizing)->notes, xasprintf(__VA_ARGS__))
#define add_doubt(sizing, ...) (add_note((sizing), __VA_ARGS__), (sizing)->thin = true)

/* To a whole MiB, and to a round number that is at most 3% larger. */
static double round_bytes(double bytes) {
    double step = bytes >= 32 * MIB ? ldexp(1, ilogb(bytes) - 5) : MIB;
    return ceil(bytes / step) * step;
}

static double highest_request(const struct report_list *attempts, const char *resource) {
    double highest = NAN;
    FOREACH (report, attempts->items, attempts->count)
        highest = fmax(highest, figure_of(&(*report)->request, resource));
    return highest;
}

static void size_cores(const struct report_list *attempts, struct sizing *sizing) {
    CLEANUP(sketch_done) struct sketch all = {0};
    double mean = NAN, settled_mean = NAN, p95 = NAN;
    size_t approximate = 0;
    FOREACH (report, attempts->items, attempts->count) {
        const struct summary *summary = MAP_FIND(&(*report)->measures.summaries, "cpu_cores");
        if (summary)
            sketch_merge(&all, &summary->sketch);
        mean = fmax(mean, figure_mean_cores(*report));
        if (summary && summary->sketch.total >= INTERVALS_MIN)
            settled_mean = fmax(settled_mean, figure_mean_cores(*report));
        approximate += figure_note(&(*report)->measures.approximate, "cpu_ns") != NULL;
    }
    if (!isnan(settled_mean)) /* an attempt that died young is all start-up */
        mean = settled_mean;
    sketch_quantile(&all, 0.95, &p95);
    struct sized *cores = &sizing->cores;
    cores->used = round(fmax(p95, mean) * 1000);
    cores->requested = highest_request(attempts, RESOURCE_CPU);
    cores->request = ceil(cores->used * (1 + sizing->headroom) / MILLICORES_STEP - 1e-9) * MILLICORES_STEP;
    if (isnan(cores->used)) {
        sizing->whole_cores = NAN;
        add_doubt(sizing, "CPU time was not measured; `proctally dump` says why");
        return;
    }
    cores->request = fmax(cores->request, MILLICORES_STEP);
    /* Headroom alone does not earn one busy thread a second core. */
    sizing->whole_cores = fmax(1, fmax(ceil(cores->used / 1000 * 0.95), round(cores->request / 1000)));
    if (isnan(p95))
        cores->basis = xstrdup("the busiest attempt's mean");
    else if (mean > p95)
        cores->basis = xasprintf("the busiest attempt's mean; the p95 of %s intervals is %.2f",
                                 units_count(all.total).text, p95);
    else
        cores->basis = xasprintf("the p95 of %s intervals", units_count(all.total).text);
    if (all.total < INTERVALS_MIN)
        add_doubt(sizing,
                  "a p95 of cores needs %d intervals, and this run has %s; run longer or lower --interval",
                  INTERVALS_MIN, units_count(all.total).text);
    if (approximate > 0)
        add_doubt(sizing, "CPU time is only a lower bound for %zu of the attempts; `proctally dump` says why",
                  approximate);
}

static void note_memory_basis(const struct report *report, struct memory_peak peak, struct sizing *sizing) {
    const struct series_map *peaks = &report->measures.peaks;
    double rss = figure_of(peaks, "rss_peak_bytes"), largest = figure_of(peaks, "process_rss_peak_bytes");
    if (peak.basis == MEMORY_RSS && rss > largest * 1.25)
        add_note(sizing,
                 "RSS counts a shared page once for each process, so the need lies between %s and %s; "
                 "run with --pss to find out",
                 units_bytes(largest).text, units_bytes(rss).text);
    if (peak.basis == MEMORY_CGROUP && peak.bytes > rss * 1.25)
        add_note(sizing, "the cgroup's peak holds page cache and tmpfs files; the processes held at most %s",
                 units_bytes(rss).text);
}

static void size_memory(const struct report_list *attempts, struct sizing *sizing) {
    CLEANUP_FREE double *peaks = xcalloc(attempts->count, sizeof(*peaks));
    const struct report *hungriest = NULL;
    struct memory_peak highest = {NAN};
    for (size_t i = 0; i < attempts->count; i++) {
        struct memory_peak peak = figure_memory_peak(&attempts->items[i]->measures);
        peaks[i] = peak.bytes;
        if (peak.bytes > fmax(highest.bytes, 0)) {
            highest = peak;
            hungriest = attempts->items[i];
        }
    }
    sizing->memory = (struct sized){highest.bytes, round_bytes(highest.bytes * (1 + sizing->headroom)),
                                    highest_request(attempts, RESOURCE_MEMORY)};
    if (!hungriest) {
        add_doubt(sizing, "memory was not measured; `proctally dump` says why");
        return;
    }
    sizing->memory.basis = xasprintf("the highest %s peak, of %s%s", memory_basis_name(highest.basis),
                                     figure_worker_prefix(hungriest), hungriest->worker);
    note_memory_basis(hungriest, highest, sizing);
    double median = figure_median(peaks, attempts->count);
    if (highest.bytes > median * UNEVEN_RATIO)
        add_note(sizing, "%s%s needs over twice the median of %s; --worker PATTERN sizes one kind of worker",
                 figure_worker_prefix(hungriest), hungriest->worker, units_bytes(median).text);
}

/* A JVM spreads over whatever heap it is given, so the memory must hold all of that, and the rest of the
 * tree. */
static void size_heap(const struct report_list *attempts, double crowded_heap, struct sizing *sizing) {
    struct sized *heap = &sizing->jvm_heap;
    *heap = (struct sized){NAN, NAN, NAN};
    double outside = 0;
    FOREACH (report, attempts->items, attempts->count) {
        const struct measures *measures = &(*report)->measures;
        double used = figure_of(&measures->peaks, KEY_JVM_HEAP_PEAK);
        heap->used = fmax(heap->used, used);
        heap->requested = fmax(heap->requested, figure_of(&measures->gauges, KEY_JVM_HEAP_MAX));
        outside = fmax(outside, figure_memory_peak(measures).bytes - used);
    }
    if (isnan(heap->used))
        return;
    heap->basis = xstrdup("the highest sampled use, garbage included");
    heap->request = round_bytes(fmax(heap->used * (1 + sizing->headroom), HEAP_MIN_BYTES));
    if (crowded_heap > 0) {
        heap->request = round_bytes(fmax(heap->request, crowded_heap * HEAP_RELIEF));
        add_doubt(
            sizing,
            "a JVM was short of heap at %s, so it gets half as much again at least; size the next run too",
            units_bytes(crowded_heap).text);
    }
    if (round_bytes(heap->request + outside) > sizing->memory.request) {
        sizing->memory.request = round_bytes(heap->request + outside);
        add_note(sizing, "memory is raised to hold the whole heap and the %s used outside it",
                 units_bytes(outside).text);
    }
}

/* The peak of a JVM's heap, if the finding shows that it was too small; else NAN. Long pauses in a heap with
 * room to spare have some other cause. */
static double crowded_heap_bytes(const struct finding *finding) {
    const struct measures *measures = &finding->report->measures;
    double peak = figure_of(&measures->peaks, KEY_JVM_HEAP_PEAK);
    bool roomy = peak < figure_of(&measures->gauges, KEY_JVM_HEAP_MAX) * ROOMY_SHARE;
    return finding->cause == CAUSE_HEAP_FULL || (finding->kind == FINDING_GC_SHARE && !roomy) ? peak : NAN;
}

/* Notes what makes the peaks too low. Returns the largest heap that was too small, or NAN. */
static double weigh_findings(const struct report_list *attempts, struct sizing *sizing) {
    CLEANUP(finding_list_done) struct finding_list findings = {0};
    findings_compute(attempts, &findings);
    size_t killed = 0, failed = 0, growing = 0, starved = 0, unfinished = 0;
    double crowded_heap = NAN;
    FOREACH (finding, findings.items, findings.count) {
        bool kill = finding->cause == CAUSE_OOM_KILL || finding->cause == CAUSE_KILLED;
        killed += kill;
        failed += finding->kind == FINDING_DIED && !kill;
        growing += finding->kind == FINDING_MEMORY_GROWTH;
        crowded_heap = fmax(crowded_heap, crowded_heap_bytes(finding));
    }
    FOREACH (report, attempts->items, attempts->count) {
        const struct series_map *counters = &(*report)->measures.counters;
        starved += figure_starved_ns(*report) > fmax(figure_of(counters, "cpu_ns") / 4, 1e8);
        unfinished += (*report)->state == REPORT_RUNNING || (*report)->state == REPORT_DETACHED;
    }
    const struct {
        size_t count;
        const char *text;
    } doubts[] = {
        {killed, "killed, so the peaks may be a limit and not the need"},
        {failed, "cut short by a failure or lost, perhaps before the peak"},
        {unfinished, "not seen to the end, so the peak may be still to come"},
        {growing, "gaining memory steadily, so a longer run needs more"},
        {starved, "often kept waiting for a CPU, and could have used more cores"},
    };
    FOREACH (doubt, doubts, ELEMENTSOF(doubts))
        if (doubt->count > 0)
            add_doubt(sizing, "%zu %s %s", doubt->count, doubt->count == 1 ? "attempt was" : "attempts were",
                      doubt->text);
    return crowded_heap;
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

void sizing_compute(const struct report_list *reports, double headroom, struct sizing *ret) {
    assert(reports && ret);
    CLEANUP(report_view_done) struct report_list attempts = {0};
    CLEANUP(group_list_done) struct group_list workers = {0};
    group_outermost(reports, &attempts);
    group_reports(&attempts, GROUP_BY_WORKER, &workers);
    *ret = (struct sizing){reports->items[0], workers.count, attempts.count, headroom};
    ret->requested_core_seconds = ret->unused_core_seconds = ret->requested_bytes = ret->unused_bytes = NAN;
    ret->retry_cpu_ns = NAN;

    size_cores(&attempts, ret);
    size_memory(&attempts, ret);
    size_heap(&attempts, weigh_findings(&attempts, ret), ret);
    FOREACH (worker, workers.items, workers.count)
        count_waste(worker, ret);
}

void sizing_done(struct sizing *sizing) {
    assert(sizing);
    free(sizing->cores.basis);
    free(sizing->memory.basis);
    free(sizing->jvm_heap.basis);
    text_list_done(&sizing->notes);
    *sizing = (struct sizing){0};
}
