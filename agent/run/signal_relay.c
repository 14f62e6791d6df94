#include "agent/run/signal_relay.h"

#include <assert.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>

#include "agent/run/signals.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"

/* How far apart our copy and the witness's may be. A signal to `run` alone is late by this much. */
#define IN_TURN_NS (10 * NS_PER_MS)

/* The kernel queues signals from this number on, and merges lower ones that are pending together. */
#define FIRST_QUEUED_SIGNAL 32

void signal_relay_init(struct signal_relay *ret, struct job *job) {
    sigset_t all;
    sigfillset(&all);
    *ret = (struct signal_relay){job, signalfd(-1, &all, SFD_CLOEXEC)};
}

void signal_relay_done(struct signal_relay *relay) {
    assert(relay);
    closep(&relay->signal_fd);
    free(relay->received.items);
    free(relay->witnessed.items);
}

static void await_event(const struct signal_relay *relay, int64_t deadline_ns) {
    if (relay->signal_fd < 0)
        deadline_ns = MIN(deadline_ns, clock_monotonic_ns() + IN_TURN_NS);
    struct pollfd polls[] = {{relay->signal_fd, POLLIN}, {relay->job->witness->socket_fd, POLLIN}};
    struct timespec left = clock_until(deadline_ns);
    ppoll(polls, ELEMENTSOF(polls), deadline_ns == INT64_MAX ? NULL : &left, NULL);
}

/* A terminal signals its whole foreground group, except that a hang-up goes to the session's leader alone. */
static bool is_from_terminal_to_group(const siginfo_t *info) {
    int number = info->si_signo;
    return info->si_code == SI_KERNEL &&
           (number == SIGINT || number == SIGQUIT || number == SIGWINCH || signal_is_stop(number) ||
            ((number == SIGHUP || number == SIGCONT) && getsid(0) != getpid()));
}

/* News of a child, and what `run` has caused itself. */
static bool is_for_run(const struct job *job, const siginfo_t *info) {
    if (witness_has_sent(job->witness, info))
        return true;
    return info->si_code > 0 ? info->si_signo == SIGCHLD : info->si_pid == getpid();
}

/* The command has signalled its parent or its group. Neither is sent back to it. */
static bool is_from_command(const struct job *job, const siginfo_t *info) {
    return info->si_code <= 0 && info->si_pid == job->command;
}

static void take_own_signals(struct signal_relay *relay) {
    bool alone = !witness_is_connected(relay->job->witness);
    for (siginfo_t info; signals_next(0, &info) > 0;) {
        bool to_group = is_from_command(relay->job, &info) || (alone && is_from_terminal_to_group(&info));
        if (!is_for_run(relay->job, &info))
            APPEND(&relay->received, (struct received_signal){info, to_group});
    }
}

static struct witnessed_signal *find_witnessed(const struct signal_relay *relay,
                                               struct witness_report report) {
    FOREACH (seen, relay->witnessed.items, relay->witnessed.count)
        if (seen->report.number == report.number && seen->report.code == report.code &&
            seen->report.sender == report.sender)
            return seen;
    return NULL;
}

static void note_witnessed(const struct witness_report *report, void *context) {
    struct signal_relay *relay = context;
    if (report->sender == relay->job->command || report->sender == getpid())
        return;
    struct witnessed_signal *seen = find_witnessed(relay, *report);
    if (!seen) {
        APPEND(&relay->witnessed, (struct witnessed_signal){*report});
        seen = &relay->witnessed.items[relay->witnessed.count - 1];
    }
    seen->unmatched++;
    seen->expires_ns = clock_monotonic_ns() + IN_TURN_NS;
}

/* Queued signals match one to one. Of the others, either process may have merged several into one. */
static void match(struct signal_relay *relay) {
    FOREACH (own, relay->received.items, relay->received.count) {
        const siginfo_t *info = &own->info;
        struct witnessed_signal *seen =
            find_witnessed(relay, (struct witness_report){info->si_signo, info->si_code, info->si_pid});
        if (seen && info->si_signo < FIRST_QUEUED_SIGNAL) {
            own->to_group = true;
            seen->unmatched = 0;
        } else if (seen && seen->unmatched > 0 && !own->to_group) {
            own->to_group = true;
            seen->unmatched--;
        }
    }
}

static void collect(struct signal_relay *relay) {
    take_own_signals(relay);
    witness_read(relay->job->witness, note_witnessed, relay);
    match(relay);
}

/* Whether one of our signals may be the first of several that are being sent in turn. */
static bool may_be_in_turn(const struct signal_relay *relay) {
    FOREACH (own, relay->received.items, relay->received.count)
        if (!own->to_group && own->info.si_code == SI_USER)
            return witness_is_connected(relay->job->witness);
    return false;
}

/* SIGCONT discards pending stops, and a stop discards a pending SIGCONT. If the group has since got the
 * opposite signal, the witness may never have seen this one, and passing it on would undo the later one. */
static bool is_overtaken(const struct signal_relay *relay, size_t index) {
    int number = relay->received.items[index].info.si_signo;
    if (number != SIGCONT && !signal_is_stop(number))
        return false;
    FOREACH (later, relay->received.items + index + 1, relay->received.count - index - 1) {
        int other = later->info.si_signo;
        if (later->to_group && (number == SIGCONT ? signal_is_stop(other) : other == SIGCONT))
            return true;
    }
    return false;
}

static void pass_on(struct signal_relay *relay, size_t count) {
    struct received_signal *items = relay->received.items;
    for (size_t i = 0; i < count; i++)
        if (!is_from_command(relay->job, &items[i].info) && !is_overtaken(relay, i))
            job_signal(relay->job, &items[i].info, items[i].to_group);
    relay->received.count -= count;
    if (count > 0)
        memmove(items, items + count, relay->received.count * sizeof(*items));
}

/* An entry that has served, or whose twin has not come in time, must not swallow a later signal to `run`. */
static void forget_witnessed(struct signal_relay *relay, int64_t now_ns) {
    size_t kept = 0;
    FOREACH (seen, relay->witnessed.items, relay->witnessed.count)
        if (seen->unmatched > 0 && seen->expires_ns > now_ns)
            relay->witnessed.items[kept++] = *seen;
    relay->witnessed.count = kept;
}

bool signal_relay_step(struct signal_relay *relay, int64_t deadline_ns) {
    assert(relay);
    FOREACH (seen, relay->witnessed.items, relay->witnessed.count)
        deadline_ns = MIN(deadline_ns, seen->expires_ns);
    if (relay->received.count == 0)
        await_event(relay, deadline_ns);
    collect(relay);
    if (relay->received.count == 0 && relay->witnessed.count == 0)
        return true;

    for (int64_t until_ns = clock_monotonic_ns() + IN_TURN_NS;
         may_be_in_turn(relay) && clock_monotonic_ns() < until_ns; collect(relay))
        await_event(relay, until_ns);

    /* After the flush we know the witness's copy of each group signal that we have taken so far. After the
     * second look at our own, we have our copy of each one that the witness has reported. */
    size_t decided = relay->received.count;
    int64_t now_ns = clock_monotonic_ns();
    signals_await_broadcasts();
    witness_flush(relay->job->witness, note_witnessed, relay);
    signals_await_broadcasts();
    take_own_signals(relay);
    match(relay);

    pass_on(relay, decided);
    forget_witnessed(relay, now_ns);
    return relay->received.count == 0;
}
