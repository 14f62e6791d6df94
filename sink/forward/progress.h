/* The file in which a sink keeps how far it has forwarded: "FORMAT TIME_MS CHECKSUM". Every run that was last
 * heard from before that time, on the store's uptime, has been forwarded. Format 1 has no checksum. */
#pragma once

#include "core/base/error.h"

/* Returns -ENOENT if there is no file, -EPROTO if it is newer, and another error if it is damaged. */
int forward_progress_load(const char *path, int64_t *ret_time_ms, struct error *error);

/* If this is lost, a later start only sends more than it needs to. */
void forward_progress_save(const char *path, int64_t time_ms);
