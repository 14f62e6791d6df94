/* A control group's files, in the v2 hierarchy or the v1 ones. */
#pragma once

#include "core/base/error.h"
#include "kernel/procfs/host.h"

enum cgroup_controller {
    CGROUP_CPUACCT,
    CGROUP_CPU,
    CGROUP_MEMORY,
    CGROUP_PIDS,
    CGROUP_CONTROLLERS,
};

enum cgroup_figure {
    CGROUP_CPU_NS,
    CGROUP_USER_NS,
    CGROUP_SYSTEM_NS,
    CGROUP_THROTTLED_NS,
    CGROUP_OOM_KILLS,
    CGROUP_PEAK_BYTES,
    CGROUP_FORK_FAILURES,
    CGROUP_FIGURES,
};

/* A group, in the hierarchy of each controller. Starts as {0}.
 *
 * The group and its ancestors are its levels. Each is named by the length of its part of the path:
 *
 *   /sys/fs/cgroup/job_7/step_0/task_0
 *                 ^     ^             ^
 *      mount_length     length        strlen(path)
 */
struct cgroup {
    struct cgroup_folder {
        char *path;            /* interned; NULL where no mounted hierarchy has the controller */
        uint16_t mount_length; /* the highest level that can be seen */
        uint16_t length;       /* the level that stands for the worker; at first, the whole path */
        bool v1;
        bool shared;        /* that level holds more than the worker, or no level has the controller */
        bool limit_own;     /* a limit applies to the worker alone */
        bool limit_shared;  /* a limit that applies to the worker applies to others too */
        bool became_shared; /* `shared` or `limit_shared` was false at first */
    } folders[CGROUP_CONTROLLERS];
    int64_t baseline[CGROUP_FIGURES];
    bool reviewed; /* someone has found out what is shared */
};

void cgroup_done(struct cgroup *cgroup);

/* Replaces what `to` held. */
void cgroup_copy(struct cgroup *to, const struct cgroup *from);

bool cgroup_equal(const struct cgroup *a, const struct cgroup *b);

/* The level above this one, or 0. */
size_t cgroup_level_above(const struct cgroup_folder *folder, size_t level);

/* Is this level the root of the whole host, and not only the one that a container sees? */
bool cgroup_is_hosts_root(const struct cgroup_folder *folder, size_t level);

/* From the text of a process's cgroup file and of the reader's mountinfo:
 *   4:memory:/batch/7                 33 25 0:29 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
 *   0::/batch/7                       26 25 0:23 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw */
void cgroup_locate(const char *membership, const char *mountinfo, struct cgroup *ret);

/* The group that a user named: a folder under a cgroup mount, or a name as /proc/PID/cgroup shows it. Under
 * v1, it stands for the folders of that name in every hierarchy. It need not exist yet. Returns the folder
 * that lists its processes, for the caller to free, or NULL if no hierarchy is mounted. */
char *cgroup_locate_named(const char *path, const char *mountinfo, struct cgroup *ret);

/* Replaces what `ret` held, unless it fails. Only one thread may call it. */
int cgroup_of_process(pid_t pid, struct cgroup *ret);

/* Makes the present figures the ones that later reads leave out. */
void cgroup_rebase(struct cgroup *cgroup);

/* The same for the OOM kills and the failed forks alone. */
void cgroup_rebase_events(struct cgroup *cgroup);

/* Gives a counter's growth since the baseline; or the peak, which is -ENODATA until it has passed its
 * baseline. Returns 0, a negative errno, or one of these. */
enum {
    CGROUP_LOWER_BOUND = 1,
    CGROUP_WITH_OTHERS, /* it includes what a shared limit has done to other groups */
};
int cgroup_read(const struct cgroup *cgroup, enum cgroup_figure figure, int64_t *ret);

/* As cgroup_read, and then makes the present figure its baseline. On a failure, it gives 0. */
int cgroup_take(struct cgroup *cgroup, enum cgroup_figure figure, int64_t *ret);

/* One number of a file at one level. `key` is as for proc_field_parse. */
int cgroup_read_number(const struct cgroup_folder *folder, size_t level, const char *file, const char *key,
                       int64_t *ret);

/* The limit that one level sets, in millicores, bytes or tasks; 0 for none. Returns -ENOENT where the
 * controller is off, and for the host's root group. */
int64_t cgroup_limit_at(const struct cgroup *cgroup, enum cgroup_controller controller, size_t level);

/* The lowest limit of the group and all its ancestors; 0 for none. */
int64_t cgroup_limit(const struct cgroup *cgroup, enum cgroup_controller controller);

/* The lowest of the limits that are not shared; 0 for none. */
int64_t cgroup_unshared_limit(const struct cgroup *cgroup, enum cgroup_controller controller);

/* Does an OOM kill take all the processes of the group at once (memory.oom.group)? */
bool cgroup_dies_together(const struct cgroup *cgroup);

/* What the agent could use: the host's capacity, lowered to the limits of the agent's own group. */
int cgroup_own_capacity(struct capacity *ret, struct error *error);

/* Visits a group's folder and then those below it, until a visit returns other than 0. Returns that. */
int cgroup_walk(const char *folder, int (*visit)(const char *folder, void *context), void *context);

/* Adds the processes of one folder. Returns 1 if it also has some outside the reader's PID namespace. */
int cgroup_read_processes(const char *folder, struct pid_list *into);

/* Adds the processes in a group's folder and in those below it. */
void cgroup_list_processes(const char *folder, struct pid_list *into);
