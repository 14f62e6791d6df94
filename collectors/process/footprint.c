/* The memory that a worker must be given, with each page counted once. docs/memory.md explains the method.
 *
 * It starts from the sum of what the tracker has read of each process. footprint_copies takes off what forks
 * have in common, footprint_shared supplies shared memory and tmpfs, and footprint_spikes raises the peak for
 * what happened between samples. */
#include <math.h>

#include "collectors/collector.h"
#include "collectors/process/footprint_copies.h"
#include "collectors/process/footprint_shared.h"
#include "collectors/process/footprint_spikes.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/model/report.h"
#include "kernel/procfs/host_memory.h"

#define SHARED_KEY "memory_bytes{kind=\"shared\"}"
#define FILE_KEY "memory_bytes{kind=\"file\"}"

/* Every process maps some code that others map too, which is not worth a remark. */
#define FILE_TOLERANCE_BYTES (64 * FOOTPRINT_MIB)

/* Children that run one after another take as many page faults as children that run at once. */
#define TOGETHER_TOLERANCE_BYTES (32 * FOOTPRINT_MIB)

static const char *const forks_reason =
    "forked processes may have copied pages since they were last measured, so this is an upper bound";
static const char *const lagging_reason =
    "forked processes may have copied pages since they were last measured; the next measurement will tell";
static const char *const spike_reason =
    "the peak came between samples, so it is worked out from high-water marks and page faults";
static const char *const together_reason =
    "processes that lived between samples may have held more together; shorten --interval to see them";
static const char *const hugetlb_reason = "huge pages that several processes map may count more than once";
static const char *const file_reason = "a page that several processes map may count more than once";

struct parts {
    int64_t anonymous_bytes, shared_bytes, swap_bytes, hugetlb_bytes;
    const char *approximate;
};

struct footprint {
    struct copies *copies; /* NULL unless a fork is alive */
    struct shared_watch shared;
    struct spikes spikes;
    int64_t faults;           /* of the tree, at the sample before */
    int64_t huge_allocations; /* of the host, at the last sample that had faults; -1 before the first */

    /* The last figures, which stand while the tree does not change. */
    struct parts parts;
    int64_t file_bytes;
    int64_t base_bytes; /* their sum, less what a reading of the forks has yet to confirm */

    int64_t peak_bytes, exact_peak_bytes;
    const char *peak_reason; /* why `peak_bytes` is only a bound */

    /* The highest bound that waits for a reading of the forks. A peak never falls, so it is held back. */
    int64_t pending_bytes, pending_doubt_bytes;

    bool sampled, seen_alive, awaiting, file_is_loose;
    bool marked_gauge, marked_peak, marked_file;
};

static int64_t parts_sum(const struct parts *parts) {
    return parts->anonymous_bytes + parts->shared_bytes + parts->swap_bytes + parts->hugetlb_bytes;
}

static int64_t figure_or_zero(const struct series_map *map, const char *key) {
    const struct series *series = MAP_FIND(map, key);
    return series ? (int64_t)fmin(fmax(value_to_double(series->value), 0), 0x1p60) : 0;
}

/* Under `run`, the host's count before the command started. */
static int64_t huge_allocations_at_launch = -1;

static int footprint_prepare(UNUSED const struct collector_context *context, UNUSED struct error *error) {
    huge_allocations_at_launch = host_huge_allocations_at(clock_monotonic_ns());
    return 0;
}

static int footprint_open(const struct collector_context *context, void **ret_state,
                          UNUSED struct error *error) {
    struct footprint *footprint = *ret_state = NEW(struct footprint);
    footprint->huge_allocations = huge_allocations_at_launch;
    const struct measures *earlier = &context->report->measures;
    footprint->peak_bytes = footprint->exact_peak_bytes =
        figure_or_zero(&earlier->peaks, "footprint_peak_bytes");
    shared_watch_init(&footprint->shared, context->report->started_ms,
                      figure_or_zero(&earlier->gauges, SHARED_KEY));
    return 0;
}

static void footprint_close(void *state) {
    struct footprint *footprint = state;
    copies_free(footprint->copies);
    shared_watch_done(&footprint->shared);
    spikes_done(&footprint->spikes);
    free(footprint);
}

