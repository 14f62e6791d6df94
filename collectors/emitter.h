/* How a collector hands readings to the engine. Keys are in the sorted form of core/model/key.h, and text is
 * valid UTF-8. The engine copies what it keeps. */
#pragma once

#include "collectors/snapshot.h"
#include "core/model/sketch.h"
#include "core/model/value.h"

/* Whatever keeps cumulative counts: a process, a shared file, a scraped program. The engine remembers each
 * origin's last readings, also across a restart of the agent, and adds their growth to the attempt's totals.
 */
struct origin {
    uint64_t id;   /* the same after a restart; each collector has ids of its own */
    bool predates; /* the readings in its first sample are baselines, not counts */
};

/* For totals that a collector keeps itself, and that start at 0 whenever it is opened. No two collectors may
 * give the same key this origin. */
#define ORIGIN_SELF ((struct origin){0})

static inline struct origin origin_of(const struct process *process) {
    return (struct origin){process->start_ticks << 22 | (uint64_t)process->pid, process->predates};
}

/* Who used a worker's totals. */
struct breakdown {
    const char *command;
    const struct program_map *programs;
    const struct step_list *steps;
    const struct memory_peak *memory_peak;
};

struct emitter {
    /* A reading below the one before means that the origin has started again from 0. */
    void (*counter)(struct emitter *out, struct origin origin, const char *key, struct value reading);
    void (*summary)(struct emitter *out, struct origin origin, const char *key, const struct sketch *reading);

    /* The origin will not be read again. What it added stays in the totals. */
    void (*retire)(struct emitter *out, struct origin origin);

    /* Gauges of one key add up within a sample, and last until the next one. */
    void (*gauge)(struct emitter *out, const char *key, struct value value);
    void (*peak)(struct emitter *out, const char *key, struct value value);

    /* Replaces the one before. The engine bounds the programs, and makes them add up to the totals. */
    void (*breakdown)(struct emitter *out, const struct breakdown *breakdown);

    /* Gives the cause and the remedy. A NULL reason takes it back. Otherwise `approximate` lasts for
     * good, and `unavailable` until the next sample of a live tree. */
    void (*unavailable)(struct emitter *out, const char *subject, const char *reason);
    void (*approximate)(struct emitter *out, const char *key, const char *reason);

    /* Help for a series that no descriptor covers: a worker's own. */
    void (*help)(struct emitter *out, const char *name, const char *text);

    /* Logs a warning, unless this attempt has logged the same text before. */
    void (*warn)(struct emitter *out, const char *text);
};

/* A whole-number total that the collector keeps itself. */
static inline void emit_total(struct emitter *out, const char *key, int64_t total) {
    out->counter(out, ORIGIN_SELF, key, value_integer(total));
}
