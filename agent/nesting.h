/* A `run` inside another is counted by that one too. A sink sees both reports and skips the inner one, but
 * to Prometheus they are just two workers, and a sum over the job would be too high. So `run` tells its
 * command where its attempt is exported, and an agent inside keeps its own reports from the same places. */
#pragma once

#include "agent/push/receiver.h"

/* Notes in the environment that this attempt is pushed to that destination. */
void nesting_announce(const struct destination *destination, const struct report *report);

/* Is the report within an attempt of its own run that was announced for that destination? */
bool nesting_hides(const struct destination *destination, const struct report *report);

/* The same two for a Prometheus textfile. All the textfiles of one folder are one destination. */
void nesting_announce_textfile(const char *path, const struct report *report);
bool nesting_hides_from_textfile(const char *path, const struct report *report);
