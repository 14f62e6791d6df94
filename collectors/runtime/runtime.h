/* A language runtime: how to find it, probe it and read it. Each has a file here and a row in runtime.c.
 *
 * A probe is code that the runtime loads. It publishes the runtime's figures in a shared file, where
 * collectors/shm reads them. */
#pragma once

#include "collectors/collector.h"

/* Loads a probe into processes that are already running. */
struct runtime_attach {
    /* Called at each sample, and must not block. *state is one worker's, and starts as NULL. Returns true if
     * it has work left that does not wait for the tree to change. */
    bool (*sample)(void **state, const char *probe_path, const struct snapshot *snapshot,
                   struct emitter *out);

    /* These two are called only with a state that is not NULL. */
    void (*forget)(void *state, const struct process *process);
    void (*close)(void *state);
};

struct runtime {
    const char *name; /* in --probe, and in the label `runtime` */

    /* Find it: an extended fnmatch pattern for the file names of its programs. */
    const char *programs;

    /* Probe it. The file is in lib/proctally; `prepare` and `attach` get its absolute path, and it exists. */
    const char *probe_file;
    const char *probe_obstacles; /* what can keep the runtime from loading the probe, for a message */

    /* Under `run`, before the fork: sets the variables that make the runtime load the probe. */
    int (*prepare)(const char *probe_path, struct error *error);

    /* Optional. Used under `watch`, and under `run` with --probe NAME-attach. */
    const struct runtime_attach *attach;

    /* Read it: a shared file that has this key holds the runtime's figures. */
    const char *pauses_key;

    /* Optional. Could a process whose probe last published these figures have run out of heap? */
    bool (*is_heap_full)(double used_bytes, double max_bytes);

    /* Only for a runtime that keeps a counter file, which a collector of its own reads. Says that the process
     * with this origin_of() id has a probe too, and returns the source to use: SOURCE_COUNTER_FILE,
     * SOURCE_SHARED_FILE, or SOURCE_NONE while the counter file is still being looked for. `last_chance`
     * forces a decision. */
    enum series_source (*offer_probe)(uint64_t origin_id, bool last_chance);
};

extern const struct runtime runtime_jvm, runtime_python, runtime_node;

#define RUNTIMES 3
extern const struct runtime *const runtimes[RUNTIMES];

/* For `prepare`. Puts `item` before what the user has in a variable, unless an enclosing `run` has done so.
 */
void runtime_prepend_variable(const char *variable, const char *item, char separator);
