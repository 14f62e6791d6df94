/* Memory that came and went between two samples. The kernel keeps each process's highest RSS, but that has
 * mapped files in it and no date. Page faults supply both: memory cannot grow by more than they bring, and a
 * fault on a cached file maps many pages at once, so files add little to that bound. */
#pragma once

#include "collectors/process/footprint_sums.h"

/* Starts as {0}. */
struct spikes {
    int64_t high_water_bytes; /* the highest RSS that a live process has shown */
    int64_t departed_bytes;   /* the RSS of the largest process to end since the sample before */
    int64_t departed_file_bytes;

    /* For a high-water mark that arrives long after its process ended. Over all the intervals in which that
     * can have been: the most that the other processes held, and the most that page faults allow. */
    int64_t others_bytes, faults_allow_bytes;

    /* The highest footprint if the processes that ended unseen in one interval were all alive at once. */
    int64_t together_bytes;
};

void spikes_forget(struct spikes *spikes, const struct process *process);

/* How far the live processes rose above both this sample and the one before. Call it before their `last`
 * figures are renewed. */
int64_t spikes_of_live(struct spikes *spikes, const struct snapshot *snapshot,
                       const struct footprint_sums *sums);

/* The highest footprint that processes which have ended can have caused, or 0. `before_bytes` is the
 * footprint at the sample before. */
int64_t spikes_of_ended(struct spikes *spikes, const struct snapshot *snapshot,
                        const struct footprint_sums *sums, int64_t before_bytes);
