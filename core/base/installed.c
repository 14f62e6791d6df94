#include "core/base/installed.h"

#include <string.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"

int installed_find(const char *name, char **ret_path, struct error *error) {
    CLEANUP_FREE char *folder = realpath("/proc/self/exe", NULL);
    if (!folder)
        return error_set(error, -errno, "cannot find the agent's own program: %m");
    /* The build folder has lib beside the program; a prefix has it beside bin. */
    for (int up = 0; up < 2 && *folder; up++) {
        *strrchr(folder, '/') = '\0';
        CLEANUP_FREE char *path = xasprintf("%s/lib/proctally/%s", folder, name);
        if (access(path, R_OK) == 0) {
            *ret_path = TAKE_POINTER(path);
            return 0;
        }
    }
    return error_set(error, -ENOENT, "%s/lib/proctally/%s is missing", folder, name);
}
