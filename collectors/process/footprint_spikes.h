/* Memory that came and went between two samples. The kernel keeps each process's highest RSS, but that has
 * mapped files in it and no date. Page faults supply both: memory cannot grow by more than they bring, and a
 * fault on a cached file maps many pages at once, so files add little to that bound. */
#pragma once

#include "collectors/process/footprint_sums.h"

/* Starts as {0}. */
struct spikes {
    int64_t high_water_bytes;   /* the highest RSS that any process is known to have had */
    struct endings *endings;    /* NULL until a process has ended */
    int64_t faults_allow_bytes; /* the highest footprint that the page faults of any one interval allow */
};

void spikes_done(struct spikes *spikes);

/* `shared_bytes` is the shared part of the footprint at the sample before. */
void spikes_forget(struct spikes *spikes, const struct process *process, int64_t shared_bytes);

/* How far the live processes rose above both this sample and the one before. Call it before their `last`
 * figures are renewed. */
int64_t spikes_of_live(struct spikes *spikes, const struct snapshot *snapshot,
                       const struct footprint_sums *sums);

/* The highest footprint that processes which have ended can have caused, or 0. `before_bytes` is the
 * footprint at the sample before. */
int64_t spikes_of_ended(struct spikes *spikes, const struct snapshot *snapshot,
                        const struct footprint_sums *sums, int64_t before_bytes);

/* The highest footprint if the processes that ended unseen in one interval were all alive at once. Their page
 * faults cannot tell that from one running after another, so the peak does not assume it. */
int64_t spikes_if_together(const struct spikes *spikes);
