#include "agent/tree/own_cgroup.h"

#include <assert.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"

/* What the bystanders of one level may have together. */
#define BYSTANDERS_MAX 16
#define BYSTANDER_BYTES_MAX (32 << 20)

/* A bystander may use this much CPU to start, and then a fiftieth of a core. */
#define BYSTANDER_START_NS NS_PER_S
#define BYSTANDER_CPU_DIVISOR 50

#define GENERATIONS_MAX 32

/* The search of one level for processes that make it shared. */
struct search {
    const struct tree *tree;
    const struct tracker *tracker;
    const char *home; /* the worker's own folder */
    unsigned bystanders;
    int64_t bystander_bytes;
};

enum owner {
    OWNER_WORKER, /* or the agent; or it has gone */
    OWNER_OTHER,  /* another worker, or someone that /proc hides */
    OWNER_NONE,
};

static bool is_agent(const struct tree *tree, pid_t pid) {
    return pid == getpid() ||
           (tree->subreaper && (pid == tree->subreaper->pid || pid == tree->subreaper->witness));
}

/* A process may have been born since the sample, so its ancestors are asked too. */
static enum owner owner_of(const struct search *search, pid_t pid) {
    for (int generation = 0; pid > 0 && generation < GENERATIONS_MAX; generation++) {
        const struct member *member = tracker_find(search->tracker, pid);
        struct proc_stat stat;
        if (member)
            return member->tree == search->tree ? OWNER_WORKER : OWNER_OTHER;
        if (is_agent(search->tree, pid))
            return OWNER_WORKER;
        if (pid_list_contains(&search->tracker->excluded, pid))
            return OWNER_NONE;
        if (proc_read_stat(pid, NULL, &stat) < 0)
            return generation > 0 ? OWNER_NONE : proc_cpu_ns(pid) < 0 ? OWNER_WORKER : OWNER_OTHER;
        if (generation > 0 && text_equal(stat.name, AGENT_PROCESS_NAME))
            return OWNER_OTHER; /* it is under another `run` */
        pid = stat.parent;
    }
    return OWNER_NONE;
}

static bool is_ancestor(const struct tree *tree, pid_t pid) {
    struct proc_stat stat = {.parent = tree->subreaper ? tree->subreaper->pid : 0};
    if (!tree->subreaper && tree->live.count > 0)
        stat.parent = tree->live.items[0]->pid;
    for (int generation = 0; generation < GENERATIONS_MAX && stat.parent != pid; generation++)
        if (proc_read_stat(stat.parent, NULL, &stat) < 0)
            return false;
    return stat.parent == pid;
}

/* Returns false if the process is too large or too busy, or one too many. */
static bool add_bystander(struct search *search, pid_t pid) {
    struct proc_stat stat;
    struct proc_statm pages;
    char text[PROC_LINE_MAX];
    if (proc_read_stat(pid, NULL, &stat) < 0 || proc_read(pid, "statm", NULL, text, sizeof(text)) < 0 ||
        proc_statm_parse(text, &pages) < 0)
        return true; /* it has just gone */
    int64_t age_ns = proc_ticks_to_ns((int64_t)(host_now_ticks() - stat.start_ticks));
    search->bystander_bytes += (pages.resident_pages - pages.shared_pages) * getpagesize();
    return ++search->bystanders <= BYSTANDERS_MAX && search->bystander_bytes <= BYSTANDER_BYTES_MAX &&
           proc_cpu_ns(pid) <= BYSTANDER_START_NS + age_ns / BYSTANDER_CPU_DIVISOR;
}

static int has_neighbour(const char *folder, void *context) {
    struct search *search = context;
    const char *below_home = text_after(folder, search->home);
    bool at_home = below_home && (!*below_home || *below_home == '/');
    if (at_home && search->tree->worker_cgroup)
        return false;

    CLEANUP(pid_list_done) struct pid_list pids = {0};
    int r = cgroup_read_processes(folder, &pids);
    if (r > 0 || r == -EACCES)
        return true;
    FOREACH (pid, pids.items, pids.count) {
        enum owner owner = owner_of(search, *pid);
        if (owner == OWNER_OTHER || (owner == OWNER_NONE && !((at_home || is_ancestor(search->tree, *pid)) &&
                                                              add_bystander(search, *pid))))
            return true;
    }
    return false;
}

/* Under v2 all controllers have the same folders, so a review keeps its last few answers. */
struct review {
    struct tree *tree;
    const struct tracker *tracker;
    struct answer {
        const char *path;
        size_t level;
        int bystanders; /* -1 if the level is shared */
    } answers[4];
    size_t count;
};

static int count_bystanders(struct review *review, const struct cgroup_folder *folder, size_t level) {
    FOREACH (answer, review->answers, review->count)
        if (answer->path == folder->path && answer->level == level)
            return answer->bystanders;
    CLEANUP_FREE char *path = xstrndup(folder->path, level);
    struct search search = {review->tree, review->tracker, folder->path};
    int bystanders = cgroup_walk(path, has_neighbour, &search) ? -1 : (int)search.bystanders;
    if (review->count < ELEMENTSOF(review->answers))
        review->answers[review->count++] = (struct answer){folder->path, level, bystanders};
    return bystanders;
}

/* Goes up through the levels that matter: the lowest that has the controller, and those with a limit. The
 * folder's `length` becomes the highest that is the worker's own, or else the lowest. Returns the number of
 * bystanders in it. */
