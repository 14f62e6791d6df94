/* Finds the name of the program that a live process runs. A command line lives in the process's own memory,
 * and reading that can block for ever, so it is read away from the sampling thread. */
#pragma once

#include "collectors/snapshot.h"

#define NAMING_ARGUMENTS_MAX 512

struct program_name {
    char *program;   /* interned */
    char *arguments; /* interned: the whole command line, if it was asked for and could be read */
    bool shell, launcher;
};

void program_name_done(struct program_name *name);
struct program_name program_name_copy(const struct program_name *name);

/* From the kernel's name for a process alone. */
struct program_name program_name_of(const char *kernel_name);

struct naming;

/* Fills in what is known at once. Returns a request for the rest, or NULL if there is no more to learn. */
struct naming *naming_start(const struct process *process, bool with_arguments, struct program_name *ret);

/* Returns false if there is no answer by the deadline. Otherwise it updates `name`, unless the process had
 * ended. */
bool naming_finish(struct naming *naming, int64_t deadline_ns, struct program_name *name);

/* Accepts NULL. */
void naming_free(struct naming *naming);
