/* Lists files on tmpfs and System V segments, and which of them a process holds. All of it may block. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* Stands for the device of System V segments, whose `inode` is their id. No filesystem has it. */
#define SEGMENT_DEVICE 0

struct memory_object {
    dev_t device;
    uint64_t inode;
    int64_t bytes; /* allocated, swap included; in a list of mappings, the length that is mapped */
    int64_t changed_s;
    union {
        struct {
            uid_t owner;
            pid_t creator; /* of a segment */
        };
        int64_t offset_bytes; /* of a mapping */
    };
    bool writable; /* a descriptor or a mapping through which the process can change it */
};

struct memory_objects {
    struct memory_object *items;
    size_t count, capacity;
};

void memory_objects_done(struct memory_objects *objects);

/* Leaves one entry for each object. Mappings become their total length, with an overlap counted once. */
void memory_objects_sort(struct memory_objects *objects);
void memory_objects_merge_mappings(struct memory_objects *mappings);

/* In a list that one of those two has sorted. */
struct memory_object *memory_objects_find(const struct memory_objects *objects,
                                          const struct memory_object *like);

/* Starts as {0}. */
struct tmpfs_mounts {
    struct tmpfs_mount {
        dev_t device;
        char *path; /* through which the agent reaches it; NULL if it is read-only */
    } * items;
    size_t count, capacity;
    struct {
        ino_t *items;
        size_t count, capacity;
    } namespaces;
};

void tmpfs_mounts_done(struct tmpfs_mounts *mounts);

/* Adds those that a process sees, unless its mount namespace has been added already. */
void tmpfs_mounts_add(struct tmpfs_mounts *mounts, pid_t pid);

bool tmpfs_is_mounted(const struct tmpfs_mounts *mounts, dev_t device);

/* Adds the files that we may list. Returns false if some were too many, too deep or out of reach. */
bool tmpfs_list_files(const struct tmpfs_mounts *mounts, struct memory_objects *into);

/* Adds the segments of the agent's IPC namespace. */
void shared_memory_list_segments(struct memory_objects *into);

/* Adds the files on tmpfs, and the memfds, that a process has open. */
int shared_memory_list_open(pid_t pid, const struct tmpfs_mounts *mounts, struct memory_objects *into);

/* Adds a process's mappings of shared memory, and those of other files and of huge pages. */
int shared_memory_list_mappings(pid_t pid, const struct tmpfs_mounts *mounts, struct memory_objects *shared,
                                struct memory_objects *files);
