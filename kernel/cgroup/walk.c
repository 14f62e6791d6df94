/* Lists the subgroups and the processes of a control group. */
#include "kernel/cgroup/cgroup.h"

#include <assert.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/cleanup.h"
#include "core/base/file.h"
#include "core/base/text.h"

int cgroup_walk(const char *folder, int (*visit)(const char *folder, void *context), void *context) {
    assert(folder && visit);
    int r = visit(folder, context);
    /* A folder has two links, and one more for each folder in it. */
    struct stat status;
    if (r != 0 || stat(folder, &status) < 0 || status.st_nlink == 2)
        return r;
    CLEANUP(closedirp) DIR *directory = opendir(folder);
    for (struct dirent *entry; r == 0 && directory && (entry = readdir(directory));) {
        if (entry->d_type == DT_DIR && !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..")) {
            CLEANUP_FREE char *below = xasprintf("%s/%s", folder, entry->d_name);
            r = cgroup_walk(below, visit, context);
        }
    }
    return r;
}

int cgroup_read_processes(const char *folder, struct pid_list *into) {
    assert(folder && into);
    CLEANUP_FREE char *path = xasprintf("%s/cgroup.procs", folder);
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = file_read(path, 64 << 20, &text);
    if (r < 0 || text.length == 0)
        return MIN(r, 0);
    pid_list_parse(into, text.data);
    return text_after(text.data, "0\n") || strstr(text.data, "\n0\n");
}

static int add_processes(const char *folder, void *into) {
    cgroup_read_processes(folder, into); /* it may have just been removed */
    return 0;
}

void cgroup_list_processes(const char *folder, struct pid_list *into) {
    cgroup_walk(folder, add_processes, into);
}
