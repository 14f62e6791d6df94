/* Notes in an attempt's working report what its series read between two reports. A series is noted only once
 * it has moved since the last report, so a worker that is idle has no samples and costs nothing here.
 *
 * `sent` is the attempt's last report, or NULL. Times count from the attempt's start. */
#pragma once

#include "core/model/packed_report.h"

/* Call it after a sample. `previous_ms` is the time of the sample before, even if that found the tree idle.
 */
void recorder_note(struct report *working, const struct packed_report *sent, int64_t previous_ms,
                   int64_t now_ms);

/* Leaves the samples that the working report is to be sent with. It must have its `elapsed_ms`. */
void recorder_finish(struct report *working, const struct packed_report *sent);

/* Has the peak of memory run far ahead of the last report? Whatever ends such a worker, such as systemd-oomd
 * or a scheduler, may kill an agent beside it too, and the samples that wait for the next report with it. */
bool recorder_is_urgent(const struct report *working, const struct packed_report *sent);
