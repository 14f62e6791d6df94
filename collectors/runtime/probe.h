/* A probe is code that a language runtime loads, and that publishes the runtime's figures through a page.
 * Each has a file here that says how to get it loaded, and a row in the table in probes.c. */
#pragma once

#include "collectors/collector.h"

struct probe {
    const char *name;
    const char *file; /* in lib/proctally. The calls below get its absolute path, and it exists. */

    /* Under `run`, before the fork: sets the variables that make the runtime load it. If this is NULL, `run`
     * calls `watch` instead. */
    int (*prepare)(const char *path, struct error *error);

    /* Optional. Under `watch`, at each sample; it must not block. *state is one worker's, and starts NULL. */
    void (*watch)(void **state, const char *path, const struct snapshot *snapshot, struct emitter *out);

    /* Optional, and called only with a state that is not NULL. */
    void (*forget)(void *state, const struct process *process);
    void (*close)(void *state);

    const char *programs;  /* an extended fnmatch pattern for the file names of the runtime's programs */
    const char *obstacles; /* what can keep the runtime from loading it, for a message */
};

extern const struct probe probe_jvm, probe_jvm_attach, probe_python, probe_node;

/* A probe whose variables `run` has set. */
struct prepared_probe {
    const struct probe *probe;
    bool named; /* the user chose it by name, not as one of "all" */
};

/* Ends with a row that has no probe. */
const struct prepared_probe *probes_prepared(void);

/* Puts `item` before what the user has in a variable, unless an enclosing `run` has put it there. */
void probe_prepend(const char *variable, const char *item, char separator);
