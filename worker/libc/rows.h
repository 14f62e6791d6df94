/* Asks the kernel which row of the segment a file belongs to. It costs one system call, and more the first
 * time that any process of the worker meets a mount. These functions may change errno. */
#pragma once

/* Negative if the descriptor is not open. */
int rows_find_descriptor(int fd);

/* `path` is relative to `directory_fd`, as in openat. Negative if nothing has that name. */
int rows_find_path(int directory_fd, const char *path);
