#include "collectors/plugin/command.h"

#include <assert.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "core/base/cleanup.h"
#include "core/base/file.h"
#include "core/base/text.h"

#define ENVIRONMENT_BYTES_MAX (16 << 20)
#define COMPLAINT_BYTES 200
#define EXIT_POLL_MS 2

/* /proc has the environment as it was before `run` added the probes, which are for the worker alone. */
static void build_environment(const struct text_map *variables, struct text_list *ret) {
    FOREACH (variable, variables->items, variables->count)
        APPEND(ret, xasprintf("%s=%s", variable->key, variable->value));
    CLEANUP(buffer_done) struct buffer original = {0};
    file_read("/proc/self/environ", ENVIRONMENT_BYTES_MAX, &original);
    for (size_t at = 0; at < original.length; at += strlen(original.data + at) + 1) {
        CLEANUP_FREE char *name = xstrndup(original.data + at, strcspn(original.data + at, "="));
        if (!text_map_get(variables, name))
            text_list_add(ret, original.data + at);
    }
    APPEND(ret, NULL);
}

static int spawn(const char *command, const struct text_map *variables, int out_fd, int err_fd, pid_t *ret) {
    CLEANUP(text_list_done) struct text_list environment = {0};
    build_environment(variables, &environment);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err_fd, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    /* A session of its own keeps it from the worker's terminal, and lets us end all that it starts. */
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);

    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    int r = -posix_spawn(ret, "/bin/sh", &actions, &attributes, arguments, environment.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return r;
}

/* Reads both pipes to their ends, or to the limit. */
static int drain(const int pipe_fds[2], int stop_fd, size_t limit, struct buffer *const into[2]) {
    struct pollfd polls[] = {{pipe_fds[0], POLLIN}, {pipe_fds[1], POLLIN}, {stop_fd, POLLIN}};
    while (polls[0].fd >= 0 || polls[1].fd >= 0) {
        if (TEMP_FAILURE_RETRY(poll(polls, ELEMENTSOF(polls), -1)) < 0 || polls[2].revents)
            return -ECANCELED;
        for (size_t i = 0; i < 2; i++) {
            if (!polls[i].revents)
                continue;
            char bytes[16384];
            ssize_t length = read(polls[i].fd, bytes, sizeof(bytes));
            if (length <= 0)
                polls[i].fd = -1;
            else
                buffer_append(into[i], bytes, (size_t)length);
            if (into[i]->length > limit)
                return -EFBIG;
        }
    }
    return 0;
}

/* A command can close its output and run on. */
static int await_exit(pid_t pid, int stop_fd, int *ret_status) {
    while (waitpid(pid, ret_status, WNOHANG) == 0)
        if (poll(&(struct pollfd){stop_fd, POLLIN}, 1, EXIT_POLL_MS) > 0)
            return -ECANCELED;
    return 0;
}

int command_capture(const char *command, const struct text_map *variables, int stop_fd, size_t limit,
                    struct buffer *out, struct error *error) {
    assert(command);
    assert(variables);
    assert(out);
    int out_pipe[2] = {-1, -1}, err_pipe[2] = {-1, -1};
    pid_t pid = 0;
    int r = pipe2(out_pipe, O_CLOEXEC) < 0 || pipe2(err_pipe, O_CLOEXEC) < 0
                ? -errno
                : spawn(command, variables, out_pipe[1], err_pipe[1], &pid);
    closep(&out_pipe[1]);
    closep(&err_pipe[1]);
    CLEANUP_CLOSE int out_fd = out_pipe[0], err_fd = err_pipe[0];
    if (r < 0 || pid == 0)
        return error_set(error, r, "cannot start it: %m");

    CLEANUP(buffer_done) struct buffer complaint = {0};
    int status = 0;
    r = drain((int[]){out_fd, err_fd}, stop_fd, limit, (struct buffer *[]){out, &complaint});
    if (r < 0 || (r = await_exit(pid, stop_fd, &status)) < 0) {
        kill(-pid, SIGKILL);
        /* Under `run`, its orphans are ours too. */
        while (waitpid(-pid, NULL, 0) > 0)
            continue;
        return r;
    }
    if (WIFSIGNALED(status))
        return error_set(error, -EIO, "it was killed by signal %d", WTERMSIG(status));
    if (status == 0)
        return 0;

    /* The cause is usually the last line. */
    while (complaint.length > 0 && complaint.data[complaint.length - 1] == '\n')
        buffer_truncate(&complaint, complaint.length - 1);
    const char *words = complaint.length > 0 ? complaint.data : "", *last_break = strrchr(words, '\n');
    return error_set(error, -EIO, "it exited with %d%s%.*s", WEXITSTATUS(status), *words ? ": " : "",
                     COMPLAINT_BYTES, last_break ? last_break + 1 : words);
}
