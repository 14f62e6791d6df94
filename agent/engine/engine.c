#include "agent/engine/engine.h"

#include <sys/resource.h>
#include <utlist.h>

#include "agent/track/host.h"
#include "agent/track/scanner.h"
#include "core/base/clock.h"
#include "core/model/key.h"

/* Samples come quickly at first, each step half as long again as the last, to catch a short-lived JVM and a
 * parent that ignores SIGCHLD. */
#define FIRST_STEP_NS (10 * NS_PER_MS)

/* The sample that follows this time is the last of a rotation. */
static void plan_listing(struct engine *engine, int64_t now_ns) {
    engine->next_listing_ns = now_ns + engine->interval_ns * SCANNER_ROTATION - engine->interval_ns / 2;
}

static void configure(struct engine *engine, const struct agent_options *options) {
    engine->interval_ns = options->interval_ns;
    engine->report_interval_ns = MAX(options->report_interval_ns, options->interval_ns);
    engine->outputs = outputs_open(&options->output);
    engine->step_ns = FIRST_STEP_NS;
    engine->next_sample_ns = engine->next_report_ns = clock_monotonic_ns();
    plan_listing(engine, engine->next_sample_ns);
}

void engine_init(struct engine *engine, const struct agent_options *options, pid_t after,
                 const char *tracer_refusal) {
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
    engine->cost.pushing = engine->counted.pushing;
}

void engine_reconfigure(struct engine *engine, const struct agent_options *options, int64_t deadline_ns) {
    count_outputs(engine);
    engine->counted = (struct output_counts){0};
    outputs_close(engine->outputs, deadline_ns);
    configure(engine, options);
}

static void remove_attempt(struct engine *engine, struct attempt *attempt) {
    attempt->tree->finished = true;
    DL_DELETE(engine->attempts, attempt);
    attempt_free(attempt);
}

void engine_done(struct engine *engine, int64_t deadline_ns) {
    outputs_close(engine->outputs, deadline_ns);
    while (engine->attempts)
        remove_attempt(engine, engine->attempts);
    tracker_done(&engine->tracker);
    report_unref(engine->last_report);
    series_map_done(&engine->failures);
    text_list_done(&engine->unmatched_rules);
}

void engine_add(struct engine *engine, struct attempt *attempt) {
    attempt->cpu_share_ns = engine->cost.cpu_share_ns;
    DL_APPEND(engine->attempts, attempt);
}

static void update_cost(struct engine *engine) {
    struct attempt *attempt;
    int64_t attempts, cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    struct rusage own;
    getrusage(RUSAGE_SELF, &own);
    DL_COUNT(engine->attempts, attempt, attempts);
    engine->cost.cpu_share_ns += attempts > 0 ? (cpu_ns - engine->cpu_ns) / attempts : 0;
    engine->cost.rss_peak_bytes = own.ru_maxrss * INT64_C(1024);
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
    CLEANUP(text_map_done) struct text_map runs = {0};
    for (struct attempt *attempt = engine->attempts; attempt && engine->failures.count > 0;
         attempt = attempt->next)
        if (is_first_of_run(&runs, attempt->report))
            series_map_merge(&attempt->report->measures.counters, &engine->failures, series_map_add);
    series_map_done(&engine->failures);
}

static void show_unmatched_rules(const struct engine *engine, const struct report_list *reports) {
    CLEANUP(text_map_done) struct text_map runs = {0};
    FOREACH (report, reports->items, engine->unmatched_rules.count > 0 ? reports->count : 0) {
        if ((*report)->state != REPORT_RUNNING || (*report)->seq == 1 || !is_first_of_run(&runs, *report))
            continue;
        FOREACH (rule, engine->unmatched_rules.items, engine->unmatched_rules.count) {
            CLEANUP_FREE char *key = key_build("agent_unmatched_rules", "rule", *rule, NULL);
            series_map_add(&(*report)->measures.gauges, key, value_integer(1));
        }
    }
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

static void sample_attempt(struct engine *engine, struct attempt *attempt, struct report_list *reports) {
    struct snapshot *snapshot = &attempt->tree->snapshot;
    bool ended = !attempt->tree->reaper && tree_has_ended(attempt->tree);
    attempt->ended_ns = ended ? attempt->ended_ns ?: snapshot->now_ns : 0;
    if (ended && !attempt->leaving && attempt_is_finishing(attempt)) {
        /* Collectors still have to forget its last processes. */
        if (attempt->ended_ns == snapshot->now_ns)
            attempt_sample(attempt, &engine->tracker);
        return;
    }
    if (ended)
        attempt->report->state = REPORT_EXITED;
    else if (attempt->leaving && attempt->report->state == REPORT_RUNNING)
        attempt->report->state = REPORT_DETACHED;
    snapshot->final = ended || attempt->leaving;
    snapshot->reporting |= snapshot->final || attempt->reports == 0;

    attempt_sample(attempt, &engine->tracker);
    attempt->report->report_interval_ms = engine->report_interval_ns / NS_PER_MS;
    if (snapshot->reporting)
        APPEND(reports, attempt_report(attempt, &engine->cost));
    if (snapshot->final) {
        report_unref(engine->last_report);
        engine->last_report = report_ref(reports->items[reports->count - 1]);
    }
}

void engine_sample(struct engine *engine) {
    struct attempt *attempt, *next;
    int64_t now_ns = clock_monotonic_ns();
    /* A report goes with the sample nearest to its time. */
    bool reporting = now_ns + MIN(engine->step_ns, engine->interval_ns) / 2 >= engine->next_report_ns;
    if (reporting)
        engine->next_report_ns =
            MAX(engine->next_report_ns + engine->report_interval_ns, now_ns + engine->report_interval_ns / 2);
    DL_FOREACH (engine->attempts, attempt)
        reporting |= attempt->leaving;

    bool listing = now_ns >= engine->next_listing_ns;
    if (listing)
        plan_listing(engine, now_ns);

    CLEANUP(pid_list_done) struct pid_list strangers = {0};
    tracker_refresh(&engine->tracker, reporting);
    tracker_discover(&engine->tracker, now_ns, listing, &strangers);
    if (engine->select)
        engine->select(engine->context, &strangers);
    tracker_find_hidden(&engine->tracker, listing);
    tracker_finish(&engine->tracker, clock_monotonic_ns(), reporting);

    CLEANUP(report_list_done) struct report_list reports = {0};
    update_cost(engine);
    share_failures(engine);
    DL_FOREACH (engine->attempts, attempt)
        sample_attempt(engine, attempt, &reports);
    show_unmatched_rules(engine, &reports);
    if (reports.count > 0 && engine->save)
        engine->save(engine->context);
    if (reports.count > 0)
        outputs_submit(engine->outputs, &reports);

    DL_FOREACH_SAFE (engine->attempts, attempt, next)
        if (attempt->tree->snapshot.final)
            remove_attempt(engine, attempt);
    tracker_release(&engine->tracker);
    schedule(engine, now_ns);
}
