#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/map.h"

/* Runs a shell command and appends what it prints. Its environment is the one that the agent started with,
 * and `variables`. Kills its process group once `stop_fd` is readable (-ECANCELED) or it has printed more
 * than `limit` bytes (-EFBIG); `error` describes any other failure. Blocks. */
int command_capture(const char *command, const struct text_map *variables, int stop_fd, size_t limit,
                    struct buffer *out, struct error *error);
