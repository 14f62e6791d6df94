/* What attempts used, beside what they requested. */
#pragma once

#include "core/base/buffer.h"
#include "core/model/report.h"

/* The sink stores these by position, so a new one goes last. The unused part is counted for each attempt that
 * has a request, so an attempt that goes over its request does not hide the waste of another. */
enum run_usage_field {
    USED_CPU_NS,
    REQUESTED_CPU_NS,
    UNUSED_CPU_NS,
    USED_MEMORY_BYTE_SECONDS,
    REQUESTED_MEMORY_BYTE_SECONDS,
    UNUSED_MEMORY_BYTE_SECONDS,
    USED_GPU_NS, /* busy; a GPU counts as requested for as long as it is held */
    REQUESTED_GPU_NS,
    UNUSED_GPU_NS,
    USED_GPU_MEMORY_BYTE_SECONDS,
    REQUESTED_GPU_MEMORY_BYTE_SECONDS,
    UNUSED_GPU_MEMORY_BYTE_SECONDS,
    RUN_USAGE_FIELDS,
};

/* As JSON has them: "requested_cpu_ns". */
extern const char *const run_usage_field_names[RUN_USAGE_FIELDS];

/* Starts as {0}. A sum is an exact integer until it passes 64 bits, which a cluster's year does. */
struct run_usage {
    struct value of[RUN_USAGE_FIELDS];
    unsigned known, approximate; /* a bit for each field */
};

struct run_usage run_usage_of(const struct report *report);
void run_usage_add(struct run_usage *to, const struct run_usage *from);
void run_usage_set(struct run_usage *usage, enum run_usage_field field, struct value value);

/* NAN if it is not known. */
double run_usage_get(const struct run_usage *usage, enum run_usage_field field);

/* The unused cores, memory and GPUs as one figure to rank by, in core-seconds. 4 GiB count as a core, as they
 * do on a general-purpose machine, and a GPU as 16 cores. NAN if nothing was requested or held. */
double run_usage_waste(const struct run_usage *usage);

/* The attempt ran inside a `run` that belongs to another run, and that counts the same processes. */
#define USAGE_TAG_NESTED "nested"

/* The usage of those attempts of a run that have the same tags. Tags are what filters and `--by` read: the
 * labels, then the scheduler's fields, the host, and USAGE_TAG_NESTED. Each is a name and a value, both
 * ending in a NUL. */
struct usage_share {
    const char *tags;
    size_t tags_length;
    struct run_usage usage;
};

struct usage_shares {
    struct usage_share *items;
    size_t count, capacity;
};

void usage_tags_write(const struct report *report, struct buffer *out);

/* The value of the first tag of that name, or NULL. */
const char *usage_share_tag(const struct usage_share *share, const char *name);

/* Has it every one of these tags? An empty value stands for a tag that is absent. */
bool usage_share_matches(const struct usage_share *share, const struct text_map *wanted);
