#include "core/analysis/findings.h"

#include <assert.h>
#include <signal.h>

#include "core/analysis/figures.h"
#include "core/analysis/stragglers.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/resource/spec.h"

#define GC_SHARE_HIGH 0.1
#define GC_PAUSE_MIN_NS 0.25e9
#define NEAR_LIMIT 0.9

static char *series_names[] = {
    "cgroup_peak_bytes", "cpu_ns",         "fs_read_bytes",   "fs_write_bytes",
    "gc_pause_ns",       "heap_max_bytes", "heap_used_bytes", "heap_used_peak_bytes",
    "io_read_bytes",     "io_write_bytes", "oom_kills",       "process_rss_peak_bytes",
    "pss_bytes",         "pss_peak_bytes", "rss_bytes",       "rss_growth_bytes_per_second",
    "rss_peak_bytes",    "stall_ns",
};
const struct text_list findings_series = {series_names, ELEMENTSOF(series_names)};

static void add(struct finding_list *findings, enum finding_kind kind, enum finding_cause cause,
                const struct report *report, struct buffer *text) {
    APPEND(findings, (struct finding){kind, cause, report, buffer_take(text), NAN});
}

static double jvm_heap_peak(const struct report *report) {
    return figure_of(&report->measures.peaks, KEY_JVM_HEAP_PEAK);
}

static double jvm_heap_limit(const struct report *report) {
    return figure_of(&report->measures.gauges, KEY_JVM_HEAP_MAX);
}

static void describe_heap(const struct report *report, struct buffer *text) {
    if (jvm_heap_peak(report) > 0 && jvm_heap_limit(report) > 0)
        buffer_printf(text, "; the JVM's heap reached %s of its %s", units_bytes(jvm_heap_peak(report)).text,
                      units_bytes(jvm_heap_limit(report)).text);
}

static void describe_memory(const struct report *report, struct buffer *text) {
    double peak = figure_memory_peak(&report->measures).bytes,
           limit = figure_of(&report->request, RESOURCE_MEMORY);
    if (peak > 0)
        buffer_printf(text, "; memory peaked at %s", units_bytes(peak).text);
    if (peak > 0 && limit > 0)
        buffer_printf(text, ", %.0f%% of its request", 100 * peak / limit);
}

/* Returns CAUSE_UNKNOWN for an attempt that came to no harm. */
static enum finding_cause describe_death(const struct report *report, struct buffer *text) {
    double oom_kills = figure_of(&report->measures.counters, "oom_kills");
    struct outcome_text outcome = figure_outcome(report);
    bool signalled = report->exit.kind == EXIT_SIGNAL;
    if (oom_kills > 0) {
        buffer_printf(text, "ran out of memory: the kernel killed %.0f of its processes (%s)", oom_kills,
                      outcome.text);
        describe_memory(report, text);
        return CAUSE_OOM_KILL;
    }
    if (report->state == REPORT_LOST) {
        buffer_puts(text, "stopped reporting: its agent was killed, or its host is down or cut off");
        describe_memory(report, text);
        return CAUSE_LOST;
    }
    if (!report_failed(report))
        return CAUSE_UNKNOWN;
    buffer_printf(text, "%s %s", signalled ? "was killed by" : "failed with", outcome.text);
    if (report->exit.number == (signalled ? SIGKILL : 128 + SIGKILL)) {
        buffer_puts(text, signalled ? "" : ", as a shell reports SIGKILL");
        buffer_puts(text, oom_kills == 0
                              ? "; its cgroup counted no OOM kill, so a person or a program sent it"
                              : "; nothing here shows who sent it, so see the scheduler's log or dmesg");
        describe_memory(report, text);
        return CAUSE_KILLED;
    }
    if (signalled)
        return CAUSE_SIGNAL;
    double heap_used = figure_of(&report->measures.gauges, "heap_used_bytes{runtime=\"jvm\"}");
    if (!(heap_used >= jvm_heap_limit(report) * NEAR_LIMIT))
        return CAUSE_EXIT_CODE;
    describe_heap(report, text);
    buffer_puts(text, ", so look for an OutOfMemoryError");
    return CAUSE_HEAP_FULL;
}

