/* The signal witness of `run`; see agent/run/witness.h. It starts with every signal blocked. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/run/witness/protocol.h"
#include "kernel/procfs/reader.h"

#define SOCKET_FD STDIN_FILENO
#define WATCH_STEP_MAX_MS 200

static void report(struct witness_report message) {
    if (send(SOCKET_FD, &message, sizeof(message), 0) < 0)
        exit(EXIT_FAILURE);
}

/* Returns false if no signal is pending. */
static bool report_signal(int signal_fd) {
    struct signalfd_siginfo info;
    if (read(signal_fd, &info, sizeof(info)) != sizeof(info))
        return false;
    report((struct witness_report){(int32_t)info.ssi_signo, info.ssi_code, (int32_t)info.ssi_pid});
    return true;
}

static bool is_stopped(pid_t pid) {
    struct proc_stat stat;
    return proc_read_stat(pid, NULL, &stat) == 0 && (stat.state == 'T' || stat.state == 't');
}

/* Returns the next request. Meanwhile it reports signals, unless it is `watching`: then `run` is stopped, so
 * the signals stay pending rather than fill the socket. */
static char await_request(int signal_fd, pid_t run, pid_t command, bool watching) {
    struct pollfd polls[] = {{SOCKET_FD, POLLIN}, {watching ? -1 : signal_fd, POLLIN}};
    for (int step_ms = 2; !polls[0].revents; step_ms = MIN(2 * step_ms, WATCH_STEP_MAX_MS)) {
        int ready = poll(polls, ELEMENTSOF(polls), watching ? step_ms : -1);
        if (polls[1].revents)
            report_signal(signal_fd);
        /* This repeats, because `run` may not have stopped yet. */
        if (ready == 0 && !is_stopped(command))
            kill(run, SIGCONT);
    }
    char request;
    if (recv(SOCKET_FD, &request, 1, 0) != 1)
        exit(EXIT_SUCCESS);
    return request;
}

int main(int argc, char **argv) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t all;
    sigfillset(&all);
    int signal_fd = signalfd(-1, &all, SFD_NONBLOCK);
    if (argc != 2 || signal_fd < 0 || chdir("/") < 0)
        return EXIT_FAILURE;
    pid_t run = getppid(), command = (pid_t)strtol(argv[1], NULL, 10);

    for (char request = WITNESS_REST;;) {
        request = await_request(signal_fd, run, command, request == WITNESS_WATCH);
        if (request == WITNESS_FLUSH) {
            while (report_signal(signal_fd))
                continue;
            report((struct witness_report){0});
        }
    }
}
