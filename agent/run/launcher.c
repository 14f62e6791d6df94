#include "agent/run/launcher.h"

#include <assert.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "agent/run/job_control.h"
#include "agent/run/oom_order.h"
#include "agent/run/reaper.h"
#include "agent/run/signal_relay.h"
#include "agent/run/signals.h"
#include "collectors/collector.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/units.h"

/* A descendant that ends as soon as this after the command is not worth a message. */
#define LINGER_SILENT_NS (250 * NS_PER_MS)
#define LINGER_NAMES_MAX 3

/* The sampler has this long for its last sample, and then until a little after its promise. */
#define LAST_SAMPLE_MAX_NS (10 * NS_PER_S)
#define GRACE_NS (100 * NS_PER_MS)

struct launcher {
    struct launch launch;
    struct witness witness;
    pid_t sampler; /* 0 once it has gone */
    bool ended;
    int status;       /* the command's, once it has ended */
    bool interrupted; /* Ctrl-C was typed after that */
};

/* What the launcher changes in itself, or a fork clears, and the command must have as it was. */
struct signal_state {
    sigset_t mask;
    struct sigaction child_action;
    int parent_death_signal;
};

/* The time limit matters only if the launcher has been killed. */
static void wait_at(sem_t *gate) {
    struct timespec until = clock_timespec(clock_monotonic_ns() + 2 * LAUNCH_HOLD_MAX_NS);
    while (sem_clockwait(gate, CLOCK_MONOTONIC, &until) < 0 && errno == EINTR)
        continue;
}

static _Noreturn void become_command(const struct launch_plan *plan, struct launch_shared *shared,
                                     const struct signal_state *signals) {
    /* Any other signal for our parent's death reaches the launcher, which forwards it. */
    if (signals->parent_death_signal == SIGKILL)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    wait_at(&shared->prepared);
    sigaction(SIGCHLD, &signals->child_action, NULL);
    sigprocmask(SIG_SETMASK, &signals->mask, NULL);
    if (plan->hold)
        wait_at(&shared->gate);
    collectors_before_exec(plan->argv[0]);
    execvp(plan->argv[0], plan->argv);
    shared->exec_failed = true;
    log_error("cannot run %s: %m", plan->argv[0]);
    _exit(errno == ENOENT ? 127 : 126);
}

