/* JOB[@RUN_ID], as commands and the sink's routes take it. A job's name and a run id may hold '@' themselves.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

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

/* The ways to name a run that has no id of its own, or without knowing the id. They are tried after every
 * reading above, so a job or a run id that really looks like one of these is found first. */
struct run_choice {
    char *job; /* for the caller to free */
    enum {
        CHOICE_NONE,
        CHOICE_BACK,    /* etl~2: `number` runs before the latest */
        CHOICE_STARTED, /* etl@2026-12-25T02:00:00.412Z: the run with no id that started at `number` */
        CHOICE_ARRAY,   /* etl@array:4711: all the tasks of an array */
    } kind;
    int64_t number;
    const char *array_id; /* points into the address */
};

struct run_choice run_address_parse_choice(const char *address);
void run_choice_done(struct run_choice *choice);

/* The addresses of the last two kinds, for the caller to free. */
char *run_address_of_start(const char *job, int64_t started_ms);
char *run_address_of_array(const char *job, const char *array_id);
