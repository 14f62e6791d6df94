#include "agent/cli/commands.h"
#include "agent/engine/attempt_request.h"
#include "agent/engine/engine.h"
#include "agent/engine/identity.h"
#include "agent/engine/name_lock.h"
#include "agent/engine/step_names.h"
#include "agent/run/launcher.h"
#include "agent/scheduler/slurm.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/config/texts.h"
#include "core/format/text/exit_summary.h"
#include "kernel/procfs/host.h"

#define FREEING_POLL_NS (4 * NS_PER_MS)

/* Under a pids.max as low as this, a command could use it up before the sampler has started its threads. */
#define FEW_TASKS 256

static struct config_command syntax = {
    .usage = "proctally run [OPTIONS] -- COMMAND...",
    .summary = "Run a command and count its whole process tree",
    .examples = "proctally run -- make -j8\n"
                "proctally run --job etl --worker w3 --sink http://127.0.0.1:9788 -- python3 etl.py\n"
                "proctally run --probe jvm --trace-fs -- spark-submit job.py\n",
    .environment_prefix = "PROCTALLY_",
    .options_first = true,
};

__attribute__((constructor)) static void complete_syntax(void) {
    syntax.fields = agent_fields(AGENT_RUN);
}

struct run {
    struct agent_options options;
    struct report *report;
    struct inherited_needs needs;
    struct cgroup cgroup; /* the one that the command starts in, with its figures from before that */
    struct identity identity;
    bool exact;
    bool held; /* the command waits for the first sample */
};

static void run_done(struct run *run) {
    agent_options_done(&run->options);
    report_unref(run->report);
    identity_done(&run->identity);
    inherited_needs_done(&run->needs);
    cgroup_done(&run->cgroup);
}

/* The config file has been read by now. The sampler opens every other path, and runs the plug-ins. */
static void note_need(const struct config_field *field, const char *value, void *context) {
    struct inherited_needs *needs = context;
    bool is_path = text_equal(field->placeholder, "FILE") || text_equal(field->placeholder, "DIR");
    if (is_path && !(field->flags & CONFIG_IS_FILE))
        inherited_needs_add_path(needs, value);
    needs->directory |= text_equal(field->placeholder, "COMMAND");
}

static struct attempt *begin(struct engine *engine, struct launch *launch, struct run *run) {
    const struct agent_options *options = &run->options;
    struct error error;
    bool blind = host_check_proc(&error) < 0;
    if (blind)
        log_warning("%s; only what the command's end shows is counted", error.text);
    const char *refusal = blind        ? error.text
                          : run->exact ? agent_options_refuse_tracer(options)
                                       : "the kernel tracer is not in use; add --exact";
    engine_init(engine, options, launch->command - 1, refusal);
    engine->tracker.blind = blind;
    if (launch->witness)
        APPEND(&engine->tracker.excluded, launch->witness);
    FOREACH (pid, launch->foreign.items, launch->foreign.count)
        APPEND(&engine->tracker.excluded, *pid);

    struct tree *tree = tracker_add_tree(&engine->tracker, agent_options_needs(options), 0);
    tree->subreaper = NEW(struct subreaper);
    *tree->subreaper = (struct subreaper){launch->reaper, launch->witness};
    cgroup_copy(&tree->cgroup, &run->cgroup);
    struct member *root = tracker_adopt(&engine->tracker, tree, launch->command, 0, false);
    if (root && run->exact && !tree->tracer) {
        tree->perf_from_start = true;
        tree_add_perf_counter(tree, root);
    }

    if (!run->identity.named)
        step_names_settle(options->output.state_dir, run->report);
    int64_t name_lock = name_lock_take(run->report, !run->identity.named);
    struct attempt *attempt = attempt_new(options, NULL, run->report, tree);
    attempt->name_lock = name_lock;
    attempt->root = launch->command;
    attempt_take_request(attempt, options, &run->identity);
    if (!run->held)
        attempt->began_ns = launch->forked_ns; /* the command has not waited for the sampler */
    engine_add(engine, attempt);
    return attempt;
}

/* The totals may lack children that nobody waited for, and the time before the sampler was ready. */
static void mark_late_start(struct attempt *attempt, const struct launch *launch) {
    static const char *const totals[] = {"cpu_ns",       "io_read_bytes",   "io_write_bytes",  "io_read_ops",
                                         "io_write_ops", "disk_read_bytes", "disk_write_bytes"};
    struct emitter *out = &attempt->tally.emitter;
    FOREACH (total, totals, ELEMENTSOF(totals))
        out->approximate(out, *total,
                         "the command started before the kernel tracer was ready, so this is a lower bound");
    attempt->began_ns = MIN(attempt->began_ns, launch->forked_ns + LAUNCH_HOLD_MAX_NS);
}

