/* What a worker asked for, against what it used. */
#pragma once

#include "core/base/error.h"
#include "core/model/report.h"

/* Sets the entries of a resource spec, such as "cpu=2,memory=4GiB", in `request`, over any that it holds. */
int request_parse(const char *spec, struct series_map *request, struct error *error);

/* Likewise for a worker's override of its job's default. Unless `request` is empty, it refuses a device that
 * `request` does not name. */
int request_override(const char *spec, struct series_map *request, struct error *error);

/* Sets only the entries of the spec that `request` lacks. Accepts a NULL spec. */
void request_fill(const char *spec, struct series_map *request);

/* Sets `exceeded` to the entries of the report's request that its measures are over. */
void request_check(struct report *report);
