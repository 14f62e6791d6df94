#include "core/base/path.h"

char *path_absolute(const char *path) {
    if (text_is_empty(path))
        return NULL;
    CLEANUP_FREE char *directory = *path == '/' ? NULL : getcwd(NULL, 0);
    return directory ? xasprintf("%s/%s", directory, path) : xstrdup(path);
}

int path_list(const char *path, struct text_list *names) {
    CLEANUP(closedirp) DIR *directory = opendir(path);
    if (!directory)
        return errno == ENOENT ? 0 : -errno;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            text_list_add(names, entry->d_name);
    return 0;
}