static unsigned review_folder(struct review *review, enum cgroup_controller controller) {
    struct cgroup *cgroup = &review->tree->cgroup;
    struct cgroup_folder *folder = &cgroup->folders[controller], before = *folder;
    bool found = false;
    int bystanders = 0;
    folder->limit_own = folder->limit_shared = false;
    for (size_t level = folder->path ? strlen(folder->path) : 0; level && !folder->limit_shared;
         level = cgroup_level_above(folder, level)) {
        int64_t limit = cgroup_limit_at(cgroup, controller, level);
        if (limit < 0 || (found && limit == 0))
            continue;
        bool known_shared = folder->shared || (before.limit_shared && level < before.length);
        int count = known_shared ? -1 : count_bystanders(review, folder, level);
        if (!found || count >= 0)
            folder->length = (uint16_t)level;
        folder->shared |= !found && count < 0;
        folder->limit_own |= count >= 0 && limit > 0;
        folder->limit_shared = count < 0 && limit > 0;
        bystanders = MAX(bystanders, count);
        found = true;
    }
    /* A group that has been removed keeps what was known of it. */
    if (!found && cgroup->reviewed)
        *folder = before;
    else if (!found)
        folder->shared = true;
    folder->became_shared |=
        cgroup->reviewed && (folder->shared > before.shared || folder->limit_shared > before.limit_shared);
    return (unsigned)bystanders;
}

/* These figures are those of one level, so they start afresh with another. */
static void restart_figures(struct cgroup *cgroup, const struct cgroup *before, bool has_baselines) {
    const struct cgroup_folder *cpu = &cgroup->folders[CGROUP_CPU], *memory = &cgroup->folders[CGROUP_MEMORY];
    bool cpu_moved = cpu->length != before->folders[CGROUP_CPU].length,
         memory_moved = memory->length != before->folders[CGROUP_MEMORY].length;
    int64_t unused;
    if (!cpu->shared && (cpu_moved || !has_baselines))
        cgroup_take(cgroup, CGROUP_THROTTLED_NS, &unused);
    if (!memory->shared && (memory_moved || !has_baselines))
        cgroup_take(cgroup, CGROUP_PEAK_BYTES, &unused);
    if (memory_moved)
        cgroup_take(cgroup, CGROUP_OOM_KILLS, &unused);
}

unsigned tree_review_cgroup(struct tree *tree, const struct tracker *tracker) {
    assert(tree && tracker);
    struct review review = {tree, tracker};
    struct cgroup before = tree->cgroup;
    review_folder(&review, CGROUP_CPU);
    review_folder(&review, CGROUP_PIDS);
    unsigned bystanders = review_folder(&review, CGROUP_MEMORY);
    restart_figures(&tree->cgroup, &before, before.reviewed || tree->worker_cgroup);
    tree->cgroup.reviewed = true;
    return bystanders;
}

bool tree_follows_events(const struct tree *tree) {
    assert(tree);
    const struct cgroup_folder *folders = tree->cgroup.folders;
    bool all_shared =
        folders[CGROUP_CPU].shared && folders[CGROUP_MEMORY].shared && folders[CGROUP_PIDS].shared;
    return tree->subreaper || tree->worker_cgroup || tree->snapshot.cgroup_events ||
           (tree->cgroup.reviewed && !all_shared);
}

/* v1 shows a process that is exiting as if it were in the root of every hierarchy. */
static bool may_be_exiting(const struct cgroup *now, const struct cgroup *before) {
    bool any_v1 = false;
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        const struct cgroup_folder *folder = &now->folders[i];
        if (folder->v1 && folder->length > folder->mount_length)
            return false;
        any_v1 |= before->folders[i].v1 && before->folders[i].path != folder->path;
    }
    return any_v1;
}

/* Many workers are often in one shared group, whose list of processes is long. It need not be read again
 * while the worker that last came to it is still there. */
static struct {
    struct cgroup cgroup;
    pid_t pid;
    unsigned sample;
} last_shared;

static bool is_known_shared(const struct cgroup *cgroup, const struct tree *tree,
                            const struct tracker *tracker) {
    if (!cgroup_equal(cgroup, &last_shared.cgroup))
        return false;
    if (last_shared.sample == tracker->samples)
        return true;
    CLEANUP(cgroup_done) struct cgroup theirs = {0};
    const struct member *other = tracker_find(tracker, last_shared.pid);
    return other && other->tree != tree && member_is_alive(other) &&
           cgroup_of_process(last_shared.pid, &theirs) == 0 && cgroup_equal(&theirs, cgroup);
}

bool tree_follow_cgroup(struct tree *tree, const struct tracker *tracker) {
    assert(tree && tracker);
    CLEANUP(cgroup_done) struct cgroup now = {0};
    if (tree->worker_cgroup || tree->live.count == 0 ||
        cgroup_of_process(tree->live.items[0]->pid, &now) < 0 || cgroup_equal(&now, &tree->cgroup) ||
        may_be_exiting(&now, &tree->cgroup))
        return false;
    if (is_known_shared(&now, tree, tracker)) {
        cgroup_copy(&tree->cgroup, &last_shared.cgroup);
    } else {
        cgroup_copy(&tree->cgroup, &now);
        tree_review_cgroup(tree, tracker);
    }
    if (tree_follows_events(tree)) {
        cgroup_rebase_events(&tree->cgroup);
    } else {
        cgroup_copy(&last_shared.cgroup, &tree->cgroup);
        last_shared.pid = tree->live.items[0]->pid;
        last_shared.sample = tracker->samples;
    }
    return true;
}
