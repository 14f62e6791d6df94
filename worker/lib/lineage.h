/* Tells agents whose descendant this process is, even once it has gone. */
#pragma once

#include "core/shm/shm_file.h"

/* Reads the ancestors from /proc, and the marks from the environment. */
void lineage_discover(struct shm_lineage *ret);

/* Turns the parent's lineage into that of the forked child that calls it. */
void lineage_after_fork(struct shm_lineage *lineage);
