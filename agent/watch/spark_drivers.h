/* Holds a Spark driver back until its application's id is known, so that it joins the run of its executors.
 *
 * An executor has the id on its command line. A driver is given it some seconds after its start, and keeps it
 * in its heap. spark_lookup.h finds it out. The wait costs no usage, since a worker counts from its own
 * start.
 */
#pragma once

#include "agent/watch/attempt_starter.h"

/* Starts as {0}. */
struct spark_drivers {
    struct spark_driver *items;
    size_t count, capacity;
};

void spark_drivers_done(struct spark_drivers *drivers);

/* Returns true if the process that `watch` has matched is a driver without an id, and is taken care of. */
bool spark_drivers_hold(struct spark_drivers *drivers, const struct starter *starter, struct watch *watch,
                        pid_t pid, uint64_t start_ticks, const struct process_info *info);

/* Call it at each sample. Returns whether it has started a worker. */
bool spark_drivers_poll(struct spark_drivers *drivers, struct starter *starter);