static void start_sampler(struct launcher *launcher, const struct launch_plan *plan) {
    launcher->sampler = fork();
    if (launcher->sampler == 0) {
        /* It dies with the launcher, and its helpers' orphans must not pass for the worker's. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        witness_disconnect(&launcher->witness);
        if (inherited_stderr_is_releasable(plan->needs))
            log_release_pipe();
        if (getppid() == launcher->launch.reaper)
            plan->sample(&launcher->launch, plan->context);
        _exit(EXIT_SUCCESS);
    }
    if (launcher->sampler < 0) {
        log_warning("cannot start the sampler: %m; the command runs unmeasured");
        launcher->sampler = 0;
        launch_release(&launcher->launch);
        return;
    }
    /* In a group of its own, it goes on while the job is stopped, and the job's signals do not pile up in its
     * queue. A SIGSTOP that came just before the move would never be undone. */
    setpgid(launcher->sampler, launcher->sampler);
    kill(launcher->sampler, SIGCONT);
}

static void reap(struct launcher *launcher, pid_t pid) {
    struct launch *launch = &launcher->launch;
    int status = 0;
    if (pid == launcher->sampler) {
        waitpid(pid, &status, 0);
        launcher->sampler = 0;
        launch_release(launch);
        if (WIFSIGNALED(status))
            log_warning("the sampler died of SIG%s; the command goes on unmeasured",
                        sigabbrev_np(WTERMSIG(status)));
        return;
    }
    if (pid == launcher->witness.pid) {
        witness_reap(&launcher->witness);
        return;
    }
    FOREACH (foreign, launch->foreign.items, launch->foreign.count) {
        if (*foreign == pid) {
            waitpid(pid, NULL, __WALL);
            *foreign = launch->foreign.items[--launch->foreign.count];
            return;
        }
    }

    launch_shared_mark_change(launch->shared);
    status = reaper_collect(pid, pid == launch->command && !launcher->ended, &launch->shared->status.reaped);
    launch_shared_mark_change(launch->shared);
    if (pid == launch->command && !launcher->ended) {
        launcher->ended = true;
        launcher->status = status;
    }
}

static void reap_ended(struct launcher *launcher) {
    for (siginfo_t child = {0};
         waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && child.si_pid;
         child.si_pid = 0)
        reap(launcher, child.si_pid);
}

/* Returns when to look again. */
static int64_t limit_hold(struct launcher *launcher, const struct launch_plan *plan) {
    struct launch *launch = &launcher->launch;
    int64_t deadline_ns = launch->forked_ns + LAUNCH_HOLD_MAX_NS;
    if (launch->shared->held && clock_monotonic_ns() >= deadline_ns && launch_release(launch) &&
        plan->hold_is_for_tracer)
        log_warning("the kernel tracer is not ready after %s, so the command starts without it; what runs "
                    "before it is ready is not counted exactly",
                    units_duration(LAUNCH_HOLD_MAX_NS).text);
    return launch->shared->held ? deadline_ns : INT64_MAX;
}

static void attend_command(struct launcher *launcher, const struct launch_plan *plan) {
    struct job job = {.command = launcher->launch.command, .witness = &launcher->witness};
    CLEANUP(signal_relay_done) struct signal_relay relay;
    signal_relay_init(&relay, &job);
    struct stderr_watch watch = {.active = inherited_stderr_is_releasable(plan->needs)};

    while (!launcher->ended) {
        int64_t hold_ns = limit_hold(launcher, plan), stderr_ns = stderr_watch_step(&watch, job.command);
        int64_t terminal_ns = job_check_terminal(&job), deadline_ns = MIN(hold_ns, stderr_ns);
        bool settled = signal_relay_step(&relay, MIN(deadline_ns, terminal_ns));
        reap_ended(launcher);
        if (settled && !launcher->ended)
            job_follow_stop(&job);
    }
    witness_end(&launcher->witness);
    job_take_back_terminal(&job);

    /* A Ctrl-C that came before the end was the command's to answer. */
    signals_await_broadcasts();
    signals_discard(SIGINT);
}

static size_t count_descendants(const struct launcher *launcher) {
    CLEANUP(pid_list_done) struct pid_list children = {0};
    reaper_list_children(&children);
    /* By number, since a /proc of another namespace would list them under other PIDs. */
    size_t others = launcher->launch.foreign.count + (launcher->sampler != 0) + (launcher->witness.pid != 0);
    return children.count > others ? children.count - others : 0;
}

static void explain_linger(const struct launcher *launcher, int64_t linger_ns) {
    CLEANUP(pid_list_done) struct pid_list children = {0};
    CLEANUP(buffer_done) struct buffer names = {0};
    reaper_list_children(&children);
    size_t named = 0, count = count_descendants(launcher);
    FOREACH (pid, children.items, children.count) {
        struct proc_stat stat;
        if (named < LINGER_NAMES_MAX && *pid != launcher->sampler && *pid != launcher->witness.pid &&
            !pid_list_contains(&launcher->launch.foreign, *pid) && reaper_read_child(*pid, &stat))
            buffer_printf(&names, "%s%s (pid %d)", named++ ? ", " : "", stat.name, *pid);
    }
    if (named > 0 && count > named)
        buffer_printf(&names, " and %zu more", count - named);
    log_info("waiting up to %s for %s, which the command left running; Ctrl-C or --linger=0 skips this wait",
             units_duration((double)linger_ns).text, named > 0 ? names.data : "processes");
}

static bool is_ctrl_c(const siginfo_t *info) {
    return info->si_signo == SIGINT && info->si_code == SI_KERNEL;
}

/* Waits for the command's descendants. Returns false if a signal cut that short. */
static bool linger_until(struct launcher *launcher, int64_t deadline_ns, siginfo_t *ret_signal) {
    while (count_descendants(launcher) > 0 && launcher->sampler && clock_monotonic_ns() < deadline_ns) {
        int number = signals_next(deadline_ns, ret_signal);
        reap_ended(launcher);
        if (number > 0 && number != SIGCHLD && number != SIGWINCH && number != SIGCONT && number != SIGURG)
            return false;
    }
    return true;
}

static void linger(struct launcher *launcher, int64_t linger_ns) {
    int64_t now_ns = clock_monotonic_ns();
    siginfo_t info;
    if (!linger_until(launcher, now_ns + MIN(linger_ns, LINGER_SILENT_NS), &info)) {
        launcher->interrupted = is_ctrl_c(&info);
    } else if (linger_ns > LINGER_SILENT_NS && launcher->sampler && count_descendants(launcher) > 0) {
        explain_linger(launcher, linger_ns);
        linger_until(launcher, saturating_add(now_ns, linger_ns), &info);
    }
}

static void dismiss_sampler(struct launcher *launcher) {
    struct launch_shared *shared = launcher->launch.shared;
    bool none_left = count_descendants(launcher) == 0;
    launch_shared_mark_change(shared);
    shared->status.over = true;
    shared->status.reaped.none_left = none_left;
    shared->status.exit = report_exit_of(launcher->status);
    launch_shared_mark_change(shared);
    sem_post(&shared->over);

    int64_t deadline_ns = clock_monotonic_ns() + LAST_SAMPLE_MAX_NS;
    for (bool promised = false; launcher->sampler || launcher->witness.pid; reap_ended(launcher)) {
        int64_t now_ns = clock_monotonic_ns();
        if (!promised && (promised = shared->exit_promised_ns != 0))
            deadline_ns = saturating_add(shared->exit_promised_ns, GRACE_NS);
        if (now_ns >= deadline_ns) {
            if (launcher->sampler && kill(launcher->sampler, SIGKILL) == 0)
                log_warning("gave up waiting for the last report to be written");
            return;
        }
        siginfo_t info;
        if (signals_next(MIN(deadline_ns, now_ns + GRACE_NS), &info) > 0)
            launcher->interrupted |= is_ctrl_c(&info);
    }
}

static _Noreturn void end_as_command(const struct launcher *launcher, const struct signal_state *signals) {
    int status = launcher->status;
    if (WIFSIGNALED(status)) {
        /* Our core dump could replace the command's. */
        prctl(PR_SET_DUMPABLE, 0);
        signals_obey(WTERMSIG(status));
        _exit(128 + WTERMSIG(status)); /* PID 1 cannot die of its own signal */
    }
    /* Without `run`, a late Ctrl-C would have hit the shell's next command, and so broken its loop. An
     * ignored or blocked SIGINT stays so. */
    siginfo_t info;
    bool interrupted = launcher->interrupted || (signals_next(0, &info) > 0 && is_ctrl_c(&info));
    if (interrupted && !sigismember(&signals->mask, SIGINT) && signal(SIGINT, SIG_DFL) != SIG_IGN)
        signals_obey(SIGINT);
    _exit(WEXITSTATUS(status));
}

int launcher_run(const struct launch_plan *plan, struct error *error) {
    assert(plan);
    struct launch_shared *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || sem_init(&shared->prepared, 1, 0) < 0 || sem_init(&shared->gate, 1, 0) < 0 ||
        sem_init(&shared->over, 1, 0) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_set(error, -errno, "cannot prepare to run %s: %m", plan->argv[0]);
    shared->held = plan->hold;
    /* `watch` knows a tree that is counted already by this name above it. */
    prctl(PR_SET_NAME, AGENT_PROCESS_NAME);
    struct launcher launcher = {.launch = {.reaper = getpid(), .shared = shared}};
    reaper_list_children(&launcher.launch.foreign);

    sigset_t all;
    struct signal_state signals = {0};
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &signals.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals.child_action);
    prctl(PR_GET_PDEATHSIG, &signals.parent_death_signal);

    launcher.launch.forked_ns = clock_monotonic_ns();
    launcher.launch.command = fork();
    if (launcher.launch.command == 0)
        become_command(plan, shared, &signals);
    if (launcher.launch.command < 0)
        return error_set(error, -errno, "cannot fork to run %s: %m", plan->argv[0]);

    oom_order_put_first(launcher.launch.command, plan->memory_limit_bytes);
    inherited_release(plan->needs);
    witness_start(&launcher.witness, launcher.launch.command);
    launcher.launch.witness = launcher.witness.pid;
    sem_post(&shared->prepared);
    start_sampler(&launcher, plan);
    inherited_release_needed(plan->needs);
    log_never_wait(); /* stderr is the command's too, and may be a full pipe */

    attend_command(&launcher, plan);
    linger(&launcher, plan->linger_ns);
    dismiss_sampler(&launcher);
    end_as_command(&launcher, &signals);
}
