#include <stdarg.h>
#include <stdio.h>

#include "agent/cli/check_rules.h"
#include "agent/cli/commands.h"
#include "agent/engine/options.h"
#include "agent/state/state_dir.h"
#include "agent/tree/tracker.h"
#include "collectors/fs/preload.h"
#include "collectors/gpu/capacity.h"
#include "collectors/runtime/hsperf_locate.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "kernel/bpf/fs_tracer.h"
#include "kernel/cgroup/cgroup.h"
#include "kernel/perf/perf_failure.h"
#include "kernel/perf/perf_stream.h"
#include "kernel/procfs/host.h"

static struct config_command syntax = {
    .usage = "proctally check [--config FILE] [--pid N] [OPTIONS]",
    .summary = "Check a config, and say what can be measured here and why not",
    .examples = "proctally check --config /etc/proctally/agent.yaml\n"
                "proctally check --pid 4211\n",
    .environment_prefix = "PROCTALLY_",
};

__attribute__((constructor)) static void complete_syntax(void) {
    syntax.fields = agent_fields(AGENT_WATCH);
}

PRINTF_LIKE(2, 3) static void say(const char *subject, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    printf("  %-16s%s\n", subject, text_make_printable(text));
}

static void describe_gpus(void) {
    CLEANUP(series_map_done) struct series_map gpus = {0};
    struct error error;
    int r = gpu_capacity(&gpus, &error);
    if (r < 0)
        say("GPUs", "%s%s", r == -ENOENT || r == -ENODEV ? "none: " : "", error.text);
    FOREACH (gpu, gpus.items, gpus.count)
        say(gpu == gpus.items ? "GPUs" : "", "%s is %s", gpu->key,
            units_bytes(value_to_double(gpu->value)).text);
}

/* Presets add entries that the config does not have. */
static size_t count_own_entries(const struct agent_options *options) {
    size_t count = 0;
    FOREACH (entry, (const struct worker_entry *)options->workers.items, options->workers.count)
        count += entry->settings.preset == PRESET_NONE;
    return count;
}

static void describe_setup(const struct agent_options *options) {
    struct error error;
    CLEANUP_FREE char *state_dir = NULL;
    struct capacity capacity;
    puts("Setup");
    size_t entries = count_own_entries(options);
    if (options->config && entries > 0)
        say("config", "%s is valid, with %zu under workers:", options->config, entries);
    else if (options->config)
        say("config", "%s is valid", options->config);
    else
        say("config", "no file; the defaults apply");
    say("state", "%s",
        state_dir_find(options->output.state_dir, &state_dir, &error) < 0 ? error.text : state_dir);
    if (cgroup_own_capacity(&capacity, &error) < 0)
        say("host", "%s", error.text);
    else
        say("host", "%g cores, %s", (double)capacity.millicores / 1000,
            units_bytes((double)capacity.memory_bytes).text);
    describe_gpus();

    puts("\nCollectors");
    for (size_t i = 0; collector_registry[i]; i++)
        say(collector_registry[i]->name, "%s%s",
            options->collectors[i] ? "" : "switched off: ", collector_registry[i]->help);
}

/* Its programs read kernel memory, which a kernel can forbid while it accepts the tracer's own. */
static int try_fs_tracer(struct tracer *tracer, struct error *error) {
    uint32_t slot = tracer ? tracer_add_slot(tracer) : 0;
    int r =
        slot ? fs_tracer_start(tracer, slot, error) : error_set(error, -ENOTSUP, "needs the kernel tracer");
    if (r >= 0) {
        fs_tracer_stop(slot);
        fs_tracer_unload_if_idle();
    }
    return r;
}

static void describe_fs_sources(struct tracer *tracer) {
    static struct preload preload;
    struct error kernel, library;
    bool traces = try_fs_tracer(tracer, &kernel) >= 0;
    bool preloads = preload_open(&preload, &(struct text_map){0}, &library) >= 0;
    if (traces)
        say("--trace-fs", "available");
    else if (preloads)
        say("--trace-fs", "available under run, by the preloaded library; under watch: %s", kernel.text);
    else
        say("--trace-fs", "%s", kernel.text);
    say("--fs-source", "libc: %s", preloads ? "available under run" : library.text);
}

/* Up to 2, the kernel lets anyone count their own processes, so something else has refused. */
static const char *perf_remedy(int code) {
    if (code == -ENOMEM || code == -EMFILE || code == -ENFILE)
        return perf_failure_of(code).remedy;
    CLEANUP(buffer_done) struct buffer paranoid = {0};
    if (file_read("/proc/sys/kernel/perf_event_paranoid", PROC_LINE_MAX, &paranoid) < 0)
        return "it needs a kernel with CONFIG_PERF_EVENTS";
    if (strtol(paranoid.data, NULL, 10) > 2)
        return "set kernel.perf_event_paranoid to 2 or less";
    return "kernel.perf_event_paranoid allows it, so look at the container's seccomp profile";
}

