#include "agent/run/signals.h"

#include <errno.h>
#include <unistd.h>

#include "core/base/clock.h"

static sigset_t only(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

int signals_next(int64_t deadline_ns, siginfo_t *ret) {
    sigset_t all;
    sigfillset(&all);
    for (;;) {
        struct timespec left = clock_until(deadline_ns);
        int number = sigtimedwait(&all, ret, deadline_ns == INT64_MAX ? NULL : &left);
        if (number > 0 || errno != EINTR)
            return number;
    }
}

void signals_discard(int number) {
    sigset_t set = only(number);
    sigtimedwait(&set, NULL, &(struct timespec){0});
}

void signals_obey(int number) {
    sigset_t set = only(number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

/* The kernel signals a group with tasklist_lock held for reading. setpgid takes that lock for writing before
 * it finds that no process has this PID. */
void signals_await_broadcasts(void) {
    setpgid(INT32_MAX, 0);
}
