/* What the parts of the footprint collector all need to know of one sample. */
#pragma once

#include "collectors/snapshot.h"

#define FOOTPRINT_MIB (INT64_C(1) << 20)

/* Sums over the live processes, in which a page counts once for each process that maps it. */
struct footprint_sums {
    int64_t anonymous_bytes, swap_bytes, shared_bytes, hugetlb_bytes, file_bytes;
    int64_t largest_private_bytes, largest_shared_bytes, largest_hugetlb_bytes, largest_file_bytes;
    bool any_forked, any_baselined;

    /* Since the sample before: the most memory that page faults can have brought, one page each. */
    int64_t faulted_bytes;
    int64_t unseen_bytes; /* the part of that in processes which have ended */
    int64_t huge_bytes;   /* what transparent huge pages can have added to it */
};

static inline int64_t process_private_bytes(const struct process *process) {
    return process->anonymous_bytes + process->memory->swap_bytes;
}

/* The part of its RSS that is in the footprint. */
static inline int64_t process_resident_bytes(const struct process *process) {
    return process->anonymous_bytes + process->memory->shared_bytes;
}

static inline int64_t process_file_bytes(const struct process *process) {
    return MAX(process->rss_bytes - process_resident_bytes(process), 0);
}

/* A smaller error is worth neither a slow read nor a remark. */
static inline int64_t footprint_tolerance(int64_t bytes) {
    return MAX(bytes / 50, 2 * FOOTPRINT_MIB);
}
