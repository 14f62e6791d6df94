#pragma once

/* JOB@RUN_ID as commands take it, for the caller to free; JOB alone if `run_id` is NULL. Each '@' in the
 * job's own name gets a backslash, so the result has one reading. */
char *run_address(const char *job, const char *run_id);
