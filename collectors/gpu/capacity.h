#pragma once

#include "core/base/error.h"
#include "core/model/series.h"

/* Sets "gpu/N:memory" in `capacity` for each GPU that this user may open. Gives up on a driver that does not
 * answer within a few seconds. Returns -ENOENT or -ENODEV on a host with no GPU. For a program that runs no
 * collectors. */
int gpu_capacity(struct series_map *capacity, struct error *error);
