#include "collectors/process/wait_tree.h"

#include <assert.h>
#include <limits.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "kernel/procfs/descriptors.h"
#include "kernel/procfs/reader.h"

/* A large tree earns one file read for this much time. Its CPU time earns them ten times
 * as fast, so that a busy JVM is read about fully at a cost that it cannot notice. */
#define READ_COST_NS (250 * NS_PER_MS)
#define CPU_WEIGHT 10
#define SAVED_READS_MAX 256

void wait_tree_done(struct wait_tree *tree) {
    assert(tree);
    FOREACH (process, tree->items, tree->count)
        followed_process_done(process);
    free(tree->items);
}

static struct followed_process *find(const struct wait_tree *tree, pid_t pid) {
    FOREACH (process, tree->items, tree->count)
        if (process->pid == pid)
            return process;
    return NULL;
}

static struct followed_process *add(struct wait_tree *tree, pid_t pid, bool from_start) {
    /* Most trees are one process, and an agent may have thousands of them. */
    if (tree->count == tree->capacity)
        tree->items = xreallocarray(tree->items, ++tree->capacity, sizeof(*tree->items));
    followed_process_init(&tree->items[tree->count], pid, from_start);
    return &tree->items[tree->count++];
}

static void drop(struct wait_tree *tree, struct followed_process *process) {
    followed_process_done(process);
    *process = tree->items[--tree->count];
}

void wait_tree_forget(struct wait_tree *tree, const struct process *process) {
    assert(tree && process);
    struct followed_process *followed = find(tree, process->pid);
    if (followed)
        drop(tree, followed);
}

static void follow_member(struct wait_tree *tree, const struct process *member) {
    struct followed_process *process =
        find(tree, member->pid) ?: add(tree, member->pid, member->fresh && !member->baselined);
    process->member = member;
    process->thread_count = process->threads.count == 0 ? member->threads : process->thread_count;
}

/* The process that says least, of those that have been read; or NULL. */
static struct followed_process *least_telling(const struct wait_tree *tree) {
    struct followed_process *least = NULL;
    FOREACH (process, tree->items, tree->count)
        if (process->pid != tree->decider && process->threads.count > 0 &&
            (!least || process->kind < least->kind ||
             (process->kind == least->kind && process->moved_look < least->moved_look)))
            least = process;
    return least;
}

/* Follows a member of a large tree if there is room, or in place of one that says less. Returns false if no
 * place can be had. */
static bool consider(struct wait_tree *tree, const struct process *member, unsigned *reads) {
    if (find(tree, member->pid))
        return true;
    if (tree->count == WAIT_TREE_PROCESSES_MAX) {
        struct followed_process *least = least_telling(tree);
        if (!least)
            return false;
        /* One read tells of a single thread. Several are worth the place if they have just run. */
        if (member->threads > 1
                ? !member->ran
                : thread_wait_read(member->pid, member->pid, member->state, false, reads).kind <= least->kind)
            return true;
        drop(tree, least);
    }
    follow_member(tree, member);
    return true;
}

/* First those that have just run, and then all in turn. Children go first, since parents mostly wait for
 * them. */
static void consider_members(struct wait_tree *tree, const struct snapshot *snapshot, struct look *look) {
    size_t count = snapshot->count;
    bool room = true;
    for (size_t i = 0; i < count && room && look->reads < look->reads_max / 3; i++) {
        const struct process *member = snapshot->processes[count - 1 - (tree->next_member + i) % count];
        room = !member->ran || consider(tree, member, &look->reads);
    }
    for (size_t i = 0; i < count && room && look->reads < look->reads_max / 3 * 2; i++)
        room = consider(tree, snapshot->processes[count - 1 - tree->next_member++ % count], &look->reads);
}

static void drop_strangers(struct wait_tree *tree) {
    for (size_t i = tree->count; i-- > 0;)
        if (!tree->items[i].member)
            drop(tree, &tree->items[i]);
}

/* One process with many threads must not use up the budget. */
static void read_with_share(struct followed_process *process, struct look *look, unsigned shares) {
    unsigned reads_max = look->reads_max;
    look->reads_max = look->reads + MAX((reads_max - look->reads) / shares, 1);
    followed_process_read(process, look);
    look->reads_max = reads_max;
}

/* Reads the process that decided last time, and then the others in turn. */
static void read_processes(struct wait_tree *tree, struct look *look) {
    unsigned waiting = 0;
    FOREACH (process, tree->items, tree->count)
        waiting += process->unread > 0;
    struct followed_process *decider = find(tree, tree->decider);
    if (decider && look->reads < look->reads_max)
        read_with_share(decider, look, waiting > 1 ? 2 : 1);
    for (size_t left = tree->count; left > 0 && look->reads < look->reads_max; left--) {
        struct followed_process *process = &tree->items[tree->cursor++ % tree->count];
        unsigned shares = MAX(waiting, 1);
        waiting -= process->unread > 0 && waiting > 0;
        read_with_share(process, look, shares);
    }
}

/* The list of children grows as they are read. */
static void read_new_children(struct wait_tree *tree, struct look *look) {
    for (size_t i = 0; i < look->children.count && tree->count < WAIT_TREE_PROCESSES_MAX; i++) {
        pid_t pid = look->children.items[i];
        int64_t cpu_ns = find(tree, pid) ? -1 : proc_cpu_ns(pid);
        if (cpu_ns < 0)
            continue;
        struct followed_process *child = add(tree, pid, true);
        followed_process_set_clock(child, cpu_ns, look);
        followed_process_read(child, look);
    }
}