/* One finding a worker: its last attempt that came to harm. */
static void find_death(const struct report_list *attempts, struct finding_list *findings) {
    for (size_t i = attempts->count; i-- > 0;) {
        struct buffer text = {0};
        enum finding_cause cause = describe_death(attempts->items[i], &text);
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
                                                    : CAUSE_UNKNOWN,
            report, &text);
    }
}

static void find_growth(const struct report *report, struct finding_list *findings) {
    const struct series_map *gauges = &report->measures.gauges;
    double rate = figure_of(gauges, "rss_growth_bytes_per_second"), rss = figure_of(gauges, "rss_bytes");
    double limit = figure_of(&report->request, RESOURCE_MEMORY),
           heap_limit = figure_of(gauges, "heap_max_bytes");
    /* A managed heap spreads until it meets its own limit. That matters only if the request is lower. */
    if (!(rate > 0) || (rss <= heap_limit && !(limit < heap_limit)))
        return;
    double level = figure_of(gauges, "pss_bytes");
    level = isnan(level) ? rss : level;
    double seconds_left = limit > level ? (limit - level) / rate : limit > 0 && level > 0 ? 0 : NAN;
    bool running = report->state == REPORT_RUNNING;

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
    else
        buffer_puts(&text, "; with a memory request, this would give the time left");
    APPEND(findings,
           (struct finding){FINDING_MEMORY_GROWTH, CAUSE_MEMORY, report, buffer_take(&text), seconds_left});
}

static void find_gc_share(const struct report *report, struct finding_list *findings) {
    double share = figure_gc_share(report), pause_ns = figure_of(&report->measures.counters, "gc_pause_ns");
    if (!(share >= GC_SHARE_HIGH && pause_ns >= GC_PAUSE_MIN_NS))
        return;
    struct buffer text = {0};
    buffer_printf(&text, "spent %.0f%% of its time in GC pauses (%s)", share * 100,
                  units_duration(pause_ns).text);
    describe_heap(report, &text);
    add(findings, FINDING_GC_SHARE, CAUSE_GC, report, &text);
}

static int compare_findings(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = (int)a->kind - (int)b->kind ?: strverscmp(a->report->worker, b->report->worker);
    return order ?: (int)a->cause - (int)b->cause;
}

void findings_compute(const struct report_list *reports, struct finding_list *findings) {
    assert(reports && findings);
    CLEANUP(group_list_done) struct group_list runs = {0};
    group_reports(reports, GROUP_BY_RUN, &runs);
    FOREACH (run, runs.items, runs.count) {
        CLEANUP(group_list_done) struct group_list workers = {0};
        group_reports(run, GROUP_BY_WORKER, &workers);
        size_t first = findings->count;
        FOREACH (attempts, workers.items, workers.count) {
            const struct report *latest = group_latest(attempts);
            find_death(attempts, findings);
            find_excess(latest, findings);
            find_growth(latest, findings);
            find_gc_share(latest, findings);
        }
        stragglers_find(&workers, findings);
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
        [FINDING_GC_SHARE] = "gc_share",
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
        [CAUSE_EXIT_CODE] = "exit_code",
        [CAUSE_LOST] = "lost",
        [CAUSE_MORE_DATA] = "more_data",
        [CAUSE_GC] = "gc",
        [CAUSE_CPU_STARVED] = "cpu_starved",
        [CAUSE_STOPPED] = "stopped",
        [CAUSE_MORE_CPU] = "more_cpu",
        [CAUSE_MEMORY] = "memory",
        [CAUSE_CPU] = "cpu",
    };
    return names[cause];
}
