#include "collectors/process/footprint_copies.h"

#include <assert.h>

#include "collectors/process/footprint_budget.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/offload.h"
#include "kernel/procfs/host.h"
#include "kernel/procfs/host_memory.h"

/* A reading that cannot find a new peak is charged this many times its cost. */
#define UNHURRIED_FACTOR 5

/* A fault on a cached file maps this many pages. */
#define FAULT_AROUND_PAGES 16

struct round {
    int64_t duplicate_bytes, cost_ns;
    int64_t freed_bytes; /* between the sample and the reading */
    uint64_t end_ticks;
    bool refused;
    size_t count;
    struct reading {
        pid_t thread;
        int64_t private_bytes, swap_bytes; /* at the sample */
        int64_t duplicate_bytes, common_bytes;
    } readings[];
};

struct copies {
    int64_t duplicate_bytes, doubt_bytes;
    int64_t
        unchecked_bytes; /* by which `duplicate_bytes` may be too high, in the rare cases where it can be */
    bool refused;
    bool changing; /* the last sample that found a change had many page faults */
    bool orphans;  /* a fork's origin is not known, so any process may have pages in common with it */

    struct read_budget budget;
    struct offload *offload;
    struct round *round; /* belongs to `offload` */
    int64_t cost_factor;
    uint64_t round_end_ticks;
    int64_t round_lost_bytes, round_doubt_bytes; /* changes since the round began */
};

/* The workers that have forks divide one budget among them. */
static int64_t instances;

struct copies *copies_new(void) {
    instances++;
    return NEW(struct copies);
}

void copies_free(struct copies *copies) {
    if (!copies)
        return;
    instances--;
    offload_release(copies->offload);
    free(copies);
}

static void add_doubt(struct copies *copies, int64_t bytes) {
    copies->doubt_bytes += bytes;
    copies->round_doubt_bytes += bytes;
}

/* Returns how much the count fell. */
static int64_t lose(struct copies *copies, struct process_memory *memory, int64_t bytes) {
    bytes = MIN(bytes, memory->common_bytes);
    memory->common_bytes -= bytes;
    copies->round_lost_bytes += bytes;
    bytes = MIN(bytes, copies->duplicate_bytes);
    copies->duplicate_bytes -= bytes;
    return bytes;
}

static void add_fork(struct copies *copies, const struct process *child, int64_t huge_bytes) {
    const struct process *parent = child->memory->forked_from;
    int64_t private_bytes = process_private_bytes(child), inherited_bytes = 0;
    if (parent && parent->memory->sampled) {
        /* What it has beyond its parent came in huge pages, or the parent grew after its own sample. */
        inherited_bytes = private_bytes - child->memory->faults * getpagesize();
        inherited_bytes -= MIN(MAX(inherited_bytes - process_private_bytes(parent), 0), huge_bytes);
        inherited_bytes = MAX(inherited_bytes, 0);
        parent->memory->has_forked = true;
        parent->memory->common_bytes = MAX(parent->memory->common_bytes, inherited_bytes);
    }
    copies->orphans |= !parent || !parent->memory->sampled;
    child->memory->common_bytes = private_bytes;
    copies->duplicate_bytes += inherited_bytes;
    copies->round_doubt_bytes += inherited_bytes;
    add_doubt(copies, private_bytes - inherited_bytes);
    /* The last round did not know of it, but saw the others' shares shrink. */
    if (child->start_ticks <= copies->round_end_ticks)
        copies->unchecked_bytes += inherited_bytes;
}

/* A fault that did not make the process larger may have copied a page. */
static void follow_process(struct copies *copies, const struct process *process, int64_t huge_bytes) {
    struct process_memory *memory = process->memory;
    bool new_fork = memory->forked && memory->last.private_bytes == 0;
    int64_t faulted_bytes = (memory->faults - memory->last.faults) * getpagesize();
    int64_t growth_bytes = process_private_bytes(process) - memory->last.private_bytes;
    int64_t mapped_bytes = process->rss_bytes - process->anonymous_bytes - memory->last.mapped_bytes;
    int64_t mapping_bytes = MIN(MAX(mapped_bytes, 0) / FAULT_AROUND_PAGES, faulted_bytes);
    if (!new_fork && faulted_bytes - mapping_bytes > growth_bytes)
        add_doubt(copies, lose(copies, memory, faulted_bytes - mapping_bytes - growth_bytes));
    /* A huge page is one fault, and may stand where common pages were, or map more of a file. */
    if (faulted_bytes > 0)
        copies->unchecked_bytes += MIN(huge_bytes + mapping_bytes, memory->common_bytes);
}

