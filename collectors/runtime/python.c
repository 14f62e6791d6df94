#include <string.h>

#include "collectors/runtime/runtime.h"
#include "core/base/cleanup.h"

static int python_prepare(const char *path, struct error *error) {
    CLEANUP_FREE char *folder = xstrndup(path, (size_t)(strrchr(path, '/') - path));
    if (strchr(folder, ':'))
        return error_set(error, -EINVAL,
                         "PYTHONPATH cannot hold %s; install proctally under a path with no ':'", folder);
    runtime_prepend_variable("PYTHONPATH", folder, ':');
    return 0;
}

const struct runtime runtime_python = {
    .name = "python",
    .programs = "python*([0-9.])*([dmt])",
    .probe_file = "python/sitecustomize.py",
    .probe_obstacles = "-I, -E and -S skip it, and so does a PYTHONPATH that is cleared or out of reach",
    .prepare = python_prepare,
    .pauses_key = "gc_pauses{runtime=\"python\"}",
};
