#include "core/analysis/findings.h"

#include <assert.h>

#include "core/analysis/deaths.h"
#include "core/analysis/figures.h"
#include "core/analysis/gpu_idle.h"
#include "core/analysis/storms.h"
#include "core/analysis/stragglers.h"
#include "core/analysis/waiting.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/model/growth.h"
#include "core/resource/spec.h"

#define GC_SHARE_HIGH 0.1
#define GC_PAUSE_MIN_NS 0.25e9
#define HEAP_NEAR_LIMIT 0.75

/* A JVM loads classes and compiles code as it works, and keeps both outside its heap. Spark's start adds
 * about 20 MiB for each second of CPU time. */
#define JVM_WARM_UP_BYTES_PER_CPU_S (32 << 20)
#define JVM_WARM_UP_MAX_BYTES (512 << 20)

static char *series_names[] = {
    "cgroup_memory_limit_bytes",
    "cgroup_oom_group",
    "cpu_ns",
    "footprint_bytes",
    "footprint_growth_bytes_per_second",
    "footprint_peak_bytes",
    "fork_failures",
    "fs_metadata_ns",
    "fs_metadata_ops",
    "fs_read_bytes",
    "fs_read_ns",
    "fs_read_ops",
    "fs_write_bytes",
    "fs_write_ns",
    "fs_write_ops",
    "gc_pause_ns",
    "gpu_busy_ns",
    "gpu_held_ns",
    "gpu_memory_bytes",
    "heap_full_bytes",
    "heap_max_bytes",
    "heap_used_bytes",
    "heap_used_peak_bytes",
    "io_read_bytes",
    "io_write_bytes",
    "oom_kills",
    "oom_kills_unattributed",
    "process_rss_peak_bytes",
    "pss_bytes",
    "pss_peak_bytes",
    "rss_bytes",
    "rss_growth_bytes_per_second",
    "rss_peak_bytes",
    "stall_ns",
    "wall_ns",
};
const struct text_list findings_series = {series_names, ELEMENTSOF(series_names)};

static void add(struct finding_list *findings, enum finding_kind kind, enum finding_cause cause,
                const struct report *report, struct buffer *text) {
    APPEND(findings, (struct finding){kind, cause, report, buffer_take(text), NAN});
}

/* One finding a worker: its last attempt that came to harm. */
static void find_death(const struct report_list *attempts, struct finding_list *findings) {
    for (size_t i = attempts->count; i-- > 0;) {
        struct buffer text = {0};
        enum finding_cause cause = death_describe(attempts->items[i], &text);
        if (cause == CAUSE_UNKNOWN)
            continue;
        if (attempts->count > 1)
            buffer_printf(&text, " (attempt %zu of %zu)", i + 1, attempts->count);
        add(findings, FINDING_DIED, cause, attempts->items[i], &text);
        return;
    }
}

static void find_excess(const struct report *report, struct finding_list *findings) {
    FOREACH (entry, report->exceeded.items, report->exceeded.count) {
        struct buffer text = {0};
        buffer_printf(&text, "went over its request: %s", entry->value);
        add(findings, FINDING_OVER_REQUEST,
            text_equal(entry->key, RESOURCE_MEMORY) ? CAUSE_MEMORY
            : text_equal(entry->key, RESOURCE_CPU)  ? CAUSE_CPU
            : text_after(entry->key, "gpu")         ? CAUSE_GPU_MEMORY
                                                    : CAUSE_UNKNOWN,
            report, &text);
    }
}

/* A JVM's heap spreads over its room with garbage alone, which looks just like a leak. Its growth matters
 * only near its limit, or if the request would be reached first. */
