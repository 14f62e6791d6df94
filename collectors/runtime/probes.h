/* What the --probe option has set up under `run`. */
#pragma once

#include "collectors/runtime/runtime.h"

/* A runtime whose variables `run` has set. */
struct prepared_probe {
    const struct runtime *runtime;
    bool named; /* the user chose it by name, not as one of "all" */
};

/* Ends with a row that has no runtime. */
const struct prepared_probe *probes_prepared(void);