static bool leads_outside(const struct wait_tree *tree, const struct followed_thread *thread,
                          unsigned *reads) {
    FOREACH (process, tree->items, tree->count)
        if (descriptors_hold_other_end(process->member ? process->member->thread : process->pid, thread->id,
                                       thread->fd, reads))
            return false;
    return true;
}

/* A pipe loses to a sleep, since the sleeper may be what feeds it. If the other end is outside the tree, the
 * sleeper is only a timer or a supervisor. */
static void trace_pipes(struct wait_tree *tree, struct look *look) {
    FOREACH (process, tree->items, tree->count) {
        struct followed_thread *thread =
            process->kind == WAIT_PIPE ? &process->threads.items[process->decider] : NULL;
        if (thread && thread->fd >= 0 && !TAKE_VALUE(thread->pipe_traced, true) &&
            leads_outside(tree, thread, &look->reads))
            process->kind = thread->kind = WAIT_OUTSIDE_PIPE;
    }
}

static struct sighting decide(struct wait_tree *tree) {
    struct sighting sighting = {WAIT_NONE};
    FOREACH (process, tree->items, tree->count) {
        if (process->kind == WAIT_RUNNABLE && process->unread > 0)
            followed_process_decide(process);
        sighting.runnable_threads += process->runnable;
        sighting.runnable_processes += process->runnable > 0;
        sighting.unsure |= process->unsure;
        if (process->kind > sighting.kind) {
            sighting.kind = process->kind;
            tree->decider = process->pid;
        }
    }
    return sighting;
}

static struct sighting finish(struct wait_tree *tree, struct look *look, bool moved) {
    read_processes(tree, look);
    read_new_children(tree, look);
    pid_list_done(&look->children);
    struct sighting sighting = decide(tree);
    if (!tree->large && sighting.kind > WAIT_PIPE && sighting.kind < WAIT_OUTSIDE_PIPE) {
        trace_pipes(tree, look);
        sighting = decide(tree);
    }
    sighting.reads = look->reads;
    sighting.moved = moved;
    return sighting;
}

/* What the tracker has read costs nothing more: the state of each process's first thread. */
static void survey(struct wait_tree *tree, const struct snapshot *snapshot) {
    enum wait_kind kind = WAIT_NONE;
    int64_t threads = 0;
    FOREACH (member, snapshot->processes, snapshot->count) {
        char state = (*member)->state;
        threads += (*member)->threads;
        kind = MAX(kind, state == 'R' ? WAIT_RUNNABLE : state == 'T' ? WAIT_STOPPED : WAIT_NONE);
    }
    tree->large = snapshot->count > WAIT_TREE_PROCESSES_MAX || threads > WAIT_TREE_SMALL_THREADS_MAX;
    tree->surveyed = kind;
}

static void earn_reads(struct wait_tree *tree, const struct snapshot *snapshot) {
    int64_t cpu_ns = snapshot->usage.of[USAGE_CPU_NS], most_ns = SAVED_READS_MAX * READ_COST_NS;
    int64_t used_ns = cpu_ns - TAKE_VALUE(tree->cpu_ns, cpu_ns);
    int64_t earned_ns = snapshot->now_ns - snapshot->previous_ns + CPU_WEIGHT * MIN(used_ns, most_ns);
    tree->budget_ns = tree->looks == 0 ? most_ns : MIN(tree->budget_ns + earned_ns, most_ns);
}

/* How many files a look at a large tree may read. */
static unsigned allowance(const struct wait_tree *tree, const struct snapshot *snapshot, bool changed) {
    /* What a tree does as it falls quiet stands for a long time, so that look has a budget of its own. */
    if (!changed && snapshot->now_ns >= tree->next_quiet_look_ns)
        return SAVED_READS_MAX;
    return changed ? (unsigned)MAX(tree->budget_ns / READ_COST_NS, 0) : 0;
}

struct sighting wait_tree_sample(struct wait_tree *tree, const struct snapshot *snapshot) {
    assert(tree && snapshot);
    bool changed = snapshot->changed || tree->looks == 0;
    if (changed)
        survey(tree, snapshot);
    earn_reads(tree, snapshot);
    unsigned budget = allowance(tree, snapshot, changed);
    struct look look = {++tree->looks, .reads_max = tree->large ? budget : UINT_MAX,
                        .demand = tree->large ? NULL : &tree->demand};
    FOREACH (member, snapshot->processes, changed && !tree->large ? snapshot->count : 0)
        follow_member(tree, *member);
    drop_strangers(tree);
    if (tree->large)
        consider_members(tree, snapshot, &look);

    bool moved = false;
    FOREACH (process, tree->items, tree->count) {
        bool known = process->cpu_ns >= 0 || process->from_start;
        moved |= followed_process_set_clock(process, process->member->cpu_ns, &look) && known;
    }
    struct sighting sighting = finish(tree, &look, moved);
    if (tree->large) {
        if (changed)
            tree->budget_ns -= sighting.reads * READ_COST_NS;
        else if (budget > 0)
            tree->next_quiet_look_ns = snapshot->now_ns + sighting.reads * READ_COST_NS / 2;
        sighting.kind = MAX(sighting.kind, tree->surveyed);
        sighting.unsure = changed || budget == 0;
    }
    return sighting;
}

struct sighting wait_tree_glance(struct wait_tree *tree) {
    assert(tree && !tree->large);
    struct look look = {++tree->looks, .reads_max = UINT_MAX, .demand = &tree->demand};
    bool moved = false;
    for (size_t i = tree->count; i-- > 0;) {
        int64_t cpu_ns = proc_cpu_ns(tree->items[i].pid);
        moved |= followed_process_set_clock(&tree->items[i], cpu_ns, &look);
        if (cpu_ns < 0)
            drop(tree, &tree->items[i]);
    }
    return finish(tree, &look, moved);
}
