/* This process's hold on the I/O segment. No function here changes errno. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "core/shm/io_segment.h"

/* NULL while nothing is counted: before the constructor, with no agent, and in a sandbox. */
extern struct io_segment *counts_segment;

static inline bool counts_are_on(void) {
    return __atomic_load_n(&counts_segment, __ATOMIC_RELAXED) != NULL;
}

/* Takes the value of IO_SEGMENT_VARIABLE, and the path by which the program was started. */
bool counts_attach(const char *address, const char *program_path);

/* The segment, whether or not counting is on. Call it only once counting has been on. */
struct io_segment *counts_attached(void);

/* In a sandbox nothing is counted, and the library makes no system call of its own. A process that could not
 * attach can enter one too. */
void counts_set_confined(bool now_confined);
bool counts_are_confined(void);

/* Says that this program does I/O which is not counted. */
void counts_note_gap(enum io_gap gap);

/* A call that is being timed. `began` is 0 for one that is not counted. */
struct call {
    uint64_t began;
    unsigned row;
};

static inline struct call call_begin(unsigned row) {
    return (struct call){counts_are_on() ? io_ticks() : 0, row};
}

/* The ticks since the call began. */
static inline uint64_t call_ticks(struct call call) {
    int64_t ticks = call.began ? (int64_t)(io_ticks() - call.began) : 0;
    return ticks > 0 ? (uint64_t)ticks : 0; /* the thread may have moved to a CPU whose counter is behind */
}

/* Whether /proc/PID/io counts a call too. */
enum coverage {
    IN_TOTALS,
    BEYOND_TOTALS,
};

void counts_add(unsigned row, enum io_kind kind, enum coverage coverage, struct io_count count);

/* Ends a read or a write. One that failed adds only its time. */
void call_end(struct call call, enum io_kind direction, enum coverage coverage, ssize_t result);

/* Ends a call that reads from the row of `call` and writes to another. Each gets half of the time. */
void call_end_copy(struct call call, unsigned target_row, enum coverage coverage, ssize_t result);
