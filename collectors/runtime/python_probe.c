#include <string.h>

#include "collectors/runtime/probe.h"
#include "core/base/cleanup.h"

static int python_prepare(const char *path, struct error *error) {
    CLEANUP_FREE char *folder = xstrndup(path, (size_t)(strrchr(path, '/') - path));
    if (strchr(folder, ':'))
        return error_set(error, -EINVAL,
                         "PYTHONPATH cannot hold %s; install proctally under a path with no ':'", folder);
    probe_prepend("PYTHONPATH", folder, ':');
    return 0;
}

const struct probe probe_python = {
    "python",
    "python/sitecustomize.py",
    python_prepare,
    .programs = "python*([0-9.])*([dmt])",
    .obstacles = "-I, -E and -S skip it, and so does a PYTHONPATH that is cleared or out of reach",
};
