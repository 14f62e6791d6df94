#include "agent/watch/named_cgroup.h"

#include <assert.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/cleanup.h"
#include "core/base/log.h"

void named_cgroup_init(struct named_cgroup *named, const char *path) {
    assert(named);
    *named = (struct named_cgroup){0};
    named->folder = cgroup_locate_named(path, host_mountinfo(), &named->cgroup);
    if (!named->folder)
        log_warning("no cgroup hierarchy is mounted, so %s cannot be watched", path);
    else if (access(named->folder, F_OK) < 0)
        log_info("the cgroup %s does not exist yet", named->folder);
}

void named_cgroup_done(struct named_cgroup *named) {
    assert(named);
    cgroup_done(&named->cgroup);
    free(TAKE_POINTER(named->folder));
}

bool named_cgroup_look(struct named_cgroup *named, struct pid_list *into) {
    assert(named);
    struct stat folder = {0};
    if (stat(named->folder, &folder) == 0)
        cgroup_list_processes(named->folder, into);
    pid_list_sort(into);

    bool replaced = named->looked && folder.st_ino != named->inode;
    if (replaced)
        memset(named->cgroup.baseline, 0, sizeof(named->cgroup.baseline));
    else if (!named->looked)
        cgroup_rebase(&named->cgroup);
    named->inode = folder.st_ino;
    named->looked = true;
    return replaced;
}

bool named_cgroup_was_used(const struct named_cgroup *named) {
    assert(named);
    int64_t used_ns;
    return cgroup_read(&named->cgroup, CGROUP_CPU_NS, &used_ns) == 0 && used_ns > 0;
}
