#include "agent/engine/attempt_report.h"

#include <assert.h>

#include "agent/engine/recorder.h"
#include "collectors/runtime/probes.h"
#include "core/analysis/program_totals.h"
#include "core/analysis/request.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/model/key.h"

/* The engine adds the agent's failures to one attempt of each run. The others show 0. */
static void add_cost(struct attempt *attempt, const struct agent_cost *cost) {
    struct measures *measures = &attempt->report->measures;
    series_map_add(&measures->counters, "agent_cpu_ns",
                   value_integer(cost->cpu_share_ns - attempt->cpu_share_ns));
    series_map_add(&measures->counters, "agent_overruns", value_integer(0));
    series_map_raise(&measures->peaks, "agent_rss_peak_bytes", value_integer(cost->rss_peak_bytes));
    if (cost->pushing) {
        series_map_add(&measures->counters, "agent_push_failures", value_integer(0));
        series_map_add(&measures->counters, "agent_dropped_reports", value_integer(0));
    }
    attempt->cpu_share_ns = cost->cpu_share_ns;
}

/* Gives the report the help of each series that a collector describes itself, once that series exists. */
static void add_help(struct measures *measures) {
    const struct series_map *maps[] = {[SERIES_COUNTER] = &measures->counters,
                                       [SERIES_GAUGE] = &measures->gauges,
                                       [SERIES_PEAK] = &measures->peaks};
    for (size_t i = 0; collector_registry[i]; i++) {
        for (const struct series_desc *desc = collector_registry[i]->own_series; desc && desc->name; desc++) {
            struct value unused;
            bool present =
                desc->kind != SERIES_SUMMARY && series_map_sum(maps[desc->kind], desc->name, &unused);
            FOREACH (summary, measures->summaries.items,
                     desc->kind == SERIES_SUMMARY ? measures->summaries.count : 0)
                present |= key_has_name(summary->key, desc->name);
            if (present)
                text_map_set(&measures->help, desc->name, desc->help);
        }
    }
}

static void raise_measures(struct measures *measures, const struct measures *floor) {
    series_map_merge(&measures->counters, &floor->counters, series_map_raise);
    series_map_merge(&measures->peaks, &floor->peaks, series_map_raise);
    FOREACH (summary, floor->summaries.items, floor->summaries.count)
        sketch_raise(&MAP_ENSURE(&measures->summaries, summary->key)->sketch, &summary->sketch);
    FOREACH (reason, floor->approximate.items, floor->approximate.count)
        if (!text_map_get(&measures->approximate, reason->key))
            text_map_set(&measures->approximate, reason->key, reason->value);
}

/* What is summed over the processes lacks those that /proc hides. Their CPU time and I/O do arrive, from the
 * kernel tracer, or once `run` has reaped them all. */
static void mark_hidden(const struct attempt *attempt, struct measures *measures) {
    static const char *const sums[] = {"footprint_", "memory_", "rss_",      "pss_",
                                       "virtual_",   "heap_",   "processes", "threads"};
    static const char *const usage[] = {"cpu_ns", "io_", "disk_", "major_"};
    const char *reason = "/proc hides some of the worker's processes (hidepid); run the agent as root, or in "
                         "the group that the mount's gid= names";
    const struct tree *tree = attempt->tree;
    bool usage_known = tree->tracer || tree_is_all_reaped(tree);
    for (const struct series_desc *desc = series_catalog; desc->name; desc++) {
        bool partial = false;
        FOREACH (prefix, sums, ELEMENTSOF(sums))
            partial |= text_after(desc->name, *prefix) != NULL;
        FOREACH (prefix, usage, usage_known ? 0 : ELEMENTSOF(usage))
            partial |= text_after(desc->name, *prefix) != NULL;
        struct value unused;
        if (partial && series_map_sum(measures_map(measures, desc->kind), desc->name, &unused))
            text_map_set(&measures->approximate, desc->name, reason);
    }
}

static void mark_gap_in(struct emitter *out, const char *key) {
    CLEANUP_FREE char *name = key_name(key);
    if (!text_after(name, "agent_"))
        out->approximate(out, name, TREE_RESUMED_REASON);
}

/* A process that ended while no agent watched took its last counts with it. */
static void mark_gap(struct attempt *attempt) {
    const struct measures *measures = &attempt->report->measures;
    FOREACH (counter, measures->counters.items, measures->counters.count)
        mark_gap_in(&attempt->tally.emitter, counter->key);
    FOREACH (summary, measures->summaries.items, measures->summaries.count)
        mark_gap_in(&attempt->tally.emitter, summary->key);
}

/* Adds what holds for one report and must stay out of the running totals. */
static struct packed_report *pack_with_additions(const struct attempt *attempt,
                                                 const struct agent_cost *cost) {
    CLEANUP(report_unrefp) struct report *report = report_copy(attempt->report);
    if (attempt->floor) {
        raise_measures(&report->measures, &attempt->floor->measures);
        programs_match_totals(&report->measures);
    }
    if (attempt->tree->hidden)
        mark_hidden(attempt, &report->measures);
    series_map_merge(&report->measures.gauges, &cost->gauges, series_map_set);
    return report_pack(report);
}

static void note_absent_runtime(struct measures *measures) {
    struct value unused;
    if (!series_map_sum(&measures->counters, "gc_pause_ns", &unused) &&
        !text_map_get(&measures->unavailable, "jvm"))
        text_map_set(&measures->unavailable, "runtime",
                     probes_prepared()[0].runtime
                         ? "no JVM was seen, and no probe gave GC figures"
                         : "no JVM was seen, so no GC figures; for Python or Node, add --probe");
    else
        text_map_remove(&measures->unavailable, "runtime");
}

static void advance(struct attempt *attempt, const struct agent_cost *cost) {
    struct report *working = attempt->report;
    working->seq++;
    working->time_ms = clock_wall_ms();
    working->elapsed_ms = attempt_elapsed_ns(attempt) / NS_PER_MS;
    FOREACH (step, working->steps.items, working->steps.count)
        if (step->running)
            step->of[STEP_ELAPSED_MS] = MAX(working->elapsed_ms - step->of[STEP_START_MS], 0);
    attempt->reports++;
    add_cost(attempt, cost);
}

static void pack(struct attempt *attempt, const struct agent_cost *cost) {
    attempt->sent_is_plain = !attempt->floor && !attempt->tree->hidden && cost->gauges.count == 0;
    struct packed_report *before = attempt->sent;
    recorder_finish(attempt->report, before);
    attempt->sent =
        attempt->sent_is_plain ? report_pack(attempt->report) : pack_with_additions(attempt, cost);
    sample_map_done(&attempt->report->samples);
    packed_report_unref(before);
    attempt_note_if_idle(attempt);
}

void attempt_report(struct attempt *attempt, const struct agent_cost *cost) {
    assert(attempt && !attempt->shrunk);
    struct report *working = attempt->report;
    advance(attempt, cost);
    add_help(&working->measures);
    programs_match_totals(&working->measures);
    request_check(working);
    if (attempt->tree->resumed)
        mark_gap(attempt);
    note_absent_runtime(&working->measures);
    attempt->tally.moved = false;
    pack(attempt, cost);
}

void attempt_report_idle(struct attempt *attempt, const struct agent_cost *cost) {
    assert(attempt && !attempt->shrunk);
    struct measures *measures = &attempt->report->measures;
    size_t described = measures->gauges.count + measures->summaries.count;
    attempt_sample_time(attempt);
    if (measures->gauges.count + measures->summaries.count > described)
        add_help(measures);
    advance(attempt, cost);
    pack(attempt, cost);
}
