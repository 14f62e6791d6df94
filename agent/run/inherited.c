#include "agent/run/inherited.h"

#include <assert.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

#include "agent/run/reaper.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/path.h"

#define WATCH_STEP_MIN_NS (20 * NS_PER_MS)
#define WATCH_STEP_MAX_NS (500 * NS_PER_MS)

void inherited_needs_add_path(struct inherited_needs *needs, const char *path) {
    assert(needs);
    needs->directory |= *path != '/';
    if (text_equal(path, "/dev/stderr"))
        APPEND(needs, STDERR_FILENO);
    else if (text_after(path, "/dev/fd/") || fnmatch("/proc/*/fd/*", path, 0) == 0)
        APPEND(needs, (int)strtol(strstr(path, "/fd/") + strlen("/fd/"), NULL, 10));
}

void inherited_needs_done(struct inherited_needs *needs) {
    assert(needs);
    free(needs->items);
    *needs = (struct inherited_needs){0};
}

static bool is_needed(const struct inherited_needs *needs, int fd) {
    FOREACH (needed, needs->items, needs->count)
        if (*needed == fd)
            return true;
    return false;
}

/* The agent opens its own files with O_CLOEXEC, which no inherited descriptor can have. */
static void close_if_inherited(int fd) {
    if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
        close(fd);
}

static void leave_directory(void) {
    if (chdir("/") < 0)
        log_warning("cannot leave the working directory: %m");
}

void inherited_release(const struct inherited_needs *needs) {
    assert(needs);
    /* A closed stderr must not become one of our files. */
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fd != STDERR_FILENO || fcntl(fd, F_GETFD) < 0)
            dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);

    CLEANUP(text_list_done) struct text_list names = {0};
    path_list("/proc/self/fd", &names);
    FOREACH (name, names.items, names.count) {
        int fd = (int)strtol(*name, NULL, 10);
        if (!is_needed(needs, fd))
            close_if_inherited(fd);
    }
    if (!needs->directory)
        leave_directory();
}

void inherited_release_needed(const struct inherited_needs *needs) {
    assert(needs);
    FOREACH (fd, needs->items, needs->count)
        close_if_inherited(*fd);
    if (needs->directory)
        leave_directory();
}

bool inherited_stderr_is_releasable(const struct inherited_needs *needs) {
    struct stat status;
    return !is_needed(needs, STDERR_FILENO) && fstat(STDERR_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

/* Descriptors are compared by their links, such as "pipe:[4211]", since stat can hang on a network mount. A
 * link that we may not read could be the one. */
static bool may_link_to(const char *folder, int fd, const char *target) {
    CLEANUP_FREE char *path = xasprintf("%s/%d", folder, fd);
    char link[PATH_MAX] = "";
    return readlink(path, link, sizeof(link) - 1) < 0 ? errno != ENOENT : text_equal(link, target);
}

static bool command_may_hold_stderr(struct stderr_watch *watch, pid_t command) {
    CLEANUP_FREE char *folder = xasprintf("/proc/%d/fd", command);
    char pipe[PATH_MAX] = "";
    if (readlink("/proc/self/fd/2", pipe, sizeof(pipe) - 1) < 0 ||
        may_link_to(folder, watch->command_fd, pipe))
        return true;

    /* A process shows no descriptors once its main thread is exiting. That takes long if, for example, the
     * kernel must free a large file on tmpfs. */
    CLEANUP(text_list_done) struct text_list names = {0};
    struct proc_stat stat;
    if (path_list(folder, &names) < 0 || !reaper_read_child(command, &stat) || stat.exiting)
        return true;
    FOREACH (name, names.items, names.count) {
        watch->command_fd = (int)strtol(*name, NULL, 10);
        if (may_link_to(folder, watch->command_fd, pipe))
            return true;
    }
    return false;
}

int64_t stderr_watch_step(struct stderr_watch *watch, pid_t command) {
    assert(watch);
    int64_t now_ns = clock_monotonic_ns();
    if (watch->active && now_ns >= watch->next_ns) {
        /* One miss proves nothing: the command may be moving the descriptor, or exiting. */
        bool missed = watch->step_ns > 0 && !command_may_hold_stderr(watch, command);
        if (missed && watch->missed) {
            log_release_pipe();
            watch->active = false;
        }
        watch->missed = missed;
        watch->step_ns = MIN(watch->step_ns + WATCH_STEP_MIN_NS, WATCH_STEP_MAX_NS);
        watch->next_ns = now_ns + watch->step_ns;
    }
    return watch->active ? watch->next_ns : INT64_MAX;
}
