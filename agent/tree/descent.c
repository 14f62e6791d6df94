/* Decides which processes join a tree. */
#include "agent/tree/tracker.h"

#include <assert.h>
#include <signal.h>

#include "core/base/cleanup.h"

struct walk {
    struct tracker *tracker;
    const struct pid_list *pids; /* sorted */
    bool *visited;
    struct tree *home; /* the cgroup worker that they are all in; NULL to go by descent */
    bool baseline;
};

/* An orphan has lost its parent, but not its reaper or its mark. */
static struct tree *tree_of_orphan(struct tracker *tracker, pid_t pid, pid_t parent_pid) {
    if (tracker->trees->subreaper && tracker->trees->subreaper->pid == parent_pid)
        return tracker->trees;
    uint32_t slot = tracker->tracer ? tracer_slot_of(tracker->tracer, pid) : 0;
    for (struct tree *tree = tracker->trees; slot && tree; tree = tree->next)
        if (tree->slot == slot)
            return tree;
    return NULL;
}

/* A cgroup holds whatever is in it, unless a cgroup above or below it has that already. */
static bool take_over(const struct walk *walk, struct member *member) {
    if (!walk->home || !member_is_alive(member) ||
        (member->tree->worker_cgroup && !member->muted &&
         (member->tree == walk->home || member->absences == 0)))
        return false;
    tracker_evict(walk->tracker, member);
    return true;
}

/* Visits a process's parent first, since PIDs wrap and a child can have the lower one. */
static void visit(struct walk *walk, pid_t pid) {
    const pid_t *listed = pid_list_find(walk->pids, pid);
    if (!listed || TAKE_VALUE(walk->visited[listed - walk->pids->items], true))
        return;
    struct member *known = tracker_find(walk->tracker, pid);
    if (known && !take_over(walk, known))
        return;
    struct proc_stat stat;
    int r = proc_read_stat(pid, NULL, &stat);
    if (r == -EPERM && walk->home)
        walk->home->hidden = true;
    else if (r == -EPERM)
        walk->tracker->new_pid_hidden |= kill(pid, 0) == 0;
    if (r < 0 || stat.kernel_thread)
        return;
    visit(walk, stat.parent);

    struct tree *tree = walk->home;
    if (!tree) {
        const struct member *parent = tracker_find(walk->tracker, stat.parent);
        tree = parent ? parent->tree : tree_of_orphan(walk->tracker, pid, stat.parent);
    }
    if (tree && (tree == walk->home || !tree->worker_cgroup))
        tracker_adopt(walk->tracker, tree, pid, stat.start_ticks, walk->baseline || known);
}

static void walk_all(struct walk walk) {
    CLEANUP_FREE bool *visited = walk.visited = xcalloc(walk.pids->count, sizeof(bool));
    FOREACH (pid, walk.pids->items, walk.tracker->trees ? walk.pids->count : 0)
        visit(&walk, *pid);
}

void tracker_adopt_descendants(struct tracker *tracker, struct pid_list *pids, bool baseline) {
    assert(pids);
    pid_list_sort(pids);
    walk_all((struct walk){tracker, pids, .baseline = baseline});
    size_t kept = 0;
    FOREACH (pid, pids->items, pids->count)
        if (!tracker_find(tracker, *pid))
            pids->items[kept++] = *pid;
    pids->count = kept;
}

void tracker_adopt_unmarked_children(struct tracker *tracker) {
    assert(tracker);
    /* The table grows meanwhile, so the children's own children are visited too. */
    for (size_t i = 0; tracker->sweep_due && i < tracker->members.count; i++) {
        const struct member *member = tracker->members.items[i];
        if (!member->process.fresh || !member->tree->tracer || member->tree->worker_cgroup)
            continue;
        CLEANUP(pid_list_done) struct pid_list children = {0};
        proc_list_children(member->process.pid, &children);
        tracker_adopt_descendants(tracker, &children, false);
    }
}

void tracker_follow_list(struct tracker *tracker, struct tree *tree, const struct pid_list *pids) {
    assert(tree);
    walk_all((struct walk){tracker, pids, .home = tree});
    /* One absence proves nothing: a process leaves the list as soon as it begins to exit. */
    FOREACH (process, tree->live.items, tree->live.count) {
        struct member *member = tree_member(*process);
        member->absences = pid_list_find(pids, member->process.pid) ? 0 : member->absences + 1;
        if (member->absences > 1 && member_is_alive(member))
            tracker_mute(tracker, member);
    }
}

void tracker_lose_cgroup(struct tracker *tracker, struct tree *tree) {
    assert(tree);
    cgroup_done(&tree->cgroup);
    tree->worker_cgroup->state = WORKER_CGROUP_LOST;
    FOREACH (process, tree->live.items, tree->live.count)
        if (member_is_alive(tree_member(*process)))
            tracker_mute(tracker, tree_member(*process));
}

void tracker_discover(struct tracker *tracker, int64_t now_ns, bool thorough, struct pid_list *candidates) {
    assert(tracker);
    new_pids_find(&tracker->new_pids, now_ns, thorough, candidates);
    tracker_adopt_descendants(tracker, candidates, false);
}

static bool has_hidden_child(const struct tracker *tracker, pid_t parent) {
    CLEANUP(pid_list_done) struct pid_list children = {0};
    proc_list_children(parent, &children);
    struct proc_stat stat;
    FOREACH (child, children.items, children.count)
        if (!tracker_find(tracker, *child) && !pid_list_contains(&tracker->excluded, *child) &&
            proc_read_stat(*child, NULL, &stat) == -EPERM)
            return true;
    return false;
}

void tracker_find_hidden(struct tracker *tracker, bool thorough) {
    assert(tracker);
    bool likely = TAKE_VALUE(tracker->new_pid_hidden, false);
    if (!tracker->hidepid || tracker->blind)
        return;
    FOREACH (each, tracker->members.items, tracker->members.count) {
        const struct member *member = *each;
        bool asked = thorough || member->process.fresh || (likely && member->process.ran);
        if (asked && member_is_alive(member) && !member->muted && !member->tree->hidden)
            member->tree->hidden = has_hidden_child(tracker, member->process.pid);
    }
    struct tree *first = tracker->trees;
    if (first && first->subreaper && !first->hidden && (thorough || likely))
        first->hidden = has_hidden_child(tracker, first->subreaper->pid);
}
