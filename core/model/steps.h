/* A step is a process that a worker's root started, with all below it. */
#pragma once

#include "core/model/ending.h"
#include "core/model/programs.h"

#define STEPS_KEPT 16 /* that an agent keeps */
#define STEPS_MAX 256 /* that a reader accepts */

/* The sink stores these by position, so a new one goes last. */
enum step_field {
    STEP_START_MS, /* from the attempt's start */
    STEP_ELAPSED_MS,
    STEP_CPU_NS,
    STEP_FOOTPRINT_PEAK_BYTES,
    STEP_READ_BYTES,
    STEP_WRITE_BYTES,
    STEP_FIELDS,
};

/* As JSON has them: "start_ms". */
extern const char *const step_field_names[STEP_FIELDS];

struct step {
    char *command;
    int64_t of[STEP_FIELDS]; /* any but the first two can be FIGURE_ABSENT */
    struct report_exit exit;
    bool running;
};

/* Ordered by start. Starts as {0}, and interns the commands. */
struct step_list {
    struct step *items;
    size_t count, capacity;
};

void step_list_done(struct step_list *list);

/* Adds a copy, after the steps that did not start later. */
void step_list_add(struct step_list *list, const struct step *step);
void step_list_merge(struct step_list *list, const struct step_list *from);

/* Keeps `count` steps: the longest, and the largest in memory. */
void step_list_trim(struct step_list *list, size_t count);

/* If the list is full, the longest that a step which was trimmed from it can have been; or else 0. */
int64_t step_list_trimmed_ms(const struct step_list *list);
