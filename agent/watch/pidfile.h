/* Follows a PID file. It may be on a slow disk, so it is read away from the sampling thread. */
#pragma once

#include <time.h>

#include "core/base/macros.h"

/* Starts as {0}. */
struct pidfile {
    struct offload *offload;
    struct pidfile_reading *reading;
    int last_result; /* a PID, 0 or an errno; each new trouble is warned of once */
    pid_t last_second;
    bool warned;

    struct timespec modified; /* the file's time when it was last read */
    int64_t written_ns;       /* that moment on the boot clock, which no change of the wall clock moves */
};

void pidfile_done(struct pidfile *pidfile);

/* Returns the PID that the file names; 0 while there is none, or its process is younger than the file. A
 * new read is waited for until the deadline, and one that is still under way is not. */
pid_t pidfile_read(struct pidfile *pidfile, const char *path, int64_t deadline_ns);
