#include "agent/track/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "agent/track/launch_page.h"
#include "agent/track/reaper.h"
#include "core/base/clock.h"
#include "core/base/log.h"

#define HOLD_MAX_NS (10 * NS_PER_S)

/* The sampler has this long for its last sample, and then until a little after its promise. */
#define LAST_SAMPLE_MAX_NS (10 * NS_PER_S)
#define GRACE_NS (100 * NS_PER_MS)

struct launcher {
    struct launch launch;
    pid_t sampler; /* 0 once it has gone */
    bool ended;
    int status;      /* the command's, once it has ended */
    int stop_signal; /* a job-control stop that was sent to us, and that we have not obeyed yet */
    bool command_stopped;
};

/* Everything that the command inherits is as we found it. */
static _Noreturn void become_command(const struct launch_plan *plan, struct launch_page *page,
                                     const sigset_t *mask, const struct sigaction *child_action) {
    struct timespec until = clock_timespec(clock_monotonic_ns() + HOLD_MAX_NS);
    while (plan->hold && sem_clockwait(&page->gate, CLOCK_MONOTONIC, &until) < 0 && errno == EINTR)
        continue;
    sigaction(SIGCHLD, child_action, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(plan->argv[0], plan->argv);
    page->exec_failed = true;
    log_error("cannot run %s: %m", plan->argv[0]);
    _exit(errno == ENOENT ? 127 : 126);
}

/* A pipe must see its end when the command closes it, and a closed stderr must not become our file. */
static void leave_standard_streams(void) {
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fd != STDERR_FILENO || fcntl(fd, F_GETFD) < 0)
            dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
}

