/* A cgroup that a rule names. It may not exist yet, and may be removed and made again. */
#pragma once

#include "kernel/cgroup/cgroup.h"

struct named_cgroup {
    char *folder;         /* NULL where no hierarchy is mounted */
    struct cgroup cgroup; /* its baseline is where the next attempt will count from */
    ino_t inode;          /* at the last look; 0 if there was no such group */
    bool looked;
};

/* Warns if the group cannot be watched. */
void named_cgroup_init(struct named_cgroup *named, const char *path);
void named_cgroup_done(struct named_cgroup *named);

/* Adds the group's processes, and sorts the list. Returns true if the group has been removed or made, or
 * both, since the last look: its counters have then begun again. */
bool named_cgroup_look(struct named_cgroup *named, struct pid_list *into);

/* Has anything run in it since the baseline? Its tasks may all have come and gone between two looks. */
bool named_cgroup_was_used(const struct named_cgroup *named);