static void footprint_forget(void *state, const struct process *process, UNUSED struct emitter *out) {
    struct footprint *footprint = state;
    process->memory->sampled = false;
    spikes_forget(&footprint->spikes, process, footprint->parts.shared_bytes);
    if (footprint->copies)
        copies_forget(footprint->copies, process);
}

static void add_process(struct footprint_sums *sums, const struct process *process) {
    const struct process_memory *memory = process->memory;
    sums->anonymous_bytes += process->anonymous_bytes;
    sums->swap_bytes += memory->swap_bytes;
    sums->shared_bytes += memory->shared_bytes;
    sums->hugetlb_bytes += memory->hugetlb_bytes;
    sums->file_bytes += process_file_bytes(process);
    sums->largest_private_bytes = MAX(sums->largest_private_bytes, process_private_bytes(process));
    sums->largest_shared_bytes = MAX(sums->largest_shared_bytes, memory->shared_bytes);
    sums->largest_hugetlb_bytes = MAX(sums->largest_hugetlb_bytes, memory->hugetlb_bytes);
    sums->largest_file_bytes = MAX(sums->largest_file_bytes, process_file_bytes(process));
    sums->any_forked |= memory->forked && !memory->borrowed;
    sums->any_baselined |= process->baselined;
}

static struct footprint_sums add_up(struct footprint *footprint, const struct snapshot *snapshot) {
    struct footprint_sums sums = {0};
    int64_t live_faults = 0;
    FOREACH (process, snapshot->processes, snapshot->count) {
        const struct process_memory *memory = (*process)->memory;
        add_process(&sums, *process);
        if (memory->sampled || !(*process)->baselined)
            live_faults += memory->faults - memory->last.faults;
    }
    int64_t total = snapshot->usage.of[USAGE_MINOR_FAULTS] + snapshot->usage.of[USAGE_MAJOR_FAULTS];
    int64_t faults = total - TAKE_VALUE(footprint->faults, total);
    if (faults > 0 || footprint->huge_allocations < 0) {
        int64_t allocations = host_huge_allocations_at(snapshot->now_ns);
        int64_t before = TAKE_VALUE(footprint->huge_allocations, allocations);
        sums.huge_bytes =
            before < 0 ? 0 : MIN(allocations - before, MIN(faults, INT32_MAX) * host_huge_page_bytes());
    }
    sums.faulted_bytes = faults * getpagesize();
    /* A first sample after a restart also has the faults of the time in which no agent watched. */
    if (footprint->sampled || !sums.any_baselined)
        sums.unseen_bytes = MAX(faults - live_faults, 0) * getpagesize();
    return sums;
}

static void remember(const struct snapshot *snapshot) {
    FOREACH (each, snapshot->processes, snapshot->count) {
        const struct process *process = *each;
        struct process_memory *memory = process->memory;
        memory->sampled = true;
        memory->last.private_bytes = process_private_bytes(process);
        memory->last.resident_bytes = process_resident_bytes(process);
        memory->last.file_bytes = process_file_bytes(process);
        memory->last.mapped_bytes = process->rss_bytes - process->anonymous_bytes;
        memory->last.high_water_bytes = memory->high_water_bytes;
        memory->last.faults = memory->faults;
    }
}

static struct duplicates count_duplicates(struct footprint *footprint, const struct snapshot *snapshot,
                                          const struct footprint_sums *sums, int64_t other_bytes) {
    if (!sums->any_forked || snapshot->count < 2) {
        copies_free(TAKE_POINTER(footprint->copies));
        return (struct duplicates){0};
    }
    if (!footprint->copies)
        footprint->copies = copies_new();
    if (snapshot->changed)
        copies_follow(footprint->copies, snapshot, sums);
    return copies_count(footprint->copies, snapshot, sums, footprint->peak_bytes - other_bytes);
}

/* Processes can share huge pages too, but the tree has no more of them than the host has in use. */
static void count_hugetlb(const struct snapshot *snapshot, const struct footprint_sums *sums,
                          struct parts *parts) {
    parts->hugetlb_bytes = sums->hugetlb_bytes;
    if (sums->hugetlb_bytes == sums->largest_hugetlb_bytes)
        return;
    int64_t host_bytes = host_memory_at(snapshot->now_ns)->hugetlb_bytes;
    if (host_bytes >= 0)
        parts->hugetlb_bytes = MAX(MIN(sums->hugetlb_bytes, host_bytes), sums->largest_hugetlb_bytes);
    if (parts->hugetlb_bytes > sums->largest_hugetlb_bytes)
        parts->approximate = hugetlb_reason;
}