static void start_sampler(struct launcher *launcher, const struct launch_plan *plan) {
    launcher->sampler = fork();
    if (launcher->sampler == 0) {
        /* It dies with the launcher, and its helpers' orphans must not pass for the worker's. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        if (getppid() == launcher->launch.reaper)
            plan->sample(&launcher->launch, plan->context);
        _exit(EXIT_SUCCESS);
    }
    if (launcher->sampler < 0) {
        log_warning("cannot start the sampler: %m; the command runs unmeasured");
        launcher->sampler = 0;
        launch_release(&launcher->launch);
    }
}

/* stderr is the command's too, and may be a full pipe. This process must never wait for it. */
static bool may_warn(void) {
    return poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0;
}

static void reap(struct launcher *launcher, pid_t pid) {
    struct launch *launch = &launcher->launch;
    int status = 0;
    if (pid == launcher->sampler) {
        waitpid(pid, &status, 0);
        launcher->sampler = 0;
        launch_release(launch);
        if (WIFSIGNALED(status) && may_warn())
            log_warning("the sampler died of SIG%s; the command goes on unmeasured",
                        sigabbrev_np(WTERMSIG(status)));
        return;
    }
    FOREACH (foreign, launch->foreign.items, launch->foreign.count) {
        if (*foreign == pid) {
            waitpid(pid, NULL, __WALL);
            *foreign = launch->foreign.items[--launch->foreign.count];
            return;
        }
    }

    launch_page_turn(launch->page);
    status = reaper_collect(pid, &launch->page->status.reaped);
    launch_page_turn(launch->page);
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

/* Returns the signal, or -1 at the deadline. */
static int next_signal(int64_t deadline_ns, siginfo_t *ret) {
    sigset_t all;
    sigfillset(&all);
    for (;;) {
        struct timespec left = clock_until(deadline_ns);
        int number = sigtimedwait(&all, ret, deadline_ns == INT64_MAX ? NULL : &left);
        if (number > 0 || errno != EINTR)
            return number;
    }
}

static void obey(int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

static bool is_stop(int number) {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* A terminal signals its whole foreground group, except that a hang-up goes to the session's leader alone. */
static bool has_reached(pid_t command, const siginfo_t *info) {
    int number = info->si_signo;
    if (info->si_code != SI_KERNEL)
        return info->si_code <= 0 && (info->si_pid == command || info->si_pid == getpid());
    bool to_group = number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_stop(number) ||
                    ((number == SIGHUP || number == SIGCONT) && getsid(0) != getpid());
    return to_group && getpgid(command) == getpgrp();
}

/* The shell waits for us, so we stop when job control has stopped the command. A stop aimed at the command
 * alone is not copied: whoever continues it would not know to continue us. */
static void follow_stop(struct launcher *launcher) {
    siginfo_t change = {0};
    if (waitid(P_PID, (id_t)launcher->launch.command, &change, WSTOPPED | WCONTINUED | WNOHANG) == 0 &&
        change.si_pid)
        launcher->command_stopped = change.si_code == CLD_STOPPED;
    if (launcher->command_stopped && launcher->stop_signal)
        obey(TAKE_VALUE(launcher->stop_signal, 0));
}

static void attend_command(struct launcher *launcher) {
    while (!launcher->ended) {
        siginfo_t info;
        int number = next_signal(INT64_MAX, &info);
        if (number == SIGCHLD)
            reap_ended(launcher);
        else if (number > 0 && !has_reached(launcher->launch.command, &info))
            kill(launcher->launch.command, number);
        if (is_stop(number) || number == SIGCONT)
            launcher->stop_signal = number == SIGCONT ? 0 : number;
        if (!launcher->ended)
            follow_stop(launcher);
    }
}

static bool has_descendants(const struct launcher *launcher) {
    CLEANUP(pid_list_done) struct pid_list children = {0};
    reaper_list_children(&children);
    /* By number, since a /proc of another namespace would list them under other PIDs. */
    return children.count > launcher->launch.foreign.count + (launcher->sampler != 0);
}

/* Returns whether none is left. */
static bool linger(struct launcher *launcher, int64_t deadline_ns) {
    while (has_descendants(launcher)) {
        siginfo_t info;
        int number = next_signal(deadline_ns, &info);
        bool harmless = number == SIGCHLD || number == SIGWINCH || number == SIGCONT || number == SIGURG;
        reap_ended(launcher);
        if (!harmless || !launcher->sampler || clock_monotonic_ns() >= deadline_ns)
            return !has_descendants(launcher);
    }
    return true;
}

static void dismiss_sampler(struct launcher *launcher, bool none_left) {
    struct launch_page *page = launcher->launch.page;
    launch_page_turn(page);
    page->status.over = true;
    page->status.reaped.none_left = none_left;
    page->status.exit = WIFSIGNALED(launcher->status)
                            ? (struct report_exit){EXIT_SIGNAL, WTERMSIG(launcher->status)}
                            : (struct report_exit){EXIT_CODE, WEXITSTATUS(launcher->status)};
    launch_page_turn(page);
    sem_post(&page->over);

    int64_t deadline_ns = clock_monotonic_ns() + LAST_SAMPLE_MAX_NS;
    for (bool promised = false; launcher->sampler; reap_ended(launcher)) {
        int64_t now_ns = clock_monotonic_ns();
        if (!promised && (promised = page->exit_promised_ns != 0))
            deadline_ns = saturating_add(page->exit_promised_ns, GRACE_NS);
        if (now_ns >= deadline_ns) {
            kill(launcher->sampler, SIGKILL);
            if (may_warn())
                log_warning("gave up waiting for the last report to be written");
            return;
        }
        siginfo_t info;
        next_signal(MIN(deadline_ns, now_ns + GRACE_NS), &info);
    }
}

static _Noreturn void end_as(int status) {
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0);
        obey(WTERMSIG(status));
    }
    /* PID 1 cannot die of its own signal. */
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

int launcher_run(const struct launch_plan *plan, struct error *error) {
    struct launch_page *page =
        mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || sem_init(&page->gate, 1, 0) < 0 || sem_init(&page->over, 1, 0) < 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_set(error, -errno, "cannot prepare to run %s: %m", plan->argv[0]);
    /* `watch` knows a tree that is counted already by this name above it. */
    prctl(PR_SET_NAME, AGENT_PROCESS_NAME);
    struct launcher launcher = {.launch = {.reaper = getpid(), .page = page}};
    reaper_list_children(&launcher.launch.foreign);

    sigset_t all, mask;
    struct sigaction child_action;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child_action);

    launcher.launch.forked_ns = clock_monotonic_ns();
    launcher.launch.command = fork();
    if (launcher.launch.command == 0)
        become_command(plan, page, &mask, &child_action);
    if (launcher.launch.command < 0)
        return error_set(error, -errno, "cannot fork to run %s: %m", plan->argv[0]);

    leave_standard_streams();
    start_sampler(&launcher, plan);
    attend_command(&launcher);
    dismiss_sampler(&launcher, linger(&launcher, saturating_add(clock_monotonic_ns(), plan->linger_ns)));
    end_as(launcher.status);
}
