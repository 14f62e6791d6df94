/* The state directory: a folder a host, so that it is safe on a shared home.
 *
 *   HOST/format     the version of everything below
 *   HOST/reports/   a journal an attempt (journal.h)
 *   HOST/spool/     what receivers have yet to acknowledge (spool.h)
 *   HOST/archive/   the last reports of the journals that were pruned (archive.h)
 *   HOST/step-names-1  which step had a name first (agent/engine/step_names.h)
 *   HOST/growth     how much has been added since the last pruning (prune.h) */
#pragma once

#include "core/base/error.h"
#include "core/base/map.h"

#define STATE_DIR_FORMAT 1
#define STATE_DIR_FORMAT_FILE "format"
#define STATE_DIR_HELP "The folder of local reports, their history and the spool"

/* Returns the state directory for the caller to free, and makes nothing. `configured` is the value of
 * --state-dir, or NULL for the first writable default. */
int state_dir_find(const char *configured, char **ret_path, struct error *error);

/* Returns this host's folder in that directory, for the caller to free, and makes it if need be. */
int state_dir_open(const char *configured, char **ret_path, struct error *error);

/* Adds the path of each host's folder, or `path` if it is one. A directory that does not exist has none.
 * A host's folder that cannot be used gives the error, and the others are still added. */
int state_dir_hosts(const char *path, struct text_list *folders, struct error *error);

bool state_dir_is_this_host(const char *folder);
