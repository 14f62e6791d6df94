/* Tells agents whose descendant this process is, even once it has gone. */
#pragma once

#include "core/shm/shm_file.h"

/* From /proc and the environment. */
void lineage_discover(struct shm_lineage *ret);

/* Turns the parent's kin into that of the forked child that calls it. */
void lineage_after_fork(struct shm_lineage *lineage);
