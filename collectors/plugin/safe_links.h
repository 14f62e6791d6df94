/* A worker can usually replace its plug-in's file, or a folder above it, with a link. It must not be able to
 * have the agent read out another user's file that way. */
#pragma once

#include <sys/stat.h>

#include "core/base/error.h"

/* Finds a file without opening it, and returns an O_PATH descriptor. Each symbolic link on the way must
 * belong to root, to the agent's user or to the file's owner. It may block. */
int safe_links_follow(const char *path, struct stat *ret_status, struct error *error);
