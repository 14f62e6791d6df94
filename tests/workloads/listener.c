/* Prints its own PID and its parent's, and then the number, sender and value of each signal that it gets. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dprintf(STDOUT_FILENO, "%d %d\n", getpid(), getppid());
    for (siginfo_t info;;)
        if (sigwaitinfo(&all, &info) > 0 &&
            dprintf(STDOUT_FILENO, "%d %d %d\n", info.si_signo, info.si_pid, info.si_value.sival_int) < 0)
            return 1;
}
