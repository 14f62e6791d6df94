/* The directories that hold pages: the agent's own, and one for each container that has another. They are
 * shared by all workers, so each costs one descriptor and one look a sample. */
#pragma once

#include <time.h>

#include "core/base/macros.h"
#include "core/shm/shm_file.h"

struct shm_path {
    int fd;
    bool own;
    unsigned references;
    struct shm_file *files; /* the census's table */

    dev_t device;
    struct timespec modified; /* as of the last listing; zero to force another */
    int64_t unsettled_ns; /* monotonic: when `modified` was first seen, while it may hide a change; or 0 */
    uint64_t opened_ns;   /* CLOCK_BOOTTIME */
    struct shm_path *prev, *next;
};

extern struct shm_path *shm_paths;

/* NULL if the agent has no such directory. */
struct shm_path *shm_path_own(void);

/* Has a file come or gone since this was last asked? */
bool shm_path_changed(struct shm_path *directory);

/* For one that has no references and no pages left. */
void shm_path_close(struct shm_path *directory);

/* How some processes see the filesystem, when that is not as the agent does. */
struct shm_root;

/* Brings *view up to date for a process. It starts as NULL. Returns the place if this has just
 * found one. */
struct shm_path *shm_root_follow(struct shm_root **root, pid_t thread);
void shm_root_release(struct shm_root *root);

/* Why the view's pages are out of reach, or NULL. Accepts NULL. */
const char *shm_root_fault(const struct shm_root *root);

/* Looks again for the places that may have been mounted since the last look. */
void shm_roots_refresh(void);
