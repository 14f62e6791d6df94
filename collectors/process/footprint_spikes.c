#include "collectors/process/footprint_spikes.h"

#include <assert.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "kernel/procfs/host_memory.h"

/* The page faults that starting a program takes, even an interpreter. Many small children in a row are thus
 * not taken for one large child. */
#define START_BYTES (4 * FOOTPRINT_MIB)

/* A sampled process with at least this part of the high-water mark may have reached it before it ended. */
#define LARGE_DIVISOR 8

struct endings {
    /* The processes that have ended since the sample before. */
    struct departed {
        int64_t rss_bytes, file_bytes,
            counted_bytes; /* of the largest; the last is its part of the footprint */
        int64_t large_count;
        int64_t common_bytes; /* the most that one of them had in common with a fork */
        int64_t room_bytes;   /* what they can have added since, by growing and by copying common pages */
    } departed;

    /* Their page faults can reach the totals a sample later. */
    int64_t late_base_bytes, late_room_bytes;

    /* For a high-water mark that arrives long after its process ended. Over all the intervals in which that
     * can have been: the most that the other processes held, and the most large ones that ended. */
    int64_t others_bytes, large_count;

    int64_t together_bytes;
};

static struct endings *endings_of(struct spikes *spikes) {
    return spikes->endings = spikes->endings ?: NEW(struct endings);
}

void spikes_done(struct spikes *spikes) {
    assert(spikes);
    free(TAKE_POINTER(spikes->endings));
}

void spikes_forget(struct spikes *spikes, const struct process *process, int64_t shared_bytes) {
    assert(spikes && process);
    struct departed *departed = &endings_of(spikes)->departed;
    /* One that was mostly mapping shared memory went on to map pages that count once for all processes. */
    bool mapping = process->memory->shared_bytes > process->anonymous_bytes;
    /* A shell's small forks come and go all the time, and the faults of the next ones are not theirs. */
    int64_t common_bytes = process->memory->common_bytes >= START_BYTES ? process->memory->common_bytes : 0;
    departed->room_bytes += common_bytes;
    departed->common_bytes = MAX(departed->common_bytes, common_bytes);
    if (!mapping &&
        process->anonymous_bytes >= MAX(spikes->high_water_bytes / LARGE_DIVISOR, FOOTPRINT_MIB)) {
        departed->large_count++;
        departed->room_bytes += MAX(spikes->high_water_bytes - process->rss_bytes, 0);
    }
    if (process->rss_bytes <= departed->rss_bytes)
        return;
    departed->rss_bytes = process->rss_bytes;
    departed->file_bytes = process_file_bytes(process);
    departed->counted_bytes =
        process->anonymous_bytes + (mapping ? shared_bytes : process->memory->shared_bytes);
}

/* Without a new mark, a process can still have gone back to an earlier height, as far as its faults allow. */
static int64_t spike_of(const struct process *process, int64_t huge_bytes) {
    struct process_memory *memory = process->memory;
    bool new_mark = memory->high_water_bytes > memory->last.high_water_bytes;
    int64_t file_bytes = MAX(process_file_bytes(process), memory->last.file_bytes);
    int64_t faults = memory->faults - memory->last.faults;
    int64_t faulted_bytes =
        faults * getpagesize() + MIN(huge_bytes, MIN(faults, INT32_MAX) * host_huge_page_bytes());
    int64_t highest = MIN(memory->high_water_bytes - file_bytes, memory->last.resident_bytes + faulted_bytes);
    highest = new_mark ? highest : MIN(highest, memory->highest_bytes - memory->swap_bytes);
    int64_t sampled = MAX(process_resident_bytes(process), memory->last.resident_bytes);
    /* New pages that have gone to swap have left the resident set, but are still in the footprint. */
    int64_t kept_bytes = MAX(process_private_bytes(process) - memory->last.private_bytes, 0);
    int64_t spike_bytes = MAX(MIN(highest - sampled, faulted_bytes - kept_bytes), 0);
    int64_t held_bytes = MAX(sampled + spike_bytes, process_resident_bytes(process) + memory->swap_bytes);
    memory->highest_bytes = MAX(memory->highest_bytes, held_bytes);
    return spike_bytes;
}

int64_t spikes_of_live(struct spikes *spikes, const struct snapshot *snapshot,
                       const struct footprint_sums *sums) {
    assert(spikes && snapshot && sums);
    int64_t bytes = 0;
    FOREACH (process, snapshot->processes, snapshot->count) {
        const struct process_memory *memory = (*process)->memory;
        spikes->high_water_bytes =
            MAX(spikes->high_water_bytes, MAX(memory->high_water_bytes, (*process)->rss_bytes));
        if (memory->high_water_bytes > memory->last.high_water_bytes || memory->faults > memory->last.faults)
            bytes += spike_of(*process, sums->huge_bytes);
    }
    return bytes;
}