static void wait_for_next_sample(struct launch *launch, struct engine *engine) {
    int64_t until_ns;
    do
        until_ns = engine_glance(engine);
    while (launch_wait(launch, until_ns) && until_ns < engine->next_sample_ns);
}

static void sample(struct launch *launch, void *context) {
    struct run *run = context;
    struct engine engine;
    struct launch_status status = {0};
    struct attempt *attempt = begin(&engine, launch, run);
    if (run->held) {
        engine_sample(&engine);
        if (!launch_release(launch) && run->exact)
            mark_late_start(attempt, launch);
        launch_wait(launch, engine.next_sample_ns);
    }

    for (launch_read(launch, &status); !status.over; launch_read(launch, &status)) {
        attempt->tree->subreaper->reaped = status.reaped;
        engine_sample(&engine);
        wait_for_next_sample(launch, &engine);
    }
    attempt->tree->subreaper->reaped = status.reaped;
    while (attempt->tree->tracer && status.reaped.none_left &&
           (engine_sample(&engine), !tree_has_ended(attempt->tree)))
        launch_wait(launch, clock_monotonic_ns() + FREEING_POLL_NS);

    attempt->report->state = REPORT_EXITED;
    attempt->report->exit = status.exit;
    engine_leave(&engine, attempt);
    engine_sample(&engine);

    int64_t deadline_ns = saturating_add(clock_monotonic_ns(), run->options.output.flush_timeout_ns);
    launch_promise_exit(launch, saturating_add(deadline_ns, OUTPUTS_LOCAL_WAIT_NS));
    if (!run->options.quiet && !status.exec_failed) {
        CLEANUP(buffer_done) struct buffer summary = {0};
        CLEANUP(report_unrefp) struct report *last = report_unpack(engine.last_report);
        exit_summary_write(last, run->options.output.state_dir, &summary);
        log_write(summary.data, summary.length);
    }
    engine_done(&engine, deadline_ns);
}

/* Returns only if it fails. */
static void start(struct run *run, char *const *argv, struct error *error) {
    if (cgroup_of_process(getpid(), &run->cgroup) == 0)
        cgroup_rebase_events(&run->cgroup);
    int64_t tasks = cgroup_limit(&run->cgroup, CGROUP_PIDS);
    run->held = run->exact || (tasks > 0 && tasks <= FEW_TASKS);
    struct launch_plan plan = {
        .argv = argv,
        .hold = run->held,
        .hold_is_for_tracer = run->exact,
        .memory_limit_bytes = cgroup_limit(&run->cgroup, CGROUP_MEMORY),
        .linger_ns = run->options.linger_ns,
        .needs = &run->needs,
        .sample = sample,
        .context = run,
    };
    launcher_run(&plan, error);
}

static int run_main(int argc, char **argv) {
    CLEANUP(run_done) struct run run = {0};
    CLEANUP(text_list_done) struct text_list command = {0};
    struct error error;
    int r = agent_options_load(&syntax, argc, argv, &run.options, &command, &error);
    if (r == CONFIG_HELP_SHOWN)
        return EXIT_SUCCESS;
    if (r == 0 && command.count == 0)
        r = error_set(&error, -EINVAL, "no command was given; write `proctally run -- COMMAND...`");
    if (r == 0 && text_equal(run.options.output.dump, "/dev/stdout"))
        r = error_set(&error, -EINVAL, "--dump: stdout belongs to the command; give a file, or /dev/stderr");
    if (r == 0) {
        APPEND(&command, NULL);
        run.exact = run.options.exact || agent_options_want_tracer(&run.options);
        run.report = identity_new(
            &(struct identity_sources){&run.options.settings, .command = command.items[0]}, &run.identity);
        if (slurm_hands_over(command.items))
            log_warning("Slurm starts the tasks elsewhere, so only srun itself is counted; "
                        "write `srun proctally run -- COMMAND`");
        attempt_prepare(&run.options, run.report, command.items);
        config_visit_texts(syntax.fields, &run.options, note_need, &run.needs);
        start(&run, command.items, &error);
    }
    log_error("%s", error.text);
    return EXIT_AGENT_FAILED;
}

const struct command command_run = {"run", &syntax, run_main};
