/* The state directory: a folder a host, so that it is safe on a shared home. */
#pragma once

#include "core/base/error.h"

/* Returns this host's folder in the state directory, for the caller to free, and makes it if need be.
 * `configured` is the value of --state-dir, or NULL for the first writable default. */
int state_dir_open(const char *configured, char **ret_path, struct error *error);
