#include "agent/run/witness.h"

#include <assert.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/installed.h"

/* A second in all. It is counted in tries, since the time for which we were stopped ourselves must not count.
 */
#define FLUSH_TRIES 50
#define FLUSH_TRY_MS 20

/* Returns its PID, or -1. */
static pid_t spawn(const char *path, pid_t command, int socket_fd, int death_fd) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, death_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO);

    CLEANUP_FREE char *argument = xasprintf("%d", command);
    pid_t pid;
    int r = posix_spawn(&pid, path, &actions, NULL, (char *[]){WITNESS_PROGRAM, argument, NULL},
                        (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    return r == 0 ? pid : -1;
}

void witness_start(struct witness *ret, pid_t command) {
    assert(ret);
    CLEANUP_FREE char *path = NULL;
    int sockets[2] = {-1, -1}, death[2] = {-1, -1};
    pid_t pid = -1;
    if (installed_find(WITNESS_PROGRAM, &path, NULL) == 0 &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 && pipe2(death, O_CLOEXEC) == 0)
        pid = spawn(path, command, sockets[1], death[1]);

    closep(&sockets[1]);
    closep(&death[1]);
    *ret = (struct witness){MAX(pid, 0), sockets[0], death[0]};
    if (pid < 0 || fcntl(ret->death_fd, F_SETOWN, getpid()) < 0 ||
        fcntl(ret->death_fd, F_SETSIG, SIGCONT) < 0 || fcntl(ret->death_fd, F_SETFL, O_ASYNC) < 0)
        witness_end(ret);
}

/* Returns whether it met the end of a flush. */
static bool receive(struct witness *witness, witness_visitor *visit, void *context) {
    while (witness_is_connected(witness)) {
        struct witness_report report;
        ssize_t length = recv(witness->socket_fd, &report, sizeof(report), MSG_DONTWAIT);
        if (length < 0 && errno == EAGAIN)
            break;
        if (length != sizeof(report))
            witness_end(witness);
        else if (report.number == 0)
            return true;
        else
            visit(&report, context);
    }
    return false;
}

void witness_read(struct witness *witness, witness_visitor *visit, void *context) {
    receive(witness, visit, context);
}

/* SIGSTOP to the group stops the witness too, and a later SIGCONT may go to `run` alone. */
static void continue_if_stopped(const struct witness *witness) {
    siginfo_t change = {0};
    if (waitid(P_PID, (id_t)witness->pid, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid)
        kill(witness->pid, SIGCONT);
}

void witness_flush(struct witness *witness, witness_visitor *visit, void *context) {
    assert(witness);
    witness_ask(witness, WITNESS_FLUSH);
    for (int tries = 0; tries < FLUSH_TRIES && witness_is_connected(witness);) {
        tries += poll(&(struct pollfd){witness->socket_fd, POLLIN}, 1, FLUSH_TRY_MS) <= 0;
        if (receive(witness, visit, context))
            return;
        continue_if_stopped(witness);
    }
    witness_end(witness);
}

bool witness_ask(struct witness *witness, enum witness_request request) {
    assert(witness);
    if (!witness_is_connected(witness))
        return false;
    continue_if_stopped(witness);
    /* The pipe of a dying witness can close before its socket does. */
    if (poll(&(struct pollfd){witness->death_fd, POLLIN}, 1, 0) > 0 ||
        send(witness->socket_fd, &(char){(char)request}, 1, MSG_DONTWAIT | MSG_NOSIGNAL) != 1)
        witness_end(witness);
    return witness_is_connected(witness);
}

bool witness_has_sent(const struct witness *witness, const siginfo_t *info) {
    assert(witness && info);
    bool by_kill = info->si_code == SI_USER && witness->pid && info->si_pid == witness->pid;
    bool by_death = info->si_code == POLL_IN || info->si_code == POLL_HUP;
    return info->si_signo == SIGCONT && (by_kill || by_death);
}

void witness_disconnect(struct witness *witness) {
    assert(witness);
    closep(&witness->socket_fd);
    closep(&witness->death_fd);
}

void witness_end(struct witness *witness) {
    assert(witness);
    witness_disconnect(witness);
    if (witness->pid)
        kill(witness->pid, SIGKILL);
}

void witness_reap(struct witness *witness) {
    assert(witness);
    witness_disconnect(witness);
    waitpid(TAKE_VALUE(witness->pid, 0), NULL, 0);
}
