#include "agent/engine/engine.h"

#include <assert.h>
#include <utlist.h>

#include "agent/engine/attempt_cgroup.h"
#include "agent/engine/recorder.h"
#include "core/base/clock.h"
#include "core/model/key.h"
#include "kernel/procfs/host.h"

/* Samples come quickly at first, each step half as long again as the last, to catch a short-lived JVM and a
 * parent that ignores SIGCHLD. */
#define FIRST_STEP_NS (10 * NS_PER_MS)

/* The sample that follows this time is the last of a rotation. */
static void plan_listing(struct engine *engine, int64_t now_ns) {
    engine->next_listing_ns = now_ns + engine->interval_ns * LISTING_ROTATION - engine->interval_ns / 2;
}

static void configure(struct engine *engine, const struct agent_options *options) {
    engine->interval_ns = options->interval_ns;
    engine->report_interval_ns = MAX(options->report_interval_ns, options->interval_ns);
    memcpy(engine->collectors, options->collectors, sizeof(engine->collectors));
    engine->outputs = outputs_open(&options->output);
    engine->step_ns = FIRST_STEP_NS;
    engine->next_sample_ns = engine->next_report_ns = clock_monotonic_ns();
    plan_listing(engine, engine->next_sample_ns);
}

void engine_init(struct engine *engine, const struct agent_options *options, pid_t after,
                 const char *tracer_refusal) {
    assert(engine);
    *engine = (struct engine){.configured_ticks = host_now_ticks()};
    tracker_init(&engine->tracker, after);
    tracker_load_tracer(&engine->tracker, tracer_refusal);
    configure(engine, options);
}

static void count_failures(struct engine *engine, const char *key, int64_t count) {
    if (count > 0)
        series_map_add(&engine->failures, key, value_integer(count));
}

static void count_outputs(struct engine *engine) {
    struct output_counts before = TAKE_VALUE(engine->counted, outputs_count(engine->outputs));
    count_failures(engine, "agent_push_failures", engine->counted.push_failures - before.push_failures);
    count_failures(engine, "agent_dropped_reports", engine->counted.dropped_reports - before.dropped_reports);
    count_failures(engine, "agent_rejected_points", engine->counted.rejected_points - before.rejected_points);
    engine->cost.pushing = engine->counted.pushing;
}

void engine_reconfigure(struct engine *engine, const struct agent_options *options, int64_t deadline_ns) {
    assert(engine);
    count_outputs(engine);
    engine->counted = (struct output_counts){0};
    outputs_close(engine->outputs, deadline_ns);
    configure(engine, options);
}

static void remove_attempt(struct engine *engine, struct attempt *attempt) {
    attempt->tree->state = TREE_FINISHED;
    DL_DELETE(engine->attempts, attempt);
    engine->attempt_count--;
    attempt_free(attempt);
}

void engine_done(struct engine *engine, int64_t deadline_ns) {
    assert(engine);
    outputs_close(engine->outputs, deadline_ns);
    while (engine->attempts)
        remove_attempt(engine, engine->attempts);
    tracker_done(&engine->tracker);
    packed_report_unref(engine->last_report);
    series_map_done(&engine->failures);
    text_list_done(&engine->unmatched_rules);
}

void engine_add(struct engine *engine, struct attempt *attempt) {
    assert(engine && attempt);
    attempt->cpu_share_ns = engine->cost.cpu_share_ns;
    DL_APPEND(engine->attempts, attempt);
    engine->attempt_count++;
}

static void update_cost(struct engine *engine, bool reporting) {
    int64_t attempts = (int64_t)engine->attempt_count, cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    engine->cost.cpu_share_ns += attempts > 0 ? (cpu_ns - engine->cpu_ns) / attempts : 0;
    /* getrusage would give the peak of the program that started the agent, if that is higher. */
    if (reporting)
        proc_read_field(getpid(), "status", "VmHWM:", &engine->cost.rss_peak_bytes);
    engine->cpu_ns = cpu_ns;
    count_outputs(engine);
}

/* Is this the first report of its run that is offered? What concerns the whole agent goes to one worker of
 * each run, so that the run's total has it once. */
static bool is_first_of_run(struct text_map *runs, const struct report *report) {
    CLEANUP_FREE char *run = xasprintf("%s@%s", report->job, report->run_id);
    size_t before = runs->count;
    text_map_set(runs, run, "");
    return runs->count > before;
}

