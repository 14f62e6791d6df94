/* `run` inherits the same descriptors and working directory as its command. It lets go of them, so that a
 * pipe ends, a lock is freed and a filesystem can be unmounted as soon as the command is done with them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* What the agent's own options refer to. */
struct inherited_needs {
    int *items; /* descriptors */
    size_t count, capacity;
    bool directory;
};

/* A relative path needs the working directory, and one such as /dev/fd/3 needs its descriptor. */
void inherited_needs_add_path(struct inherited_needs *needs, const char *path);
void inherited_needs_done(struct inherited_needs *needs);

/* Lets go of all but stderr and what is needed. Afterwards descriptors 0 to 2 are open. */
void inherited_release(const struct inherited_needs *needs);

/* Lets go of what is needed too, once the sampler has its own copies. */
void inherited_release_needed(const struct inherited_needs *needs);

/* Whether stderr is a pipe that no option names. */
bool inherited_stderr_is_releasable(const struct inherited_needs *needs);

/* Holds such a pipe for as long as the command does. Were it released at once, its reader would leave when
 * the command ends, before the summary has been written. */
struct stderr_watch {
    bool active;
    int command_fd; /* where the command last had the pipe */
    bool missed;    /* at the last look, it had it nowhere */
    int64_t step_ns, next_ns;
};

/* Returns when to call again. */
int64_t stderr_watch_step(struct stderr_watch *watch, pid_t command);
