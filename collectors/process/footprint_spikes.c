#include "collectors/process/footprint_spikes.h"

#include <assert.h>

#include "core/base/cleanup.h"
#include "kernel/procfs/host_memory.h"

/* The page faults that starting a program takes, even an interpreter. Many small children in a row are thus
 * not taken for one large child. */
#define START_BYTES (4 * FOOTPRINT_MIB)

void spikes_forget(struct spikes *spikes, const struct process *process) {
    assert(spikes && process);
    if (process->rss_bytes <= spikes->departed_bytes)
        return;
    spikes->departed_bytes = process->rss_bytes;
    spikes->departed_file_bytes = process_file_bytes(process);
}

static int64_t spike_of(const struct process *process, int64_t huge_bytes) {
    const struct process_memory *memory = process->memory;
    int64_t file_bytes = MAX(process_file_bytes(process), memory->last.file_bytes);
    int64_t faults = memory->faults - memory->last.faults;
    int64_t faulted_bytes =
        faults * getpagesize() + MIN(huge_bytes, MIN(faults, INT32_MAX) * host_huge_page_bytes());
    int64_t highest = MIN(memory->high_water_bytes - file_bytes, memory->last.resident_bytes + faulted_bytes);
    return MAX(highest - MAX(process_resident_bytes(process), memory->last.resident_bytes), 0);
}

int64_t spikes_of_live(struct spikes *spikes, const struct snapshot *snapshot,
                       const struct footprint_sums *sums) {
    assert(spikes && snapshot && sums);
    int64_t bytes = 0;
    FOREACH (process, snapshot->processes, snapshot->count) {
        const struct process_memory *memory = (*process)->memory;
        spikes->high_water_bytes =
            MAX(spikes->high_water_bytes, MAX(memory->high_water_bytes, (*process)->rss_bytes));
        if (memory->high_water_bytes > memory->last.high_water_bytes)
            bytes += spike_of(*process, sums->huge_bytes);
    }
    return bytes;
}

int64_t spikes_of_ended(struct spikes *spikes, const struct snapshot *snapshot,
                        const struct footprint_sums *sums, int64_t before_bytes) {
    assert(spikes && snapshot && sums);
    int64_t departed_bytes = TAKE_VALUE(spikes->departed_bytes, 0);
    int64_t file_bytes = TAKE_VALUE(spikes->departed_file_bytes, 0);
    /* The largest process to end is taken to be the one that grew. Its files are in its high-water mark. */
    int64_t others_bytes = MAX(before_bytes - departed_bytes, -file_bytes);
    int64_t unseen_bytes = sums->unseen_bytes + (sums->unseen_bytes > 0 ? sums->huge_bytes : 0);
    if (departed_bytes + unseen_bytes >= spikes->high_water_bytes)
        spikes->others_bytes = MAX(spikes->others_bytes, others_bytes);
    spikes->faults_allow_bytes =
        MAX(spikes->faults_allow_bytes, before_bytes + sums->faulted_bytes + sums->huge_bytes);

    int64_t bytes = 0;
    if (snapshot->high_water_bytes >
            spikes->high_water_bytes + footprint_tolerance(spikes->high_water_bytes) ||
        spikes->high_water_bytes == 0)
        bytes =
            MIN(spikes->others_bytes + snapshot->high_water_bytes - file_bytes, spikes->faults_allow_bytes);

    /* A smaller process leaves no high-water mark, only its faults. */
    int64_t beyond_starts_bytes = sums->unseen_bytes - snapshot->host_births * START_BYTES;
    if (beyond_starts_bytes <= 0)
        return bytes;
    int64_t largest_bytes = MAX(snapshot->high_water_bytes, spikes->high_water_bytes);
    int64_t faults_allow_bytes = before_bytes + beyond_starts_bytes;
    int64_t all_bytes = others_bytes + largest_bytes * (snapshot->host_births + 1);
    spikes->together_bytes =
        MAX(spikes->together_bytes, snapshot->host_births > 1 ? MIN(all_bytes, faults_allow_bytes) : 0);
    return MAX(bytes, MIN(others_bytes + largest_bytes, faults_allow_bytes));
}
