#include "agent/engine/engine.h"

#include <sys/resource.h>
#include <utlist.h>

#include "agent/track/host.h"
#include "core/base/clock.h"

/* Samples come quickly at first, each step half as long again as the last, to catch a short-lived JVM and a
 * parent that ignores SIGCHLD. */
#define FIRST_STEP_NS (10 * NS_PER_MS)

static void configure(struct engine *engine, const struct agent_options *options) {
    engine->interval_ns = options->interval_ns;
    engine->report_interval_ns = MAX(options->report_interval_ns, options->interval_ns);
    engine->outputs = outputs_open(&options->output);
    engine->step_ns = FIRST_STEP_NS;
    engine->next_sample_ns = engine->next_report_ns = clock_monotonic_ns();
}

void engine_init(struct engine *engine, const struct agent_options *options, pid_t after,
                 const char *tracer_refusal) {
    *engine = (struct engine){.configured_ticks = host_now_ticks()};
    tracker_init(&engine->tracker, after);
    tracker_load_tracer(&engine->tracker, tracer_refusal);
    configure(engine, options);
}

static struct output_counts count_outputs(const struct engine *engine) {
    struct output_counts counts = outputs_count(engine->outputs);
    counts.push_failures += engine->earlier_outputs.push_failures;
    counts.dropped_reports += engine->earlier_outputs.dropped_reports;
    return counts;
}

void engine_reconfigure(struct engine *engine, const struct agent_options *options, int64_t deadline_ns) {
    engine->earlier_outputs = count_outputs(engine);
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
}

void engine_add(struct engine *engine, struct attempt *attempt) {
    attempt->cost = engine->cost;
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
    engine->cost.outputs = count_outputs(engine);
    engine->cpu_ns = cpu_ns;
}

static void schedule(struct engine *engine, int64_t began_ns) {
    int64_t step_ns = MIN(engine->step_ns, engine->interval_ns), now_ns = clock_monotonic_ns();
    engine->step_ns = MIN(step_ns + step_ns / 2, engine->interval_ns);
    if (began_ns >= engine->next_sample_ns)
        engine->next_sample_ns += step_ns;
    if (engine->next_sample_ns <= now_ns) {
        if (step_ns == engine->interval_ns)
            engine->cost.overruns += (now_ns - engine->next_sample_ns) / step_ns + 1;
        engine->next_sample_ns = now_ns + step_ns;
    }
}

static void sample_attempt(struct engine *engine, struct attempt *attempt, struct report_list *reports) {
    struct snapshot *snapshot = &attempt->tree->snapshot;
    bool ended = !attempt->tree->reaper && tree_has_ended(attempt->tree);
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

    CLEANUP(pid_list_done) struct pid_list strangers = {0};
    tracker_refresh(&engine->tracker, reporting);
    tracker_discover(&engine->tracker, now_ns, &strangers);
    if (engine->select)
        engine->select(engine->context, &strangers);
    tracker_finish(&engine->tracker, clock_monotonic_ns(), reporting);

    CLEANUP(report_list_done) struct report_list reports = {0};
    update_cost(engine);
    DL_FOREACH (engine->attempts, attempt)
        sample_attempt(engine, attempt, &reports);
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