static void describe_programs(const struct tracer *tracer) {
    struct perf_stream *stream = NULL;
    int perf = perf_stream_open(getpid(), &stream);
    perf_stream_close(stream);
    const char *sampled =
        perf < 0 ? "those that a sample finds; the rest are in a row named after their parent"
                 : "those that a sample finds, and by perf the short-lived ones once they matter";
    puts("\nNames of programs and steps");
    say("run", "%s", sampled);
    say("run --exact", "%s", tracer ? "all, by the kernel tracer" : perf < 0 ? sampled : "all, by perf");
    say("watch", "%s", tracer ? "all, by the kernel tracer" : sampled);
    if (perf < 0) {
        say("perf", "%s; %s", strerror(-perf), perf_remedy(perf));
        say("", "without perf, a shorter --interval finds more programs");
    }
}

static void describe_sources(const struct agent_options *options) {
    struct tracker tracker;
    tracker_init(&tracker, 0);
    tracker_load_tracer(&tracker, agent_options_refuse_tracer(options));
    CLEANUP(perf_counters_done) struct perf_counters perf_counters = {0};
    int perf = perf_counters_add(&perf_counters, getpid());
    CLEANUP(cgroup_done) struct cgroup own = {0};
    int64_t unused;
    bool cgroups = cgroup_of_process(getpid(), &own) == 0 && cgroup_read(&own, CGROUP_CPU_NS, &unused) == 0;

    puts("\nSources of CPU and I/O totals");
    say("run", "subreaper: exact, unless a parent ignores SIGCHLD");
    if (tracker.tracer)
        say("run --exact", "kernel tracer: exact");
    else if (perf == 0)
        say("run --exact", "subreaper and perf: misses the last moments of each child that nobody waits for");
    else
        say("run --exact", "subreaper alone, as %s; %s", perf_failure_of(perf).cause, perf_remedy(perf));
    say("watch", "%s",
        tracker.tracer ? "kernel tracer: exact" : "samples: a lower bound, marked approximate");
    say("watch --cgroup", "%s",
        !cgroups                         ? "no cgroup hierarchy with CPU accounting is mounted"
        : own.folders[CGROUP_CPUACCT].v1 ? "cgroup v1: exact CPU; I/O as for watch"
                                         : "cgroup v2: exact CPU; I/O as for watch");
    describe_fs_sources(tracker.tracer);
    if (!tracker.tracer)
        say("kernel tracer", "%s", tracker.tracer_unavailable);
    describe_programs(tracker.tracer);
    tracker_done(&tracker);
}

static void describe_file(pid_t pid, const char *subject, const char *name) {
    char text[PROC_LINE_MAX];
    int r = proc_read(pid, name, NULL, text, sizeof(text));
    if (r >= 0)
        say(subject, "readable");
    else
        say(subject, "/proc/%d/%s: %s; run as the process's user, or as root", pid, name, strerror(-r));
}

static void describe_waits(pid_t pid) {
    char text[PROC_LINE_MAX];
    int r = proc_read(pid, "syscall", NULL, text, sizeof(text));
    if (r >= 0)
        say("waits", "readable");
    else
        say("waits",
            "/proc/%d/syscall: %s, so some waits count as other; start it with `run`, or run as root", pid,
            strerror(-r));
}

static int describe_process(pid_t pid) {
    struct proc_stat stat;
    if (proc_read_stat(pid, NULL, &stat) < 0) {
        log_error("no process has the id %d in this PID namespace", pid);
        return EXIT_FAILURE;
    }
    printf("\nProcess %d (%s)\n", pid, text_make_printable(stat.name));
    describe_file(pid, "cpu, memory", "statm");
    describe_file(pid, "io", "io");
    describe_waits(pid);
    describe_file(pid, "environment", "environ");
    say("children", stat.ignores_children
                        ? "it ignores SIGCHLD, so only the kernel tracer or a cgroup counts them whole"
                        : "it does not ignore SIGCHLD");

    struct error error;
    CLEANUP_CLOSE int counters = jvm_open_counters(pid, &error);
    say("jvm", "%s",
        counters >= 0                                ? "its counter file is readable"
        : counters == -ENOEXEC || counters == -ESRCH ? "not a JVM"
                                                     : error.text);
    CLEANUP(cgroup_done) struct cgroup cgroup = {0};
    cgroup_of_process(pid, &cgroup);
    say("cgroup", "%s", cgroup.folders[CGROUP_MEMORY].path ?: "none is mounted");
    return EXIT_SUCCESS;
}

static int check_main(int argc, char **argv) {
    CLEANUP(agent_options_done) struct agent_options options = {0};
    struct error error;
    int r = agent_options_load(&syntax, argc, argv, &options, NULL, &error);
    if (r == CONFIG_HELP_SHOWN)
        return EXIT_SUCCESS;
    if (r < 0 || host_check_proc(&error) < 0) {
        log_error("%s", error.text);
        return r < 0 ? EXIT_USAGE : EXIT_FAILURE;
    }
    describe_setup(&options);
    describe_sources(&options);
    check_rules(&options);
    return options.selector.pid ? describe_process((pid_t)options.selector.pid) : EXIT_SUCCESS;
}

const struct command command_check = {"check", &syntax, check_main};
