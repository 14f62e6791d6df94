/* When one `run` is inside another, the outer one counts the inner one's usage too. A sink sees both reports
 * and skips the inner one, but to Prometheus they are just two workers, and a sum over the job would be too
 * high. So `run` tells its command, through the environment, where its attempt is exported, and an agent
 * inside keeps its own reports away from those places. */
#pragma once

#include "core/model/report.h"

/* Notes in the environment that this attempt is pushed to the destination that has this hash. */
void nesting_announce(uint64_t destination_hash, const struct report *report);

/* Is the report within an attempt of its own run that was announced for that destination? */
bool nesting_hides(uint64_t destination_hash, const struct report *report);

/* The same two for a Prometheus textfile. All the textfiles of one folder are one destination. */
void nesting_announce_textfile(const char *path, const struct report *report);
bool nesting_hides_from_textfile(const char *path, const struct report *report);
