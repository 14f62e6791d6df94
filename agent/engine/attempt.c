#include "agent/engine/attempt.h"

#include "agent/engine/identity.h"
#include "agent/engine/name_lock.h"
#include "agent/tree/own_cgroup.h"
#include "core/analysis/request.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "core/resource/spec.h"

#define REST_MAX 64

/* A launcher may still share the cgroup when the worker starts, or the worker may move into one. */
#define CGROUP_TRIES 3

static struct collector_context context_of(const struct agent_options *options, const struct report *report,
                                           size_t index) {
    return (struct collector_context){
        .job = report->job,
        .run_id = report->run_id,
        .attempt = report->attempt,
        .launched = true,
        .interval_ns = options->interval_ns,
        .report_interval_ns = options->report_interval_ns,
        .options = options->settings.collector_options[index],
    };
}

void attempt_prepare(const struct agent_options *options, const struct report *report) {
    for (size_t i = 0; collector_registry[i]; i++) {
        struct collector_context context = context_of(options, report, i);
        struct error error;
        if (options->collectors[i] && collector_registry[i]->prepare &&
            collector_registry[i]->prepare(&context, &error) < 0)
            log_warning("%s: %s", collector_registry[i]->name, error.text);
    }
    setenv(WITHIN_VARIABLE, report->attempt, 1);
    outputs_announce(&options->output, report);
}

static void open_collector(struct attempt *attempt, size_t index, const struct collector_context *context) {
    const struct collector *collector = collector_registry[index];
    struct collecting *collecting = &attempt->collectors[index];
    struct error error;
    int r = collector->open ? collector->open(context, &collecting->state, &error) : 0;
    collecting->open = r == 0;
    if (r < 0) {
        collecting->trouble = intern(error.text);
        attempt->tally.emitter.warn(&attempt->tally.emitter, error.text);
    }
}

static void apply_entry(struct report *report, const struct worker_settings *entry) {
    struct error error;
    if (entry && entry->request && request_override(entry->request, &report->request, &error) < 0)
        log_warning("%s: %s", report->worker, error.text);
}

void attempt_apply_settings(struct attempt *attempt, const struct agent_options *options,
                            const struct worker_settings *entry) {
    struct report *report = attempt->report;
    const struct worker_settings *named = agent_options_find_worker(options, report->worker);
    /* A tree that is found ended after a restart has no cgroup to give its limits again. */
    if (attempt->tree->live.count > 0 || attempt->tree->state == TREE_CHANGED)
        series_map_done(&report->request);
    attempt->cgroup_tries = 0;
    attempt->idle = false;
    attempt->tally.moved = true;
    if (options->settings.request)
        request_parse(options->settings.request, &report->request, NULL);
    apply_entry(report, entry);
    apply_entry(report, named);
    FOREACH (label, named ? named->labels.items : NULL, named->labels.count)
        if (report->labels.count < REPORT_LABELS_MAX)
            text_map_set(&report->labels, label->key, label->value);
}

struct attempt *attempt_new(const struct agent_options *options, const struct worker_settings *entry,
                            struct report *report, struct tree *tree) {
    struct attempt *attempt = xcalloc(1, sizeof(*attempt) + collector_count * sizeof(struct collecting));
    attempt->report = report;
    attempt->tree = tree;
    attempt->began_ns = clock_monotonic_ns();
    tally_init(&attempt->tally, &report->measures, report->worker);

    attempt_apply_settings(attempt, options, entry);

    const struct worker_settings *own = agent_options_find_worker(options, report->worker) ?: entry;
    for (size_t i = 0; collector_registry[i]; i++) {
        struct collector_context context = context_of(options, report, i);
        context.worker = report->worker;
        context.launched = tree->subreaper != NULL;
        context.tracer = tree->tracer;
        context.tracer_slot = tree->slot;
        context.worker_options = own ? own->collector_options[i] : NULL;
        if (options->collectors[i])
            open_collector(attempt, i, &context);
        else
            attempt->collectors[i].trouble = intern("switched off under collectors: in the config");
    }
    return attempt;
}

void attempt_free(struct attempt *attempt) {
    for (size_t i = 0; collector_registry[i]; i++) {
        if (attempt->collectors[i].open && collector_registry[i]->close)
            collector_registry[i]->close(attempt->collectors[i].state);
        intern_release(attempt->collectors[i].trouble);
    }
    name_lock_release(attempt->name_lock);
    host_locks_done(&attempt->root_locks);
    tally_done(&attempt->tally);
    report_unref(attempt->report);
    report_unref(attempt->floor);
    packed_report_unref(attempt->sent);
    intern_release(attempt->rule_key);
    free(attempt);
}

static void sample_collector(struct attempt *attempt, const struct collector *collector,
                             struct collecting *collecting) {
    const struct tree *tree = attempt->tree;
    struct emitter *out = &attempt->tally.emitter;
    FOREACH (process, tree->departed.items, collector->forget ? tree->departed.count : 0)
        collector->forget(collecting->state, *process, out);
    if (collecting->skipping > 0 && !tree->snapshot.final) {
        collecting->skipping--;
        return;
    }

    struct error error;
    int r = collector->sample(collecting->state, &tree->snapshot, out, &error);
    bool failed = r < 0;
    collecting->idle = r == COLLECTOR_IDLE;
    intern_replace(&collecting->trouble, failed ? error.text : NULL);
    collecting->skipping = failed ? collecting->rest : 0;
    collecting->rest = (uint8_t)(failed ? MIN(collecting->rest * 2 + 1, REST_MAX) : 0);
    if (failed)
        out->warn(out, error.text);
}

