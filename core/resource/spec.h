/* Allocations as text, and as the `request` of a report. */
#pragma once

#include "core/base/units.h"
#include "core/model/series.h"
#include "core/resource/resource.h"

#define RESOURCE_CPU "host:cpu" /* in millicores */
#define RESOURCE_MEMORY "host:memory"

/* A quantity of the resource with this name, for people: "1.5 cores", "4.00 GiB", "2". */
struct units_text resource_quantity(const char *name, int64_t quantity);

/* Reads "cpu=2,gpu/0:memory=16GiB" into `ret`, which starts as {0}. Refuses an entry that appears twice. */
int allocation_parse(const char *spec, struct allocation *ret, struct error *error);

/* Leaves out what is not a resource with a quantity, since any client can have written the map. */
void allocation_from_map(const struct series_map *map, struct allocation *ret);
void allocation_to_map(const struct allocation *allocation, struct series_map *map);
