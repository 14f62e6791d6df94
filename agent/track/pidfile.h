/* Follows a PID file. It may be on a slow disk, so it is read away from the sampling thread. */
#pragma once

#include <sys/types.h>

/* Starts as {0}. */
struct pidfile {
    struct offload *offload;
    struct pidfile_reading *reading;
    int complained; /* the errno that was last warned of */
};

void pidfile_done(struct pidfile *pidfile);

/* Returns the PID that the file names; 0 while there is none, or its process is younger than the file. */
pid_t pidfile_poll(struct pidfile *pidfile, const char *path);
