/* The directories that hold shared files: the agent's own /dev/shm, and that of each container that has its
 * own. A directory costs one descriptor, and one fstat a sample, however many workers use it. */
#pragma once

#include <time.h>

#include "core/base/macros.h"
#include "core/shm/shm_file.h"

struct shm_path {
    int fd;
    bool own; /* it is the agent's, not a container's */
    unsigned references;
    struct shm_file *files; /* the hash table that shm_scan.c keeps */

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

/* For a directory that has no references and no files left. */
void shm_path_close(struct shm_path *directory);

/* A root directory other than the agent's, such as a container's. The processes that have it share one
 * struct. */
struct shm_root;

/* Brings *root up to date for a process. *root starts as NULL, and stays so while the process has the agent's
 * root. Returns the root's /dev/shm if this call has just found it. */
struct shm_path *shm_root_follow(struct shm_root **root, pid_t thread);
void shm_root_release(struct shm_root *root);

/* Why the root's files are out of reach, or NULL. Accepts NULL. */
const char *shm_root_fault(const struct shm_root *root);

/* Looks again for the directories that may have been mounted since the last lookup. */
void shm_roots_refresh(void);
