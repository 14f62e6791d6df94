/* What each program of a worker used. The rows add up to the worker's totals, because rows whose names are in
 * parentheses hold whatever has no name of its own. A name is any text that a process chose. */
#pragma once

#include "core/base/map.h"

#define PROGRAMS_KEPT 16 /* rows that an agent or a total keeps, besides PROGRAM_OTHERS */
#define PROGRAMS_MAX 256 /* rows that a reader accepts */

#define PROGRAM_OTHERS "(others)"             /* named programs that used too little to be kept */
#define PROGRAM_UNATTRIBUTED "(unattributed)" /* in the totals, and in no other row */

/* A figure that was not measured. */
#define FIGURE_ABSENT (-1)

/* The sink stores these by position, so a new one goes last. */
enum program_field {
    PROGRAM_PROCESSES, /* that have run it */
    PROGRAM_CPU_NS,
    PROGRAM_RSS_PEAK_BYTES, /* of its largest process */
    PROGRAM_READ_BYTES,
    PROGRAM_WRITE_BYTES,
    PROGRAM_RUNNING, /* this and the next are of its live processes, and absent when it has none */
    PROGRAM_RSS_BYTES,
    PROGRAM_FIELDS,
};

/* As JSON has them: "cpu_ns". */
extern const char *const program_field_names[PROGRAM_FIELDS];

struct program {
    char *key; /* its name */
    int64_t of[PROGRAM_FIELDS];
};

/* Sorted by name. Starts as {0}, and interns the names. */
struct program_map {
    struct program *items;
    size_t count, capacity;
};

/* A row with every figure absent. It borrows the name. */
struct program program_named(const char *name);

/* Adds the figures of `from`, and keeps the higher peak. A figure stays absent only if both lack it. */
void program_add(struct program *to, const struct program *from);

/* Its name is in parentheses. */
bool program_is_remainder(const struct program *program);

void program_map_done(struct program_map *map);
void program_map_add(struct program_map *map, const struct program *from);
void program_map_merge(struct program_map *map, const struct program_map *from);

/* Keeps the `count` rows that used most CPU time, memory or I/O, and adds the rest to PROGRAM_OTHERS. */
void program_map_trim(struct program_map *map, size_t count);

/* Returns the rows from the highest `field` down, in an array for the caller to free. */
const struct program **program_map_rank(const struct program_map *map, enum program_field field);
