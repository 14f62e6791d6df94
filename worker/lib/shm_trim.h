/* A shared file with a summary holds room for values that may never come. Once its process has gone, the file
 * waits for an agent's next sample, and a worker that forks fast would fill the directory with that unused
 * room. So forked children list their files in memory that they share, and each trims the files of those that
 * have ended. */
#pragma once

#include "core/shm/shm_file.h"

/* Makes the list, for this process and all its later forks. */
void shm_trim_start(void);

/* In a forked child, before it makes the file `own`. Does nothing unless there is a list. */
void shm_trim_ended(int directory_fd, struct shm_id own);