void copies_follow(struct copies *copies, const struct snapshot *snapshot,
                   const struct footprint_sums *sums) {
    assert(copies && snapshot && sums);
    copies->changing = sums->faulted_bytes >= FOOTPRINT_MIB;
    FOREACH (process, snapshot->processes, snapshot->count) {
        struct process_memory *memory = (*process)->memory;
        if (!TAKE_VALUE(memory->sampled, true) && memory->forked)
            add_fork(copies, *process, sums->huge_bytes);
    }
    FOREACH (process, snapshot->processes, snapshot->count)
        if ((*process)->memory->common_bytes > 0)
            follow_process(copies, *process, sums->huge_bytes);
}

void copies_forget(struct copies *copies, const struct process *process) {
    assert(copies && process);
    /* Some of its pages may have been its own after all. */
    add_doubt(copies, lose(copies, process->memory, INT64_MAX) / 2);
}

static void read_process(struct round *round, struct reading *reading) {
    struct proc_rollup rollup = {0};
    int r = proc_read_rollup(reading->thread, &rollup);
    if (r == -EACCES || r == -EPERM) {
        round->refused = true;
        reading->common_bytes = reading->private_bytes;
        return;
    }
    /* The file's Swap also has shared memory, which its SwapPss leaves out. */
    int64_t swap_bytes = MIN(rollup.swap_bytes, reading->swap_bytes);
    round->freed_bytes += MAX(reading->private_bytes - rollup.anonymous_bytes - rollup.swap_bytes, 0);
    reading->duplicate_bytes =
        rollup.anonymous_bytes - rollup.anonymous_share_bytes + MAX(swap_bytes - rollup.swap_share_bytes, 0);
    reading->common_bytes = MIN(2 * reading->duplicate_bytes, rollup.common_bytes + swap_bytes);
}