static bool is_heap_spreading(const struct report *report, double rate) {
    const struct measures *measures = &report->measures;
    double limit = figure_of(&measures->gauges, KEY_JVM_HEAP_MAX);
    double peak = figure_of(&measures->peaks, KEY_JVM_HEAP_PEAK);
    double rise = rate * fmin(figure_elapsed_ms(report) / 1000, GROWTH_SPAN_MAX_S);
    double cpu_s = figure_of(&measures->counters, "cpu_ns") / NS_PER_S;
    double warm_up = fmin(cpu_s * JVM_WARM_UP_BYTES_PER_CPU_S, JVM_WARM_UP_MAX_BYTES);
    bool outside_heap = rise > 2 * peak + warm_up;
    bool near_limit = peak > limit * HEAP_NEAR_LIMIT;
    bool over_request = figure_of(&report->request, RESOURCE_MEMORY) < limit;
    return limit > 0 && !outside_heap && !near_limit && !over_request;
}

static void find_growth(const struct report *report, struct finding_list *findings) {
    const struct series_map *gauges = &report->measures.gauges;
    struct memory_figure now = figure_memory_now(&report->measures);
    double rate = figure_of(gauges, now.basis == MEMORY_FOOTPRINT ? "footprint_growth_bytes_per_second"
                                                                  : "rss_growth_bytes_per_second");
    if (!(rate > 0) || is_heap_spreading(report, rate))
        return;
    bool running = report->state == REPORT_RUNNING;
    /* The last sample may have caught a worker as it freed its memory. */
    double level = running ? now.bytes : fmax(now.bytes, figure_memory_peak(&report->measures).bytes);
    double limit = figure_of(&report->request, RESOURCE_MEMORY);
    double seconds_left = limit > level ? (limit - level) / rate : limit > 0 && level > 0 ? 0 : NAN;

    struct buffer text = {0};
    buffer_printf(&text, "%s memory steadily, at %s a minute", running ? "is gaining" : "gained",
                  units_bytes(rate * 60).text);
    if (level > 0)
        buffer_printf(&text, ", to %s%s", units_bytes(level).text, running ? " so far" : "");
    if (seconds_left > 0)
        buffer_printf(&text, "; it %s its request of %s in %s", running ? "will reach" : "would have reached",
                      units_bytes(limit).text, units_duration(seconds_left * NS_PER_S).text);
    else if (seconds_left == 0)
        buffer_printf(&text, ", past its request of %s", units_bytes(limit).text);
    APPEND(findings, (struct finding){FINDING_MEMORY_GROWTH, CAUSE_MEMORY, report, buffer_take(&text),
                                      seconds_left, rate});
}

/* A pause stretches while the collector waits for a CPU, and a larger heap would not help. For a worker that
 * mostly waited, this is the share that its pauses would have had on an idle host. */
static double unstarved_gc_share(const struct report *report) {
    double share = figure_gc_share(report), waited_ns = figure_starved_ns(report);
    double cpu_ns = figure_of(&report->measures.counters, "cpu_ns");
    if (!(waited_ns > cpu_ns && cpu_ns > 0))
        return share;
    double shrunk = share * cpu_ns / (cpu_ns + waited_ns);
    return shrunk / (shrunk + 1 - share);
}

static void find_gc_share(const struct report *report, struct finding_list *findings) {
    double share = figure_gc_share(report), pause_ns = figure_of(&report->measures.counters, "gc_pause_ns");
    if (!(unstarved_gc_share(report) >= GC_SHARE_HIGH && pause_ns >= GC_PAUSE_MIN_NS))
        return;
    struct buffer text = {0};
    buffer_printf(&text, "spent %.0f%% of its time in GC pauses (%s)", share * 100,
                  units_duration(pause_ns).text);
    double peak = figure_of(&report->measures.peaks, KEY_JVM_HEAP_PEAK);
    double limit = figure_of(&report->measures.gauges, KEY_JVM_HEAP_MAX);
    if (peak > 0 && limit > 0)
        buffer_printf(&text, "; the JVM's heap reached %s of its %s", units_bytes(peak).text,
                      units_bytes(limit).text);
    add(findings, FINDING_GC_SHARE, CAUSE_GC, report, &text);
}

