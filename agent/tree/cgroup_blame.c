#include "agent/tree/cgroup_blame.h"

#include <assert.h>
#include <signal.h>

#include "agent/tree/own_cgroup.h"
#include "collectors/process/cgroup_events.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/offload.h"

/* A process that has been killed can take this long to free its memory and be reaped. */
#define DOUBT_NS (5 * NS_PER_S)

struct endings {
    bool any;        /* a process of the tree may have been killed since the last look */
    bool awaited;    /* a child of `run` has gone, and its status may not have arrived yet */
    unsigned killed; /* those that still show their SIGKILL */
};

/* `run` learns how its own children end. Any other end could have been a kill. */
static void add_ending(struct endings *endings, const struct member *member) {
    const struct subreaper *subreaper = member->tree->subreaper;
    if (subreaper && member->parent_pid == subreaper->pid)
        endings->awaited = true;
    else
        endings->any = true;
}

/* The kernel counts a kill before it sends the signal, so the victim can be one that the sample found alive.
 * SIGKILL stays pending for a process until it has been reaped. */
static void examine_member(struct endings *endings, const struct member *member) {
    pid_t pid = member->process.pid;
    char status[8192];
    struct proc_stat stat;
    if (proc_read(pid, "status", NULL, status, sizeof(status)) < 0 || proc_read_stat(pid, NULL, &stat) < 0) {
        add_ending(endings, member);
        return;
    }
    bool killed = proc_status_last(status, "\nShdPnd:", 16) >> (SIGKILL - 1) & 1;
    endings->killed += killed;
    /* A child may have come and gone between two samples. */
    bool ran = member->process.ran || proc_cpu_ns(pid) != member->process.cpu_ns;
    endings->any |= killed || (ran && (stat.has_reaped || stat.ignores_children));
}

static struct endings find_endings(const struct tree *tree, const struct tracker *tracker,
                                   const struct reaped_endings *before) {
    const struct reaped_endings *now = &tree->snapshot.cgroup_events->endings;
    struct endings endings = {
        .any = tree->subreaper ? now->killed > before->killed || now->parents > before->parents
                               : tree->live.count == 0,
        .awaited = tree->subreaper && tree->live.count == 0,
    };
    FOREACH (process, tree->departed.items, tree->departed.count)
        add_ending(&endings, tree_member(*process));
    FOREACH (member, tracker->members.items, tracker->members.count)
        if ((*member)->tree == tree && !(*member)->gone)
            examine_member(&endings, *member);
    return endings;
}

static int64_t read_host_oom_kills(void) {
    CLEANUP(buffer_done) struct buffer text = {0};
    int64_t kills = 0;
    if (file_read("/proc/vmstat", 1 << 20, &text) == 0 && text.length > 0)
        proc_field_parse(text.data, "oom_kill ", &kills);
    return kills;
}

static void add_doubt(struct cgroup_count *count, int64_t more, int64_t now_ns) {
    count->doubtful += more;
    if (more > 0)
        count->doubt_ns = now_ns;
}

static void infer(struct cgroup_count *count, int64_t at_most) {
    int64_t taken = MIN(count->doubtful, at_most);
    count->total += taken;
    count->doubtful -= taken;
    count->inferred |= taken > 0;
}

/* Returns how many doubts have become too old. */
static int64_t drop_doubts(struct cgroup_count *count, const struct snapshot *snapshot) {
    return snapshot->final || snapshot->now_ns - count->doubt_ns > DOUBT_NS ? TAKE_VALUE(count->doubtful, 0)
                                                                            : 0;
}

static int take(struct cgroup *cgroup, enum cgroup_figure figure, struct cgroup_count *count, int64_t *ret) {
    int r = cgroup_take(cgroup, figure, ret);
    count->subgroups |= r == CGROUP_LOWER_BOUND;
    return r;
}

static void review_group(struct tree *tree, const struct tracker *tracker) {
    struct cgroup_events *events = tree->snapshot.cgroup_events;
    /* Once a watched tree has ended, its waiting ancestors go too, and cannot be told from strangers. */
    if (tree->subreaper || tree->worker_cgroup || tree->live.count > 0)
        events->bystanders = tree_review_cgroup(tree, tracker);
    if (tree->subreaper) {
        events->memory_limit_bytes = cgroup_limit(&tree->cgroup, CGROUP_MEMORY);
        events->dies_together = events->memory_limit_bytes > 0 && cgroup_dies_together(&tree->cgroup);
    }
}