static void round_run(void *argument) {
    struct round *round = argument;
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    FOREACH (reading, round->readings, round->count)
        read_process(round, reading);
    /* One that ended meanwhile left its share of the common pages to those that were read after it. */
    FOREACH (reading, round->readings, round->count) {
        int64_t virtual_pages = 0;
        proc_read_field(reading->thread, "statm", "", &virtual_pages);
        round->freed_bytes += virtual_pages == 0 ? reading->duplicate_bytes : 0;
        round->duplicate_bytes += reading->duplicate_bytes;
    }
    round->end_ticks = host_now_ticks();
    round->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static bool may_have_copies(const struct copies *copies, const struct process *process) {
    const struct process_memory *memory = process->memory;
    return !memory->borrowed && (memory->forked || memory->has_forked || copies->orphans);
}

static void start_round_if_allowed(struct copies *copies, const struct snapshot *snapshot, int64_t factor) {
    size_t count = 0;
    int64_t rss_bytes = 0;
    FOREACH (process, snapshot->processes, snapshot->count) {
        count += may_have_copies(copies, *process);
        rss_bytes += may_have_copies(copies, *process) ? (*process)->rss_bytes : 0;
    }
    /* A reading of a tree that is still changing is soon out of date, so half the savings are kept for later.
     */
    int64_t reserve_ns =
        copies->changing && snapshot->changed ? BUDGET_SAVINGS_NS / BUDGET_PAUSE_FACTOR / 2 : 0;
    if (!budget_allows(&copies->budget, snapshot->now_ns,
                       budget_rollup_ns(count, rss_bytes) * factor + reserve_ns))
        return;
    struct round *round = copies->round = xcalloc(1, sizeof(*round) + count * sizeof(*round->readings));
    FOREACH (process, snapshot->processes, snapshot->count)
        if (may_have_copies(copies, *process))
            round->readings[round->count++] = (struct reading){
                (*process)->thread, process_private_bytes(*process), (*process)->memory->swap_bytes};
    copies->cost_factor = factor;
    copies->round_end_ticks = UINT64_MAX;
    copies->round_lost_bytes = copies->round_doubt_bytes = copies->unchecked_bytes = 0;
    copies->offload = offload_start(round_run, free, round);
}

/* Both lists are in the order in which the processes were found. */
static void take_common_bytes(const struct round *round, const struct snapshot *snapshot) {
    size_t at = 0;
    FOREACH (reading, round->readings, round->count) {
        size_t found = at;
        while (found < snapshot->count && snapshot->processes[found]->thread != reading->thread)
            found++;
        if (found == snapshot->count)
            continue;
        struct process *process = snapshot->processes[found];
        process->memory->common_bytes = MIN(reading->common_bytes, process_private_bytes(process));
        at = found + 1;
    }
}

static void take_round(struct copies *copies, const struct snapshot *snapshot, int64_t tolerance) {
    const struct round *round = copies->round;
    budget_charge(&copies->budget, round->cost_ns * copies->cost_factor);
    copies->round_end_ticks = round->end_ticks;
    copies->refused = round->refused;
    if (!round->refused && round->freed_bytes <= tolerance) {
        copies->duplicate_bytes = MAX(round->duplicate_bytes - copies->round_lost_bytes, 0);
        copies->doubt_bytes = copies->round_doubt_bytes;
        take_common_bytes(round, snapshot);
    }
    offload_release(TAKE_POINTER(copies->offload));
}

/* The footprint is at least that of the largest process. A count beyond that may still be right, if a process
 * grew after it was sampled, so the excess becomes doubt. */
static void limit(struct copies *copies, const struct footprint_sums *sums) {
    int64_t most = sums->anonymous_bytes + sums->swap_bytes - sums->largest_private_bytes;
    add_doubt(copies, MAX(copies->duplicate_bytes - most, 0));
    copies->duplicate_bytes = MIN(copies->duplicate_bytes, most);
    copies->unchecked_bytes = MIN(copies->unchecked_bytes, copies->duplicate_bytes);
}

static int64_t doubt_of(const struct copies *copies, const struct footprint_sums *sums) {
    int64_t private_bytes = sums->anonymous_bytes + sums->swap_bytes - copies->duplicate_bytes;
    return MIN(copies->doubt_bytes, private_bytes - sums->largest_private_bytes);
}

/* The tree has no more than the whole host has. That settles most of the doubt about a tree so large that the
 * budget seldom allows a reading. It is not kept, since memory may have been freed between the two reads. */
static void settle_by_host(const struct snapshot *snapshot, int64_t private_bytes,
                           struct duplicates *duplicates) {
    const struct host_memory *host = host_memory_at(snapshot->now_ns);
    if (host->anonymous_bytes <= 0 || host->swap_bytes < 0)
        return;
    int64_t excess_bytes = private_bytes - host->anonymous_bytes - host->swap_bytes;
    excess_bytes = MIN(MAX(excess_bytes, 0), duplicates->doubt_bytes);
    duplicates->bytes += excess_bytes;
    duplicates->doubt_bytes -= excess_bytes;
}

struct duplicates copies_count(struct copies *copies, const struct snapshot *snapshot,
                               const struct footprint_sums *sums, int64_t peak_bytes) {
    assert(copies && snapshot && sums);
    limit(copies, sums);
    int64_t sum_bytes = sums->anonymous_bytes + sums->swap_bytes, before_bytes = copies->duplicate_bytes;
    int64_t tolerance = footprint_tolerance(sum_bytes - before_bytes);
    bool hurried = sum_bytes - before_bytes + copies->unchecked_bytes > peak_bytes + tolerance;
    if (!copies->offload && doubt_of(copies, sums) + copies->unchecked_bytes > tolerance)
        start_round_if_allowed(copies, snapshot, (hurried ? 1 : UNHURRIED_FACTOR) * instances);
    if (copies->offload && offload_wait(copies->offload, budget_deadline_ns(snapshot))) {
        take_round(copies, snapshot, tolerance);
        limit(copies, sums);
    }

    struct duplicates result = {copies->duplicate_bytes, doubt_of(copies, sums),
                                .gain_bytes = copies->duplicate_bytes - before_bytes};
    tolerance = footprint_tolerance(sum_bytes - result.bytes);
    result.awaited =
        copies->offload || (!copies->refused && result.doubt_bytes + copies->unchecked_bytes > tolerance);
    if (result.doubt_bytes > tolerance)
        settle_by_host(snapshot, sum_bytes - result.bytes, &result);
    return result;
}
