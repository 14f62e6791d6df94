/* The host's memory, as far as it bounds what one worker can hold. For the sampling thread alone. */
#pragma once

#include "core/base/macros.h"

/* A figure that /proc does not give is -1. */
struct host_memory {
    int64_t anonymous_bytes; /* resident */
    int64_t shared_bytes;    /* resident on tmpfs and in shared memory */
    int64_t swap_bytes;      /* in use */
    int64_t hugetlb_bytes;   /* in use */
};

/* Each of these reads /proc once for one `sample_ns`, however many workers ask. */
const struct host_memory *host_memory_at(int64_t sample_ns);

/* The bytes of all the transparent huge pages that the host has handed out since it started. A page fault
 * brings at most one ordinary page, or one of those. */
int64_t host_huge_allocations_at(int64_t sample_ns);

/* The size of such a page: what one page of 8-byte entries maps. */
int64_t host_huge_page_bytes(void);
