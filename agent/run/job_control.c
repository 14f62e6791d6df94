#include "agent/run/job_control.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "agent/run/reaper.h"
#include "agent/run/signals.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"

#define TERMINAL_CHECK_NS (200 * NS_PER_MS)

static bool leads_group(void) {
    return getpgrp() == getpid();
}

/* Whether the command leads a group that would have been the job's, but for `run`. */
static bool has_moved_job(const struct job *job) {
    return leads_group() && getpgid(job->command) == job->command;
}

static int open_terminal(void) {
    return open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* If the group `from` has our terminal, gives it to the group `to`. */
static bool pass_terminal(pid_t from, pid_t to) {
    CLEANUP_CLOSE int fd = open_terminal();
    return fd >= 0 && tcgetpgrp(fd) == from && tcsetpgrp(fd, to) == 0;
}

/* For a group that was stopped for using the terminal. False if the job is in the background. */
static bool continue_with_terminal(const struct job *job) {
    return pass_terminal(getpid(), job->command) && kill(-job->command, SIGCONT) == 0;
}

/* A queued signal keeps its value and its sender. The kernel lets us write those for no other kind. */
static void forward(pid_t command, const siginfo_t *info) {
    if (info->si_code < 0 && info->si_code != SI_TKILL)
        syscall(SYS_rt_sigqueueinfo, command, info->si_signo, info);
    else
        kill(command, info->si_signo);
}

void job_signal(struct job *job, const siginfo_t *info, bool to_group) {
    assert(job && info);
    int number = info->si_signo;
    if (signal_is_stop(number) || number == SIGCONT)
        job->stop_requested = number != SIGCONT;

    /* zsh suspends itself in our group, and leaves it again as soon as it has been continued. */
    bool was_in_group = number == SIGCONT && TAKE_VALUE(job->stopped_in_group, false);
    bool reached = to_group && (was_in_group || getpgid(job->command) == getpgrp());
    if (reached)
        return;

    bool moved = has_moved_job(job);
    if (moved && number == SIGCONT && job->had_terminal)
        pass_terminal(getpid(), job->command);
    if (moved && to_group)
        kill(-job->command, number);
    else if (!to_group || info->si_code != SI_KERNEL) /* the terminal's are for the foreground group alone */
        forward(job->command, info);
}

/* Returns the signal that the command is stopped by, or 0. */
static int stop_signal_of(pid_t command) {
    siginfo_t change = {0};
    int r = waitid(P_PID, (id_t)command, &change, WSTOPPED | WNOHANG | WNOWAIT);
    return r == 0 && change.si_pid ? change.si_status : 0;
}

/* The witness can tell when the command goes on only if /proc shows its state. */
static bool start_watching(struct job *job) {
    struct proc_stat stat;
    return reaper_read_child(job->command, &stat) && stat.state != 'Z' &&
           witness_ask(job->witness, WITNESS_WATCH);
}

static bool is_continue_pending(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}

void job_follow_stop(struct job *job) {
    assert(job);
    int number = stop_signal_of(job->command);
    if (number == 0)
        return;
    job->stopped_in_group = getpgid(job->command) == getpgrp();
    if (has_moved_job(job)) {
        if ((number == SIGTTIN || number == SIGTTOU) && continue_with_terminal(job))
            return;
        job->had_terminal |= pass_terminal(job->command, job->command);
    }

    /* Whoever sent SIGSTOP to the command alone will continue it alone, and only the witness would wake us. A
     * stop would also discard a pending SIGCONT. */
    bool watched = start_watching(job);
    if ((watched || job->stop_requested || number != SIGSTOP) && stop_signal_of(job->command) == number &&
        !is_continue_pending())
        signals_obey(number);
    witness_ask(job->witness, WITNESS_REST);
}

static bool has_stopped_child(pid_t command) {
    CLEANUP_FREE char *path = xasprintf("/proc/%d/task/%d/children", command, command);
    CLEANUP(buffer_done) struct buffer text = {0};
    CLEANUP(pid_list_done) struct pid_list children = {0};
    if (file_read(path, 1 << 20, &text) == 0)
        pid_list_parse(&children, text.data);
    struct proc_stat stat;
    FOREACH (child, children.items, children.count)
        if (getpgid(*child) == command && proc_read_stat(*child, NULL, &stat) == 0 && stat.state == 'T')
            return true;
    return false;
}

int64_t job_check_terminal(struct job *job) {
    assert(job);
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < job->next_check_ns)
        return job->next_check_ns;
    CLEANUP_CLOSE int fd = leads_group() ? open_terminal() : -1;
    job->next_check_ns = fd >= 0 ? now_ns + TERMINAL_CHECK_NS : INT64_MAX;
    if (fd >= 0 && tcgetpgrp(fd) == getpid() && has_moved_job(job) && !job->stop_requested &&
        has_stopped_child(job->command))
        continue_with_terminal(job);
    return job->next_check_ns;
}

void job_take_back_terminal(const struct job *job) {
    assert(job);
    if (leads_group())
        pass_terminal(job->command, getpid());
}