static int compare_findings(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = (int)a->kind - (int)b->kind ?: strverscmp(a->report->worker, b->report->worker);
    return order ?: (int)a->cause - (int)b->cause;
}

static void find_needs(const struct group_list *workers, struct finding_list *findings) {
    FOREACH (attempts, workers->items, workers->count) {
        const struct report *latest = group_latest(attempts);
        find_death(attempts, findings);
        find_excess(latest, findings);
        find_growth(latest, findings);
        find_gc_share(latest, findings);
    }
}

void findings_compute_needs(const struct report_list *reports, struct finding_list *findings) {
    assert(reports && findings);
    CLEANUP(group_list_done) struct group_list workers = {0};
    group_reports(reports, GROUP_BY_WORKER, &workers);
    find_needs(&workers, findings);
}

void findings_compute(const struct report_list *reports, struct finding_list *findings) {
    assert(reports && findings);
    CLEANUP(group_list_done) struct group_list runs = {0};
    group_reports(reports, GROUP_BY_RUN, &runs);
    FOREACH (run, runs.items, runs.count) {
        CLEANUP(group_list_done) struct group_list workers = {0};
        group_reports(run, GROUP_BY_WORKER, &workers);
        size_t first = findings->count;
        find_needs(&workers, findings);
        storms_find(&workers, findings);
        size_t before_stragglers = findings->count;
        stragglers_find(&workers, findings);
        /* A straggler's finding names its own wait, and the others are probably waiting for it. */
        if (findings->count == before_stragglers)
            waiting_find(&workers, findings);
        gpu_idle_find(&workers, first, findings);
        if (findings->count > first)
            qsort(findings->items + first, findings->count - first, sizeof(*findings->items),
                  compare_findings);
    }
}

void finding_list_done(struct finding_list *findings) {
    assert(findings);
    FOREACH (finding, findings->items, findings->count)
        free(finding->text);
    free(findings->items);
    *findings = (struct finding_list){0};
}

const char *finding_kind_name(enum finding_kind kind) {
    static const char *const names[] = {
        [FINDING_DIED] = "died",
        [FINDING_OVER_REQUEST] = "over_request",
        [FINDING_MEMORY_GROWTH] = "memory_growth",
        [FINDING_STRAGGLER] = "straggler",
        [FINDING_GPU_IDLE] = "gpu_idle",
        [FINDING_GC_SHARE] = "gc_share",
        [FINDING_IO_STORM] = "io_storm",
        [FINDING_WAITING] = "waiting",
    };
    return names[kind];
}

const char *finding_cause_name(enum finding_cause cause) {
    static const char *const names[] = {
        [CAUSE_UNKNOWN] = "unknown",
        [CAUSE_OOM_KILL] = "oom_kill",
        [CAUSE_KILLED] = "killed",
        [CAUSE_SIGNAL] = "signal",
        [CAUSE_HEAP_FULL] = "heap_full",
        [CAUSE_PIDS_LIMIT] = "pids_limit",
        [CAUSE_EXIT_CODE] = "exit_code",
        [CAUSE_LOST] = "lost",
        [CAUSE_MORE_DATA] = "more_data",
        [CAUSE_GC] = "gc",
        [CAUSE_CPU_STARVED] = "cpu_starved",
        [CAUSE_STOPPED] = "stopped",
        [CAUSE_MORE_CPU] = "more_cpu",
        [CAUSE_DISK] = "disk",
        [CAUSE_NETWORK] = "network",
        [CAUSE_PIPE] = "pipe",
        [CAUSE_LOCK] = "lock",
        [CAUSE_SLEEP] = "sleep",
        [CAUSE_THROTTLED] = "throttled",
        [CAUSE_SMALL_READS] = "small_reads",
        [CAUSE_SMALL_WRITES] = "small_writes",
        [CAUSE_METADATA] = "metadata",
        [CAUSE_MEMORY] = "memory",
        [CAUSE_CPU] = "cpu",
        [CAUSE_GPU_MEMORY] = "gpu_memory",
    };
    return names[cause];
}
