/* The seam between the engine and the things that it measures. A collector is a const table in a file of
 * its own, and a line in registry.c. It emits readings; the engine accumulates them, backs off from a
 * collector that fails, and does the logging. */
#pragma once

#include "collectors/emitter.h"
#include "collectors/snapshot.h"
#include "core/config/config.h"
#include "core/model/catalog.h"

/* The files that the tracker reads for a process that has run, if some collector wants them. */
enum collector_needs {
    NEEDS_MEMORY = 1 << 0,
    NEEDS_HIGH_WATER = 1 << 1,
    NEEDS_IO = 1 << 2,
};

struct report;

/* Valid only during the call that it is passed to, so copy what is needed. */
struct collector_context {
    const char *job, *run_id, *worker, *attempt; /* `worker` is NULL in `prepare` */
    bool launched;                               /* under `run`, not `watch` */
    bool exact;                  /* and the command waits for the first sample, with --exact */
    const struct report *report; /* in `open`; after a restart, it has what the agent before had measured */
    char *const *argv;           /* in `prepare`: the command */
    int64_t interval_ns, report_interval_ns;
    struct tracer *tracer; /* in `open`: the kernel tracer that will follow the tree, or NULL */
    uint32_t tracer_slot;
    const void *options;        /* this collector's options; NULL if it has none */
    const void *worker_options; /* the same struct, from this worker's entry in the config; or NULL */
};

/* `open` returns this when its options leave it nothing to do. It is then not called again. */
#define COLLECTOR_UNUSED 1

/* `sample` returns this when its readings cannot move unless the tree does. It is then skipped until the tree
 * changes or the worker has news, so an idle worker costs nothing. */
#define COLLECTOR_IDLE 1

/* A sample that comes this much later than its interval shows that the agent was stopped, frozen or down. */
#define COLLECTOR_LATE_NS INT64_C(1500000000)

struct collector {
    const char *name; /* its switch under `collectors:` in the config */
    const char *help;
    const char *const *series;            /* the catalog's names that it feeds; ends with NULL */
    const struct series_desc *own_series; /* any others; may be NULL */
    unsigned needs;

    /* Its readings move with time alone, so it is sampled for an idle worker's heartbeats too. */
    bool follows_time;

    /* Its options stand beside the agent's own: as flags, variables and keys. With `per_worker` they are
     * also keys of each entry under `workers:`. */
    const struct config_field *options;
    size_t options_size;
    bool per_worker;

    /* Optional. Do its options call for the kernel tracer? Under `run`, that implies --exact. */
    bool (*wants_tracer)(const void *options);

    /* Optional. Under `run`, before the command is forked: may set variables for it to inherit. The process
     * has one thread. A failure costs a warning. `open` is later called in a fork of this process. */
    int (*prepare)(const struct collector_context *context, struct error *error);

    /* Optional. Under `run`, in the command's own process, just before it executes `program`: may set
     * variables that the sampler and its plug-ins must not have. If `wants_tracer` said yes, `open` has
     * returned. */
    void (*before_exec)(const char *program);

    /* Optional. Makes the state for one attempt. A failure is listed under `unavailable`. */
    int (*open)(const struct collector_context *context, void **ret_state, struct error *error);

    /* Optional. Reads what all workers share, once a sample and before any `sample`. Returns true if what it
     * found concerns a worker for which it may be idle. */
    bool (*read_host)(void);

    /* Emits every gauge that it has, and the counters that may have moved. It must not block: slow reads go
     * through core/base/offload.h. When the snapshot is final it may wait for last values, until shortly
     * after `now_ns`: the workers that end together then share one wait. */
    int (*sample)(void *state, const struct snapshot *snapshot, struct emitter *out, struct error *error);

    /* Optional. Called between samples, unless the agent has many workers. Takes a quick look of its own if
     * one is due, and returns when the next is, or INT64_MAX. */
    int64_t (*glance)(void *state, int64_t now_ns);

    /* Optional. Under `watch`, the tree was found ended at `ended_ns`. Starts or collects slow last reads
     * without waiting, and returns true to put off the final sample until the next interval. */
    bool (*finish)(void *state, const struct snapshot *snapshot, int64_t ended_ns, struct emitter *out);

    /* Optional. A process has gone. Called before the next `sample`; it may emit the last counts. */
    void (*forget)(void *state, const struct process *process, struct emitter *out);

    /* Optional. */
    void (*close)(void *state);
};

#define COLLECTORS_MAX 32

/* In the order that they sample. Ends with NULL. */
extern const struct collector *const collector_registry[];
extern const size_t collector_count;

/* Calls each collector's `before_exec`. */
void collectors_before_exec(const char *program);