/* Nothing tells which of the two kinds the duplicates are, so each loses its share. */
static void take_off(struct parts *parts, int64_t bytes) {
    if (bytes <= 0)
        return;
    double swap_share = (double)parts->swap_bytes / (double)(parts->anonymous_bytes + parts->swap_bytes);
    int64_t swap_bytes = MIN((int64_t)((double)bytes * swap_share), parts->swap_bytes);
    parts->swap_bytes -= swap_bytes;
    parts->anonymous_bytes = MAX(parts->anonymous_bytes - (bytes - swap_bytes), 0);
}

/* `reason` is NULL for a figure that was measured. */
static void raise_peak(struct footprint *footprint, int64_t bytes, const char *reason) {
    if (!reason)
        footprint->exact_peak_bytes = MAX(footprint->exact_peak_bytes, bytes);
    else if (bytes > footprint->peak_bytes || !footprint->peak_reason)
        footprint->peak_reason = reason;
    footprint->peak_bytes = MAX(footprint->peak_bytes, bytes);
}

/* A reading takes back what it shows to have been no copies. What is left counts once no reading is to come.
 */
static void settle_pending(struct footprint *footprint, const struct duplicates *duplicates, bool waiting) {
    int64_t excess_bytes = MIN(MAX(duplicates->gain_bytes, 0), footprint->pending_doubt_bytes);
    footprint->pending_bytes -= excess_bytes;
    footprint->pending_doubt_bytes -= excess_bytes;
    if (waiting || footprint->pending_bytes == 0)
        return;
    raise_peak(footprint, TAKE_VALUE(footprint->pending_bytes, 0), forks_reason);
    footprint->pending_doubt_bytes = 0;
}

/* Takes the sample into the peak, with the spikes since the one before. While a reading is awaited, the gauge
 * is kept from passing the peak. A spike is not added to such a gauge, or each would raise the next one's
 * base. */
static void follow_peak(struct footprint *footprint, const struct duplicates *duplicates, int64_t spike_bytes,
                        bool final, struct parts *parts) {
    int64_t bytes = parts_sum(parts);
    bool doubtful = duplicates->doubt_bytes > footprint_tolerance(bytes);
    bool waiting = doubtful && duplicates->awaited && !final;
    settle_pending(footprint, duplicates, duplicates->awaited && !final);
    raise_peak(footprint, bytes - (doubtful ? duplicates->doubt_bytes : 0), parts->approximate);
    if (doubtful)
        parts->approximate = forks_reason;
    if (!waiting) {
        raise_peak(footprint, bytes, parts->approximate);
    } else if (bytes + spike_bytes > MAX(footprint->peak_bytes, footprint->pending_bytes)) {
        footprint->pending_bytes = bytes + spike_bytes;
        footprint->pending_doubt_bytes = duplicates->doubt_bytes;
    }
    if (bytes > footprint->peak_bytes) {
        take_off(parts, bytes - footprint->peak_bytes);
        parts->approximate = lagging_reason;
    }
    int64_t base_bytes = bytes - (waiting ? duplicates->doubt_bytes : 0);
    int64_t before_bytes = TAKE_VALUE(footprint->base_bytes, base_bytes);
    raise_peak(footprint, MAX(base_bytes, before_bytes) + spike_bytes, spike_reason);
}

/* Takes a mark back only if it is this collector's own, and not that of an agent before a restart. */
static void mark(struct emitter *out, const char *key, const char *reason, bool *marked) {
    if (reason || *marked)
        out->approximate(out, key, reason);
    *marked = reason;
}

static const char *peak_reason(const struct footprint *footprint) {
    int64_t peak_bytes = footprint->peak_bytes, tolerance = footprint_tolerance(peak_bytes);
    int64_t together_bytes = spikes_if_together(&footprint->spikes);
    if (footprint->pending_bytes > peak_bytes + tolerance)
        return lagging_reason;
    if (peak_bytes - footprint->exact_peak_bytes > tolerance)
        return together_bytes > peak_bytes + tolerance ? together_reason : footprint->peak_reason;
    return together_bytes > 2 * peak_bytes + TOGETHER_TOLERANCE_BYTES ? together_reason : NULL;
}

