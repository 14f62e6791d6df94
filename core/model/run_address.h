/* JOB[@RUN_ID], as commands and the sink's routes take it. A job's name and a run id may hold '@' themselves.
 */
#pragma once

#include <stddef.h>

/* The address, for the caller to free; JOB alone if `run_id` is NULL. Each '@' in the job's own name gets a
 * backslash, so the first reading of the result is the one that was meant. */
char *run_address(const char *job, const char *run_id);

/* Starts as {0}. */
struct run_names {
    struct run_name {
        char *job;
        const char *run_id; /* points into the address; NULL for the job's latest run */
    } * items;
    size_t count, capacity;
};

void run_names_done(struct run_names *names);

/* Adds each reading of an address, in the order to try them: with each "\@" as a part of the job, then split
 * at each '@', then whole. So a@b@c is the run "b@c" of a, the run "c" of a@b, or the job a@b@c. */
void run_address_parse(const char *address, struct run_names *ret);
