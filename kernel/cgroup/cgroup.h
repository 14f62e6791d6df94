/* A control group's files, in the v2 hierarchy or the v1 ones. */
#pragma once

#include "core/base/error.h"
#include "kernel/procfs/host.h"

enum cgroup_controller {
    CGROUP_CPUACCT,
    CGROUP_CPU,
    CGROUP_MEMORY,
    CGROUP_CONTROLLERS,
};

enum cgroup_figure {
    CGROUP_CPU_NS,
    CGROUP_USER_NS,
    CGROUP_SYSTEM_NS,
    CGROUP_THROTTLED_NS,
    CGROUP_OOM_KILLS,
    CGROUP_PEAK_BYTES,
    CGROUP_FIGURES,
};

/* Starts as {0}. */
struct cgroup {
    struct cgroup_folder {
        char *path;          /* NULL where no mounted hierarchy has the controller */
        size_t mount_length; /* how much of the path is the mount point */
        bool v1;
    } folders[CGROUP_CONTROLLERS];
    int64_t baseline[CGROUP_FIGURES];
};

void cgroup_done(struct cgroup *cgroup);

/* From the text of a process's cgroup file and of the reader's mountinfo:
 *   4:memory:/batch/7                 33 25 0:29 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
 *   0::/batch/7                       26 25 0:23 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw */
void cgroup_locate(const char *membership, const char *mountinfo, struct cgroup *ret);

/* The group that a user named: a folder under a cgroup mount, or a name as /proc/PID/cgroup shows it. Under
 * v1, it stands for the folders of that name in every hierarchy. It need not exist yet. Returns the folder
 * that lists its processes, for the caller to free, or NULL if no hierarchy is mounted. */
char *cgroup_locate_named(const char *path, const char *mountinfo, struct cgroup *ret);

/* The agent's own mountinfo, read once. */
const char *cgroup_mountinfo(void);

int cgroup_of_process(pid_t pid, struct cgroup *ret);

/* Makes the present figures the ones that later reads leave out. */
void cgroup_rebase(struct cgroup *cgroup);

/* A counter's growth since the baseline; or the peak, which is -ENODATA until it has passed its baseline. */
int cgroup_read(const struct cgroup *cgroup, enum cgroup_figure figure, int64_t *ret);

/* The lowest limits of the group and its ancestors. A field is 0 where there is no limit. */
struct capacity cgroup_limits(const struct cgroup *cgroup);

/* What the agent could use: the host's capacity, lowered to the limits of the agent's own group. */
int cgroup_own_capacity(struct capacity *ret, struct error *error);

/* Adds the processes in a group's folder and in those below it. */
int cgroup_list_processes(const char *folder, struct pid_list *into);
