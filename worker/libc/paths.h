/* Counts metadata calls. One that names a path belongs to the filesystem of the folder that holds the name,
 * or of the nearest folder above it that exists. No function changes errno. */
#pragma once

#include "worker/libc/counts.h"

/* `path` is relative to `directory_fd`, as in openat. If it is empty, the call was about that descriptor. */
void call_end_on_path(struct call call, int directory_fd, const char *path, bool failed);

/* `fd` is the call's result. An open that succeeded belongs to the file that it opened. */
void call_end_open(struct call call, int directory_fd, const char *path, int fd);

/* For a call whose row was known at its start. */
void call_end_metadata(struct call call, uint64_t ops);

/* Call it when the working directory or the root has changed. */
void paths_forget(void);