static void emit_peak(struct footprint *footprint, struct emitter *out) {
    if (footprint->peak_bytes > 0)
        out->peak(out, "footprint_peak_bytes", value_integer(footprint->peak_bytes));
    mark(out, "footprint_peak_bytes", peak_reason(footprint), &footprint->marked_peak);
}

static void emit_gauges(struct footprint *footprint, struct emitter *out) {
    const struct parts *parts = &footprint->parts;
    out->gauge(out, "footprint_bytes", value_integer(parts_sum(parts)));
    out->gauge(out, "memory_bytes{kind=\"anonymous\"}", value_integer(parts->anonymous_bytes));
    out->gauge(out, SHARED_KEY, value_integer(parts->shared_bytes));
    out->gauge(out, "memory_bytes{kind=\"swap\"}", value_integer(parts->swap_bytes));
    out->gauge(out, "memory_bytes{kind=\"hugetlb\"}", value_integer(parts->hugetlb_bytes));
    out->gauge(out, FILE_KEY, value_integer(footprint->file_bytes));
    mark(out, "footprint_bytes", parts->approximate, &footprint->marked_gauge);
    mark(out, FILE_KEY, footprint->file_is_loose ? file_reason : NULL, &footprint->marked_file);
}

static void measure(struct footprint *footprint, const struct snapshot *snapshot) {
    struct footprint_sums sums = add_up(footprint, snapshot);
    bool first = !TAKE_VALUE(footprint->sampled, true);
    int64_t before_bytes = parts_sum(&footprint->parts);
    int64_t before_bound_bytes =
        footprint->parts.approximate == lagging_reason ? footprint->pending_bytes : before_bytes;

    struct shared_figures shared = shared_watch_sample(&footprint->shared, snapshot, &sums, first);
    struct parts parts = {sums.anonymous_bytes, shared.bytes, sums.swap_bytes,
                          .approximate = shared.approximate};
    count_hugetlb(snapshot, &sums, &parts);
    struct duplicates duplicates =
        count_duplicates(footprint, snapshot, &sums, parts.shared_bytes + parts.hugetlb_bytes);
    take_off(&parts, duplicates.bytes);
    int64_t spike_bytes = spikes_of_live(&footprint->spikes, snapshot, &sums) + shared.spike_bytes;
    follow_peak(footprint, &duplicates, spike_bytes, snapshot->final, &parts);

    /* A bound that still waits for a reading must not enter the peak this way. */
    before_bytes =
        footprint->pending_bytes > 0 ? before_bytes : MIN(before_bound_bytes, footprint->peak_bytes);
    raise_peak(footprint, spikes_of_ended(&footprint->spikes, snapshot, &sums, before_bytes), spike_reason);
    if (snapshot->changed)
        remember(snapshot);

    footprint->parts = parts;
    footprint->file_bytes = shared.file_bytes;
    footprint->file_is_loose = shared.file_bytes - sums.largest_file_bytes > FILE_TOLERANCE_BYTES;
    footprint->awaiting = shared.awaited || duplicates.awaited;
    footprint->seen_alive |= snapshot->count > 0;
    snapshot_set_footprint(snapshot, snapshot->count > 0 ? parts_sum(&parts) : 0, footprint->peak_bytes);
}

static int footprint_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                            UNUSED struct error *error) {
    struct footprint *footprint = state;
    if (snapshot->changed || snapshot->final || footprint->awaiting || !footprint->sampled)
        measure(footprint, snapshot);
    emit_peak(footprint, out);
    if (snapshot->count > 0)
        emit_gauges(footprint, out);
    else if (!footprint->seen_alive)
        out->unavailable(out, "footprint_bytes", "no process was seen alive, so only the peak is known");
    return footprint->awaiting ? 0 : COLLECTOR_IDLE;
}

const struct collector collector_footprint = {
    .name = "footprint",
    .help = "the memory that a worker must be given, its parts and its peak",
    .series = (const char *const[]){"footprint_bytes", "footprint_peak_bytes", "memory_bytes", NULL},
    .needs = NEEDS_MEMORY | NEEDS_HIGH_WATER | NEEDS_IO,
    .prepare = footprint_prepare,
    .open = footprint_open,
    .sample = footprint_sample,
    .forget = footprint_forget,
    .close = footprint_close,
};