/* Where the user gave no figure, the limits of the worker's own cgroup are what it asked for. */
void attempt_look_for_cgroup(struct attempt *attempt, const struct tracker *tracker) {
    struct tree *tree = attempt->tree;
    if (tree->snapshot.count == 0 || attempt->cgroup_tries >= CGROUP_TRIES)
        return;
    if (!tree->worker_cgroup && !tree_claim_cgroup(tree, tracker)) {
        attempt->cgroup_tries++;
        return;
    }
    attempt->cgroup_tries = CGROUP_TRIES;
    attempt->tally.moved = true;
    tree->snapshot.cgroup = &tree->cgroup;

    struct capacity limits = cgroup_limits(&tree->cgroup);
    struct series_map *request = &attempt->report->request;
    if (limits.millicores > 0 && !series_map_get(request, RESOURCE_CPU))
        series_map_set(request, RESOURCE_CPU, value_integer(limits.millicores));
    if (limits.memory_bytes > 0 && !series_map_get(request, RESOURCE_MEMORY))
        series_map_set(request, RESOURCE_MEMORY, value_integer(limits.memory_bytes));
}

void attempt_wake(struct attempt *attempt, size_t collector) {
    attempt->idle = attempt->collectors[collector].idle = false;
}

static void note_if_idle(struct attempt *attempt) {
    attempt->idle = !attempt_has_news(attempt) && attempt->cgroup_tries >= CGROUP_TRIES;
    FOREACH (collecting, attempt->collectors, collector_count)
        attempt->idle &= !collecting->open || collecting->idle;
}

void attempt_sample(struct attempt *attempt) {
    const struct snapshot *snapshot = &attempt->tree->snapshot;
    struct emitter *out = &attempt->tally.emitter;
    bool idle = !snapshot->changed && !snapshot->reporting;
    tally_begin(&attempt->tally, snapshot->count > 0 && !idle);
    for (size_t i = 0; collector_registry[i]; i++) {
        struct collecting *collecting = &attempt->collectors[i];
        attempt->tally.collector = i;
        if (collecting->open && !(idle && collecting->idle))
            sample_collector(attempt, collector_registry[i], collecting);
        if (collecting->trouble)
            out->unavailable(out, collector_registry[i]->name, collecting->trouble);
    }
    tally_end(&attempt->tally);
    note_if_idle(attempt);
}

bool attempt_is_finishing(struct attempt *attempt) {
    bool busy = false;
    for (size_t i = 0; collector_registry[i]; i++) {
        attempt->tally.collector = i;
        if (attempt->collectors[i].open && collector_registry[i]->finish)
            busy |= collector_registry[i]->finish(attempt->collectors[i].state, &attempt->tree->snapshot,
                                                  attempt->ended_ns, &attempt->tally.emitter);
    }
    return busy;
}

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
    static const char *const sums[] = {"rss_", "pss_", "virtual_", "heap_", "processes", "threads"};
    static const char *const usage[] = {"cpu_ns", "io_", "disk_"};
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

bool attempt_has_news(const struct attempt *attempt) {
    return attempt->tally.moved || attempt->tree->snapshot.changed;
}

/* Adds what holds for one report and must stay out of the running totals. */
static struct packed_report *pack_with_additions(const struct attempt *attempt,
                                                 const struct agent_cost *cost) {
    CLEANUP(report_unrefp) struct report *report = report_copy(attempt->report);
    if (attempt->floor)
        raise_measures(&report->measures, &attempt->floor->measures);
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
                     "no JVM was seen, so no GC figures; for Python or Node, add --probe");
    else
        text_map_remove(&measures->unavailable, "runtime");
}

static void advance(struct attempt *attempt, const struct agent_cost *cost) {
    struct report *working = attempt->report;
    working->seq++;
    working->time_ms = clock_wall_ms();
    int64_t until_ns = attempt->ended_ns ?: attempt->tree->snapshot.now_ns;
    working->elapsed_ms = MAX((until_ns - attempt->began_ns) / NS_PER_MS, 0);
    attempt->reports++;
    add_cost(attempt, cost);
}

static void pack(struct attempt *attempt, const struct agent_cost *cost) {
    attempt->sent_is_plain = !attempt->floor && !attempt->tree->hidden && cost->gauges.count == 0;
    struct packed_report *before = attempt->sent;
    attempt->sent =
        attempt->sent_is_plain ? report_pack(attempt->report) : pack_with_additions(attempt, cost);
    packed_report_unref(before);
    note_if_idle(attempt);
}

void attempt_report(struct attempt *attempt, const struct agent_cost *cost) {
    struct report *working = attempt->report;
    advance(attempt, cost);
    add_help(&working->measures);
    request_check(working);
    if (attempt->tree->resumed)
        mark_gap(attempt);
    note_absent_runtime(&working->measures);
    attempt->tally.moved = false;
    pack(attempt, cost);
}

void attempt_report_idle(struct attempt *attempt, const struct agent_cost *cost) {
    struct measures *measures = &attempt->report->measures;
    size_t described = measures->gauges.count + measures->summaries.count;
    tally_begin(&attempt->tally, false);
    for (size_t i = 0; collector_registry[i]; i++) {
        attempt->tally.collector = i;
        if (attempt->collectors[i].open && collector_registry[i]->follows_time)
            sample_collector(attempt, collector_registry[i], &attempt->collectors[i]);
    }
    tally_end(&attempt->tally);
    if (measures->gauges.count + measures->summaries.count > described)
        add_help(measures);
    advance(attempt, cost);
    pack(attempt, cost);
}