static void share_failures(struct engine *engine) {
    if (engine->failures.count == 0)
        return;
    CLEANUP(text_map_done) struct text_map runs = {0};
    for (struct attempt *attempt = engine->attempts; attempt; attempt = attempt->next) {
        if (is_first_of_run(&runs, attempt->report)) {
            attempt_expand(attempt);
            series_map_merge(&attempt->report->measures.counters, &engine->failures, series_map_add);
            attempt->tally.moved = true;
            attempt->idle = false;
        }
    }
    series_map_done(&engine->failures);
}

static void schedule(struct engine *engine, int64_t began_ns) {
    int64_t step_ns = MIN(engine->step_ns, engine->interval_ns), now_ns = clock_monotonic_ns();
    engine->step_ns = MIN(step_ns + step_ns / 2, engine->interval_ns);
    if (began_ns >= engine->next_sample_ns)
        engine->next_sample_ns += step_ns;
    if (engine->next_sample_ns <= now_ns) {
        if (step_ns == engine->interval_ns)
            count_failures(engine, "agent_overruns", (now_ns - engine->next_sample_ns) / step_ns + 1);
        engine->next_sample_ns = now_ns + step_ns;
    }
}

/* What one sample is to do, and has done. */
struct round {
    bool reporting; /* the workers that have changed report */
    int64_t heartbeat_rounds;
    struct packed_list reports;
    struct report_counts counts;
    struct text_map runs_told; /* of the unmatched rules */
    bool any_final;
};

static void round_done(struct round *round) {
    packed_list_done(&round->reports);
    text_map_done(&round->runs_told);
}

static void plan_round(struct engine *engine, int64_t now_ns, struct round *round) {
    round->heartbeat_rounds = pacing_heartbeat_rounds(engine->attempt_count, engine->report_interval_ns);
    /* A report goes with the sample nearest to its time. */
    round->reporting = now_ns + MIN(engine->step_ns, engine->interval_ns) / 2 >= engine->next_report_ns;
    if (round->reporting) {
        engine->next_report_ns =
            MAX(engine->next_report_ns + engine->report_interval_ns, now_ns + engine->report_interval_ns / 2);
        engine->rounds++;
    }
    round->reporting |= TAKE_VALUE(engine->any_leaving, false);
}

enum report_cause {
    CAUSE_NEWS,
    CAUSE_HEARTBEAT,      /* nothing had changed before its collectors were asked */
    CAUSE_IDLE_HEARTBEAT, /* and they need not be */
};

static void report_attempt(const struct engine *engine, struct attempt *attempt, enum report_cause cause,
                           struct round *round) {
    struct agent_cost cost = engine->cost;
    const struct text_list *rules = &engine->unmatched_rules;
    bool tells = rules->count > 0 && round->reporting && !attempt->tree->snapshot.final &&
                 is_first_of_run(&round->runs_told, attempt->report);
    FOREACH (rule, rules->items, tells ? rules->count : 0) {
        CLEANUP_FREE char *key = key_build("agent_unmatched_rules", "rule", *rule, NULL);
        series_map_add(&cost.gauges, key, value_integer(1));
    }
    /* Heartbeats are spread evenly over the rounds. */
    int64_t rounds = round->heartbeat_rounds;
    attempt->heartbeat_round = engine->rounds + rounds - (engine->rounds + attempt->root) % rounds;
    attempt->report->report_interval_ms = rounds * engine->report_interval_ns / NS_PER_MS;
    (cause == CAUSE_IDLE_HEARTBEAT ? attempt_report_idle : attempt_report)(attempt, &cost);
    attempt->sent->heartbeat = cause != CAUSE_NEWS;
    *(cause == CAUSE_NEWS ? &round->counts.news : &round->counts.heartbeats) += 1;
    APPEND(&round->reports, packed_report_ref(attempt->sent));
    series_map_done(&cost.gauges);
}

