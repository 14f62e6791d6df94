#include "agent/engine/attempt.h"

#include <assert.h>

#include "agent/engine/identity.h"
#include "agent/engine/name_lock.h"
#include "agent/engine/recorder.h"
#include "core/analysis/request.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "core/model/wall_state.h"
#include "core/resource/spec.h"

#define REST_MAX 64

static struct collector_context context_of(const struct agent_options *options, const struct report *report,
                                           size_t index) {
    return (struct collector_context){
        .job = report->job,
        .run_id = report->run_id,
        .attempt = report->attempt,
        .launched = true,
        .report = report,
        .interval_ns = options->interval_ns,
        .report_interval_ns = options->report_interval_ns,
        .options = options->settings.collector_options[index],
    };
}

void attempt_prepare(const struct agent_options *options, const struct report *report, char *const *argv) {
    assert(options && report);
    for (size_t i = 0; collector_registry[i]; i++) {
        struct collector_context context = context_of(options, report, i);
        struct error error;
        context.argv = argv;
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
    assert(attempt && options);
    struct report *report = attempt->report;
    const struct worker_settings *named = agent_options_find_worker(options, report->worker);
    /* A tree that is found ended after a restart has no cgroup to give its limits again. */
    if (attempt->tree->live.count > 0 || attempt->tree->state == TREE_CHANGED)
        series_map_done(&report->request);
    attempt_expand(attempt);
    attempt->cgroup_looks = attempt->cgroup_requests = 0;
    attempt->idle = false;
    attempt->tally.moved = true;
    if (options->settings.request)
        request_parse(options->settings.request, &report->request, NULL);
    apply_entry(report, entry);
    apply_entry(report, named);
    request_fill(attempt->scheduler_request, &report->request);
    FOREACH (label, named ? named->labels.items : NULL, named->labels.count)
        if (report->labels.count < REPORT_LABELS_MAX)
            text_map_set(&report->labels, label->key, label->value);
}

struct attempt *attempt_new(const struct agent_options *options, const struct worker_settings *entry,
                            struct report *report, struct tree *tree) {
    assert(options && report && tree);
    struct attempt *attempt = xcalloc(1, sizeof(*attempt) + collector_count * sizeof(struct collecting));
    attempt->report = report;
    attempt->tree = tree;
    attempt->began_ns = clock_monotonic_ns();
    tally_init(&attempt->tally, report);

    attempt_apply_settings(attempt, options, entry);

    const struct worker_settings *own = agent_options_find_worker(options, report->worker) ?: entry;
    for (size_t i = 0; collector_registry[i]; i++) {
        struct collector_context context = context_of(options, report, i);
        context.worker = report->worker;
        context.launched = tree->subreaper != NULL;
        context.exact = tree->perf_from_start;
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
    assert(attempt);
    for (size_t i = 0; collector_registry[i]; i++) {
        if (attempt->collectors[i].open && collector_registry[i]->close)
            collector_registry[i]->close(attempt->collectors[i].state);
        intern_release(attempt->collectors[i].trouble);
    }
    name_lock_release(attempt->name_lock);
    host_lock_release(attempt->request_lock);
    intern_release(attempt->scheduler_request);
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

void attempt_wake(struct attempt *attempt, size_t collector) {
    assert(attempt);
    attempt->idle = attempt->collectors[collector].idle = false;
}

static bool collectors_are_idle(const struct attempt *attempt) {
    FOREACH (collecting, attempt->collectors, collector_count)
        if (collecting->open && !collecting->idle)
            return false;
    return true;
}

void attempt_note_if_idle(struct attempt *attempt) {
    assert(attempt);
    attempt->idle = !attempt_has_news(attempt) && attempt->cgroup_looks >= ATTEMPT_CGROUP_LOOKS &&
                    collectors_are_idle(attempt);
}

void attempt_shrink(struct attempt *attempt) {
    assert(attempt);
    if (attempt->shrunk || !attempt->sent_is_plain || attempt->tally.moved || !collectors_are_idle(attempt))
        return;
    struct measures *measures = &attempt->report->measures;
    struct summary_map summaries = TAKE_VALUE(measures->summaries, (struct summary_map){0});
    struct program_map programs = TAKE_VALUE(measures->programs, (struct program_map){0});
    measures_done(measures);
    measures->summaries = summaries;
    measures->programs = programs;
    attempt->shrunk = true;
}

void attempt_expand(struct attempt *attempt) {
    assert(attempt);
    if (TAKE_VALUE(attempt->shrunk, false))
        packed_report_unpack_series(attempt->sent, &attempt->report->measures);
}

int64_t attempt_elapsed_ns(const struct attempt *attempt) {
    assert(attempt);
    return MAX((attempt->ended_ns ?: attempt->tree->snapshot.now_ns) - attempt->began_ns, 0);
}

/* The states of wall_ns add up to the elapsed time. Raising each to its floor later would break that. */
static void take_wall_from_floor(struct attempt *attempt) {
    const struct series_map *floor = &attempt->floor->measures.counters;
    FOREACH (counter, floor->items, floor->count)
        if (key_has_name(counter->key, WALL_SERIES))
            series_map_raise(&attempt->report->measures.counters, counter->key, counter->value);
}

static void complete_snapshot(struct attempt *attempt) {
    struct snapshot *snapshot = &attempt->tree->snapshot;
    if (attempt->floor && !snapshot->totals)
        take_wall_from_floor(attempt);
    snapshot->root = attempt->root;
    snapshot->began_ns = attempt->began_ns;
    snapshot->elapsed_ns = attempt_elapsed_ns(attempt);
    snapshot->totals = &attempt->report->measures;
}

int64_t attempt_glance(struct attempt *attempt, int64_t now_ns) {
    assert(attempt);
    int64_t next_ns = INT64_MAX;
    for (size_t i = 0; !attempt->idle && collector_registry[i]; i++) {
        if (attempt->collectors[i].open && collector_registry[i]->glance) {
            int64_t wanted_ns = collector_registry[i]->glance(attempt->collectors[i].state, now_ns);
            next_ns = MIN(next_ns, wanted_ns);
        }
    }
    return next_ns;
}

void attempt_sample(struct attempt *attempt) {
    assert(attempt);
    complete_snapshot(attempt);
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
    if (attempt->tally.moved)
        recorder_note(attempt->report, attempt->sent, (snapshot->previous_ns - attempt->began_ns) / NS_PER_MS,
                      (snapshot->now_ns - attempt->began_ns) / NS_PER_MS);
    attempt_note_if_idle(attempt);
}

bool attempt_is_finishing(struct attempt *attempt) {
    assert(attempt);
    bool busy = false;
    for (size_t i = 0; collector_registry[i]; i++) {
        attempt->tally.collector = i;
        if (attempt->collectors[i].open && collector_registry[i]->finish)
            busy |= collector_registry[i]->finish(attempt->collectors[i].state, &attempt->tree->snapshot,
                                                  attempt->ended_ns, &attempt->tally.emitter);
    }
    return busy;
}

bool attempt_has_news(const struct attempt *attempt) {
    assert(attempt);
    return attempt->tally.moved || attempt->tree->snapshot.changed;
}

void attempt_sample_time(struct attempt *attempt) {
    assert(attempt);
    complete_snapshot(attempt);
    tally_begin(&attempt->tally, false);
    for (size_t i = 0; collector_registry[i]; i++) {
        attempt->tally.collector = i;
        if (attempt->collectors[i].open && collector_registry[i]->follows_time)
            sample_collector(attempt, collector_registry[i], &attempt->collectors[i]);
    }
    tally_end(&attempt->tally);
}