/* The kernel gives only the highest mark among the processes that have ended, and under `run` only at the
 * end. The largest process to end is taken to be the one that set it. */
static int64_t by_new_high_water(struct spikes *spikes, const struct snapshot *snapshot, int64_t file_bytes) {
    const struct endings *endings = spikes->endings;
    int64_t rise_bytes = snapshot->high_water_bytes - spikes->high_water_bytes;
    if (rise_bytes <= (spikes->high_water_bytes ? footprint_tolerance(spikes->high_water_bytes) : 0))
        return 0;
    spikes->high_water_bytes = snapshot->high_water_bytes;
    int64_t bytes = endings->others_bytes + snapshot->high_water_bytes - file_bytes +
                    MAX(endings->large_count - 1, 0) * rise_bytes;
    return MIN(bytes, spikes->faults_allow_bytes);
}

/* Processes that the last sample saw went on growing, or copying pages, until they ended. */
static int64_t by_last_moments(struct endings *endings, const struct departed *departed, int64_t before_bytes,
                               int64_t unseen_bytes) {
    int64_t room_bytes = departed->room_bytes + endings->late_room_bytes;
    int64_t added_bytes = MIN(unseen_bytes, room_bytes);
    int64_t bytes = MAX(before_bytes, endings->late_base_bytes) + added_bytes;
    bool may_be_late = departed->room_bytes > 0 && unseen_bytes < footprint_tolerance(departed->room_bytes);
    endings->late_room_bytes = may_be_late ? departed->room_bytes : 0;
    endings->late_base_bytes = may_be_late ? before_bytes : 0;
    return added_bytes > 0 ? bytes : 0;
}

/* A process that no sample saw, and that set no new mark, leaves only its page faults. */
static int64_t by_unseen_faults(const struct spikes *spikes, const struct snapshot *snapshot,
                                int64_t others_bytes, int64_t faults_allow_bytes) {
    struct endings *endings = spikes->endings;
    int64_t all_bytes = others_bytes + spikes->high_water_bytes * snapshot->host_births;
    endings->together_bytes = MAX(endings->together_bytes, MIN(all_bytes, faults_allow_bytes));
    return MIN(others_bytes + spikes->high_water_bytes, faults_allow_bytes);
}

int64_t spikes_of_ended(struct spikes *spikes, const struct snapshot *snapshot,
                        const struct footprint_sums *sums, int64_t before_bytes) {
    assert(spikes && snapshot && sums);
    spikes->faults_allow_bytes =
        MAX(spikes->faults_allow_bytes, before_bytes + sums->faulted_bytes + sums->huge_bytes);
    if (!spikes->endings && sums->unseen_bytes == 0 && snapshot->high_water_bytes <= spikes->high_water_bytes)
        return 0;

    struct endings *endings = endings_of(spikes);
    struct departed departed = TAKE_VALUE(endings->departed, (struct departed){0});
    /* A pool that was still starting may have made more forks. */
    departed.room_bytes += departed.common_bytes * snapshot->host_births;
    int64_t others_bytes = MAX(before_bytes - departed.counted_bytes, 0);
    int64_t most_unseen_bytes = sums->unseen_bytes + (sums->unseen_bytes > 0 ? sums->huge_bytes : 0);
    if (departed.rss_bytes + most_unseen_bytes >= spikes->high_water_bytes) {
        endings->others_bytes = MAX(endings->others_bytes, others_bytes);
        endings->large_count = MAX(endings->large_count, departed.large_count);
    }
    int64_t bytes = by_new_high_water(spikes, snapshot, departed.file_bytes);
    int64_t other = by_last_moments(endings, &departed, before_bytes, sums->unseen_bytes);
    bytes = MAX(bytes, other);

    int64_t beyond_starts_bytes = sums->unseen_bytes - snapshot->host_births * START_BYTES;
    if (beyond_starts_bytes <= 0)
        return bytes;
    other = by_unseen_faults(spikes, snapshot, others_bytes - departed.file_bytes,
                             before_bytes + beyond_starts_bytes);
    return MAX(bytes, other);
}

int64_t spikes_if_together(const struct spikes *spikes) {
    assert(spikes);
    return spikes->endings ? spikes->endings->together_bytes : 0;
}
