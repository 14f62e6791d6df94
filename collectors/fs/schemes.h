/* What a row of traffic is called in reports. */
#pragma once

#include "core/base/error.h"
#include "core/base/map.h"
#include "core/model/series.h"
#include "kernel/bpf/fs_shared.h"
#include "kernel/usage.h"

#define SCHEME_UNATTRIBUTED "unattributed"

/* Checks the user's names for mounts, and adds them to `into` under paths with no spare slashes. */
int schemes_parse(const struct text_map *configured, struct text_map *into, struct error *error);

/* Returns the first of those paths that is not a mount point as the agent sees things, or NULL. */
const char *schemes_find_unmounted(const struct text_map *names);

/* For the caller to free. It may hold any bytes. */
char *schemes_name(const struct text_map *names, uint64_t row_id, const struct fs_row *row);

/* Adds to the series `name` of a scheme. */
void schemes_add(struct series_map *totals, const char *name, const char *scheme, const char *source,
                 int64_t amount);

/* The names of the bytes and the calls that were read and written, in the order of struct traffic. */
extern const char *const schemes_traffic_series[TRAFFIC_FIELDS];

/* Adds to those four, unless all the counts are 0. Returns whether it did. */
bool schemes_add_traffic(struct series_map *totals, const char *scheme, const char *source,
                         const int64_t *counts);
