#pragma once

#include "core/base/cleanup.h"
#include "core/base/map.h"
#include "core/base/text.h"

/* Returns a copy of `path` that holds in any working directory, for the caller to free. Links are not
 * followed. NULL for an empty path or none. */
char *path_absolute(const char *path);

/* Adds the names in a directory that do not start with a dot. A directory that does not exist has none. */
int path_list(const char *path, struct text_list *names);
