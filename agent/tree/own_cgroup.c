#include "agent/tree/own_cgroup.h"

#include <assert.h>
#include <fcntl.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"

static bool is_ours(const struct tree *tree, const struct tracker *tracker, pid_t pid) {
    const struct member *member = tracker_find(tracker, pid);
    if (member)
        return member->tree == tree;
    if (pid == getpid() ||
        (tree->subreaper && (pid == tree->subreaper->pid || pid == tree->subreaper->witness)))
        return true;
    /* It may have been born, or have gone, since the sample. */
    struct proc_stat stat;
    return proc_read_stat(pid, NULL, &stat) == -ESRCH ||
           ((member = tracker_find(tracker, stat.parent)) && member->tree == tree);
}

static bool holds_only(const struct cgroup_folder *folder, const struct tree *tree,
                       const struct tracker *tracker) {
    /* The host's root group has every kernel thread, and is costly to list. These files tell it from the
     * root that a container sees. */
    CLEANUP_FREE char *sign =
        xasprintf("%s/%s", folder->path, folder->v1 ? "release_agent" : "cgroup.events");
    if ((access(sign, F_OK) == 0) == folder->v1)
        return false;

    CLEANUP(pid_list_done) struct pid_list pids = {0};
    if (cgroup_list_processes(folder->path, &pids) < 0)
        return false;
    FOREACH (pid, pids.items, pids.count)
        if (!is_ours(tree, tracker, *pid))
            return false;
    return true;
}

bool tree_claim_cgroup(struct tree *tree, const struct tracker *tracker) {
    assert(tree && tracker);
    /* Many workers can start at once in one shared group, which need then be listed only once. */
    static struct shared {
        char *path;
        unsigned sample;
    } last_shared[CGROUP_CONTROLLERS];

    cgroup_done(&tree->cgroup);
    if (tree->live.count == 0 || cgroup_of_process(tree->live.items[0]->pid, &tree->cgroup) < 0)
        return false;
    bool any = false;
    FOREACH (folder, tree->cgroup.folders, CGROUP_CONTROLLERS) {
        if (!folder->path)
            continue;
        struct shared *shared = &last_shared[folder - tree->cgroup.folders];
        bool known_shared = shared->sample == tracker->samples && text_equal(folder->path, shared->path);
        if (!known_shared && holds_only(folder, tree, tracker)) {
            any = true;
            continue;
        }
        xreplace(&shared->path, folder->path);
        shared->sample = tracker->samples;
        free(TAKE_POINTER(folder->path));
    }
    cgroup_rebase(&tree->cgroup);
    return any;
}