/* With `due`, it must report even if nothing has changed. */
static void sample_attempt(struct engine *engine, struct attempt *attempt, bool due, struct round *round) {
    struct snapshot *snapshot = &attempt->tree->snapshot;
    if (due && round->heartbeat_rounds > 1 && attempt->idle && !attempt->leaving &&
        attempt->tree->state == TREE_IDLE) {
        snapshot->reporting = true;
        report_attempt(engine, attempt, CAUSE_IDLE_HEARTBEAT, round);
        return;
    }

    bool ended = !attempt->tree->subreaper && tree_has_ended(attempt->tree);
    attempt->ended_ns = ended ? attempt->ended_ns ?: snapshot->now_ns : 0;
    if (ended && !attempt->leaving && attempt_is_finishing(attempt)) {
        /* Collectors still have to forget its last processes. */
        if (attempt->ended_ns == snapshot->now_ns)
            attempt_sample(attempt);
        return;
    }
    if (ended)
        attempt->report->state = REPORT_EXITED;
    else if (attempt->leaving && attempt->report->state == REPORT_RUNNING)
        attempt->report->state = REPORT_DETACHED;
    snapshot->final = ended || attempt->leaving;
    bool may_report = snapshot->final || due || round->reporting;
    may_report |= attempt_update_cgroup(attempt, &engine->tracker, may_report, due || snapshot->final);
    may_report |= attempt->tree->subreaper && recorder_is_urgent(attempt->report, attempt->sent);
    bool news = snapshot->final || (may_report && attempt_has_news(attempt));
    snapshot->reporting = news || due;

    attempt_sample(attempt);
    if (snapshot->reporting)
        report_attempt(engine, attempt, news ? CAUSE_NEWS : CAUSE_HEARTBEAT, round);
    else if (round->reporting && engine->unmatched_rules.count > 0)
        is_first_of_run(&round->runs_told, attempt->report); /* its last report still tells of them */
    if (snapshot->final) {
        packed_report_unref(engine->last_report);
        engine->last_report = packed_report_ref(attempt->sent);
        round->any_final = true;
    }
}

static void sample_unless_idle(struct engine *engine, struct attempt *attempt, struct round *round) {
    bool due = engine->rounds >= attempt->heartbeat_round;
    if (attempt->tree->state == TREE_IDLE) {
        if (due || attempt->leaving)
            tree_summarize(attempt->tree);
        else if (attempt->idle && engine->unmatched_rules.count == 0)
            return;
    }
    attempt_expand(attempt);
    sample_attempt(engine, attempt, due, round);
    if (engine->attempt_count > PACING_FEW_WORKERS)
        attempt_shrink(attempt);
}

static void read_host(struct engine *engine) {
    for (size_t i = 0; engine->attempts && collector_registry[i]; i++)
        if (engine->collectors[i] && collector_registry[i]->read_host && collector_registry[i]->read_host())
            for (struct attempt *attempt = engine->attempts; attempt; attempt = attempt->next)
                attempt_wake(attempt, i);
}

void engine_leave(struct engine *engine, struct attempt *attempt) {
    assert(engine && attempt);
    attempt->leaving = engine->any_leaving = true;
}

int64_t engine_glance(struct engine *engine) {
    assert(engine);
    int64_t next_ns = engine->next_sample_ns;
    struct attempt *attempt;
    DL_FOREACH (engine->attempt_count <= PACING_FEW_WORKERS ? engine->attempts : NULL, attempt) {
        int64_t wanted_ns = attempt_glance(attempt, clock_monotonic_ns());
        next_ns = MIN(next_ns, wanted_ns);
    }
    return next_ns;
}

void engine_sample(struct engine *engine) {
    assert(engine);
    struct attempt *attempt, *next;
    int64_t now_ns = clock_monotonic_ns();
    CLEANUP(round_done) struct round round = {0};
    plan_round(engine, now_ns, &round);
    bool listing = now_ns >= engine->next_listing_ns;
    if (listing)
        plan_listing(engine, now_ns);

    CLEANUP(pid_list_done) struct pid_list candidates = {0};
    tracker_refresh(&engine->tracker, round.reporting);
    tracker_discover(&engine->tracker, now_ns, listing, &candidates);
    if (engine->select)
        engine->select(engine->context, &candidates);
    tracker_find_hidden(&engine->tracker, listing);
    tracker_finish(&engine->tracker, clock_monotonic_ns(), round.reporting);

    update_cost(engine, round.reporting);
    share_failures(engine);
    read_host(engine);
    DL_FOREACH (engine->attempts, attempt)
        sample_unless_idle(engine, attempt, &round);
    if (engine->save)
        engine->save(engine->context, round.counts);
    if (round.reports.count > 0)
        outputs_submit(engine->outputs, &round.reports);

    DL_FOREACH_SAFE (round.any_final ? engine->attempts : NULL, attempt, next)
        if (attempt->tree->snapshot.final)
            remove_attempt(engine, attempt);
    tracker_release(&engine->tracker);
    schedule(engine, now_ns);
}
