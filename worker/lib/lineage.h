/* Tells agents whose descendant this process is, even once it has gone. */
#pragma once

#include "core/shm/shm_file.h"

/* From /proc and the environment. */
void kin_discover(struct page_kin *ret);

/* Turns the parent's kin into that of the forked child that calls it. */
void kin_descend(struct page_kin *kin);