static void blame_kills(struct tree *tree, const struct tracker *tracker, int64_t kills,
                        const struct cgroup_events *before) {
    struct cgroup_events *events = tree->snapshot.cgroup_events;
    struct endings endings = find_endings(tree, tracker, &before->endings);
    bool alone = !tree->cgroup.folders[CGROUP_MEMORY].shared && events->bystanders >= before->bystanders;
    if (alone && (endings.any || tree->worker_cgroup)) {
        events->oom_kills.total += kills;
    } else if (endings.any) {
        add_doubt(&events->oom_kills, kills, tree->snapshot.now_ns);
        infer(&events->oom_kills, endings.killed);
    } else if (endings.awaited && !tree->snapshot.final && before->deferred_oom_kills == 0) {
        events->deferred_oom_kills = kills;
    } else {
        events->unattributed_oom_kills += kills;
    }
}

/* A kill can escape the count: in a v1 subgroup that has been removed since, or in a group that the command
 * had only just moved to. The host's count shows whether there was any such kill. */
static bool may_have_missed_kills(const struct tree *tree) {
    const struct cgroup_events *events = tree->snapshot.cgroup_events;
    const struct cgroup_count *kills = &events->oom_kills;
    bool could = kills->subgroups || (kills->total == 0 &&
                                      (tree->cgroup.folders[CGROUP_MEMORY].v1 || events->endings.killed > 0));
    return kills->counted && could &&
           read_host_oom_kills() - events->host_oom_kills > kills->total + events->unattributed_oom_kills;
}

static void read_kills(struct tree *tree, const struct tracker *tracker, bool review,
                       const struct cgroup_events *before) {
    struct cgroup_events *events = tree->snapshot.cgroup_events;
    struct cgroup_count *count = &events->oom_kills;
    int64_t kills;
    int r = take(&tree->cgroup, CGROUP_OOM_KILLS, count, &kills);
    if (review || kills > 0)
        review_group(tree, tracker);
    if (!count->counted && r >= 0 && !tree->cgroup.folders[CGROUP_MEMORY].shared) {
        count->counted = true;
        events->host_oom_kills = read_host_oom_kills() - kills;
    }
    kills += TAKE_VALUE(events->deferred_oom_kills, 0);
    if (kills > 0)
        blame_kills(tree, tracker, kills, before);
    infer(count, events->endings.killed - before->endings.killed);
    events->unattributed_oom_kills += drop_doubts(count, &tree->snapshot);
    if (tree->snapshot.final)
        count->lower_bound = may_have_missed_kills(tree);
}

static void read_fork_failures(struct tree *tree, const struct cgroup_events *before) {
    struct cgroup_events *events = tree->snapshot.cgroup_events;
    struct cgroup_count *count = &events->fork_failures;
    int64_t failures;
    int r = take(&tree->cgroup, CGROUP_FORK_FAILURES, count, &failures);
    if (tree->subreaper) {
        /* The agent of `run` is under the same limit. */
        events->agent_refusals = thread_refusals();
        failures -= MIN(failures, events->agent_refusals - before->agent_refusals);
    }
    if (r == CGROUP_WITH_OTHERS || tree->cgroup.folders[CGROUP_PIDS].shared)
        add_doubt(count, failures, tree->snapshot.now_ns);
    else
        count->total += failures;
    if (events->endings.failed > before->endings.failed)
        infer(count, INT64_MAX);
    drop_doubts(count, &tree->snapshot);
    count->lower_bound = count->subgroups;
}

bool tree_read_cgroup_events(struct tree *tree, const struct tracker *tracker, bool review) {
    assert(tree && tracker);
    if (!tree->snapshot.cgroup_events) {
        tree->snapshot.cgroup_events = NEW(struct cgroup_events);
        review = true;
    }
    struct cgroup_events *events = tree->snapshot.cgroup_events, before = *events;
    if (tree->subreaper)
        events->endings = tree->subreaper->reaped.endings;
    read_kills(tree, tracker, review, &before);
    read_fork_failures(tree, &before);
    return events->oom_kills.total > before.oom_kills.total ||
           events->unattributed_oom_kills > before.unattributed_oom_kills ||
           (events->fork_failures.total > 0 && before.fork_failures.total == 0);
}
