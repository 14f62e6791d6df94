/* Finds new processes without listing the old ones. PIDs are handed out in rising order and /proc/loadavg
 * ends with the latest, so only those since the last look need trying. */
#pragma once

#include "kernel/procfs/reader.h"

/* The samples between two listings of all processes, and between two looks at one that is in no worker. */
#define LISTING_ROTATION 10

struct new_pids {
    int loadavg_fd;
    pid_t pid_max;
    pid_t older, newer; /* the latest PID at the two looks before */
    bool list_all;      /* set this to make the next look a full one */
    int64_t forks, forks_read_ns;

    /* The folders of /proc at the last listing, in the order of their PIDs. */
    struct listing {
        struct listed_process {
            pid_t pid;
            uint32_t inode; /* differs for a later process with the same PID */
        } * items;
        size_t count, capacity;
    } listed;
};

/* The first look tries the PIDs above `after`; or lists every process, if that is 0. */
void new_pids_init(struct new_pids *new_pids, pid_t after);
void new_pids_done(struct new_pids *new_pids);

/* Adds each process begun since the look before last. A new one is thus offered twice: a fork may be half
 * done at the first look, and an exec often follows. When the PIDs may have gone all the way round, it adds
 * every process.
 *
 * A privileged parent can choose its child's PID, as CRIU does. To find such a child, a `thorough` look also
 * lists /proc, and adds what the listing before did not have. */
void new_pids_find(struct new_pids *new_pids, int64_t now_ns, bool thorough, struct pid_list *into);
