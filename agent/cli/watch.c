#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "agent/cli/commands.h"
#include "agent/watch/watcher.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "kernel/procfs/host.h"

#define FREEING_POLL_NS (10 * NS_PER_MS)

static struct config_command syntax = {
    .usage = "proctally watch [OPTIONS] [--pid N | --pidfile FILE | --match REGEX | --cgroup PATH | --preset "
             "NAME]",
    .summary = "Count workers that something else starts",
    .examples =
        "proctally watch --pid 4211 --job etl\n"
        "proctally watch --match 'trainer.py --rank (?<rank>\\d+)' --job train --worker 'rank-${rank}'\n"
        "proctally watch --preset slurm --sink http://127.0.0.1:9788\n"
        "proctally watch --config /etc/proctally/agent.yaml\n",
    .environment_prefix = "PROCTALLY_",
};

__attribute__((constructor)) static void complete_syntax(void) {
    syntax.fields = agent_fields(AGENT_WATCH);
}

static int load_options(int argc, char **argv, struct agent_options *ret, struct error *error) {
    int r = agent_options_load(&syntax, argc, argv, ret, NULL, error);
    bool selects = !selector_is_empty(&ret->selector);
    FOREACH (entry, (const struct worker_entry *)ret->workers.items, ret->workers.count)
        selects |= !selector_is_empty(&entry->selector);
    if (r != 0 || selects)
        return r;

    const char *text = getenv("JVM_PID");
    if (text_is_empty(text))
        return error_set(
            error, -EINVAL,
            "nothing to watch; give --pid, --pidfile, --match, --cgroup or --preset, list workers: in the "
            "config, or set JVM_PID");
    char *end;
    ret->selector.pid = strtoll(text, &end, 10);
    if (end[strspn(end, " \t\r\n")] || ret->selector.pid <= 0 || ret->selector.pid > INT32_MAX)
        return error_set(error, -EINVAL, "JVM_PID: \"%s\" is not a process id", text);
    return 0;
}

static void reload(int argc, char **argv, struct agent_options **options, struct engine *engine,
                   struct watcher *watcher) {
    struct agent_options *other = NEW(struct agent_options);
    struct error error;
    if (load_options(argc, argv, other, &error) < 0 || watcher_reconfigure(watcher, other, &error) < 0) {
        log_warning("%s; the old config stays in force", error.text);
    } else {
        engine_reconfigure(engine, other,
                           clock_monotonic_ns() +
                               MIN((*options)->output.flush_timeout_ns, other->interval_ns));
        other = TAKE_VALUE(*options, other);
        log_info("the config has been reloaded");
    }
    agent_options_done(other);
    free(other);
}

/* With --pid, the end should not wait for the next interval. */
static int open_last_process(const struct engine *engine, int64_t *deadline_ns) {
    const struct tree *tree = engine->attempts->tree;
    if (tree->live.count > 0)
        return (int)syscall(SYS_pidfd_open, tree->live.items[0]->pid, 0);
    *deadline_ns = MIN(*deadline_ns, clock_monotonic_ns() + FREEING_POLL_NS);
    return -1;
}

/* Returns a signal, or 0 when it is time to sample. */
static int sleep_until_needed(struct engine *engine, bool following, int signal_fd) {
    int64_t deadline_ns = engine->next_sample_ns;
    CLEANUP_CLOSE int process_fd = following ? open_last_process(engine, &deadline_ns) : -1;
    if (following && process_fd < 0 && errno == ESRCH)
        deadline_ns = MIN(deadline_ns, clock_monotonic_ns() + FREEING_POLL_NS);
    struct pollfd waits[] = {{signal_fd, POLLIN}, {process_fd, POLLIN}};
    int ready = 0;
    for (int64_t glance_ns = 0; ready == 0 && glance_ns < deadline_ns;) {
        glance_ns = engine_glance(engine);
        struct timespec left = clock_until(MIN(glance_ns, deadline_ns));
        ready = ppoll(waits, ELEMENTSOF(waits), &left, NULL);
    }
    struct signalfd_siginfo info;
    if (ready > 0 && waits[0].revents && read(signal_fd, &info, sizeof(info)) > 0)
        return (int)info.ssi_signo;
    return 0;
}

static int take_signals(void) {
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGHUP);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    return signalfd(-1, &handled, SFD_CLOEXEC);
}

static int watch(int argc, char **argv, struct agent_options **options) {
    CLEANUP_CLOSE int signal_fd = take_signals();
    struct engine engine;
    engine_init(&engine, *options, 0, agent_options_refuse_tracer(*options));
    struct watcher *watcher;
    struct error error;
    if (watcher_new(&engine, *options, &watcher, &error) < 0) {
        log_error("%s", error.text);
        engine_done(&engine, 0);
        return EXIT_FAILURE;
    }

    for (engine_sample(&engine); engine.attempts || watcher_expects_more(watcher); engine_sample(&engine)) {
        int number =
            sleep_until_needed(&engine, engine.attempts && !watcher_expects_more(watcher), signal_fd);
        if (number == SIGHUP) {
            reload(argc, argv, options, &engine, watcher);
        } else if (number != 0) {
            watcher_leave(watcher);
            engine_sample(&engine);
            break;
        }
    }

    bool found = engine.last_report || watcher_expects_more(watcher);
    if (!found && !watcher_has_found_any(watcher))
        log_error(
            "no such process is running; give the id of a process, not of a thread, in this PID namespace");
    watcher_free(watcher);
    engine_done(&engine, saturating_add(clock_monotonic_ns(), (*options)->output.flush_timeout_ns));
    return found ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int watch_main(int argc, char **argv) {
    /* The other threads allocate little, and an arena for each would only hold memory. */
    mallopt(M_ARENA_MAX, 1);
    struct agent_options *options = NEW(struct agent_options);
    struct error error;
    int r = load_options(argc, argv, options, &error);
    int status = r < 0 ? EXIT_USAGE : EXIT_SUCCESS;
    if (r == 0 && (r = host_check_proc(&error)) < 0)
        status = EXIT_FAILURE;
    if (r < 0)
        log_error("%s", error.text);
    if (r == 0)
        status = watch(argc, argv, &options);
    agent_options_done(options);
    free(options);
    return status;
}

const struct command command_watch = {"watch", &syntax, watch_main};
