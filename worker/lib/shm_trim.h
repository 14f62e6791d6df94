/* A page with a summary holds room for values that may never come. Once its process has gone, the page waits
 * for an agent's next sample, and a worker that forks fast would fill the directory with that spare room. So
 * forked children list their pages in memory that they share, and each trims those that have died. */
#pragma once

#include "core/shm/shm_file.h"

/* Makes the list, for this process and all its later forks. */
void shm_trim_start(void);

/* In a forked child, before it makes the page `own`. Does nothing unless there is a list. */
void shm_trim_ended(int directory_fd, struct shm_id own);
