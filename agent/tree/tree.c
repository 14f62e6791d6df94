#include "agent/tree/tree.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "kernel/bpf/loader.h"
#include "kernel/perf/perf_failure.h"

/* The tracer counts a task's last moments when the kernel frees it, an RCU grace period after its end. On a
 * busy host that can take a while, and now and then the event is skipped, so a few stragglers are waited for
 * only briefly. A running task that no sample finds, as in a chain of forks, gets longer. */
#define STRAGGLERS_MAX 3
#define SHORT_PATIENCE_NS (150 * NS_PER_MS)
#define LONG_PATIENCE_NS (2 * NS_PER_S)

/* The longest that a hypervisor is taken to have kept a worker from its CPU, beyond a share of its time. */
#define STOLEN_MAX_NS (50 * NS_PER_MS)

/* Saved when a rise of the level could be someone else's usage, so that no rise is counted. */
#define LEVEL_NEVER (INT64_MAX / 4)

static const char *const sampled_reason =
    "a process's last interval is missed unless its parent in the tree waits for it; " LOADER_REMEDY;
static const char *const others_reason =
    "samples miss some last intervals, and may include those of another worker's processes; " LOADER_REMEDY;

void tree_free(struct tree *tree) {
    assert(tree);
    if (tree->tracer)
        tracer_remove_slot(tree->tracer, tree->slot);
    perf_counters_done(&tree->perf_counters);
    free(tree->perf_refusal);
    cgroup_done(&tree->cgroup);
    free(tree->snapshot.cgroup_events);
    if (tree->worker_cgroup)
        free(tree->worker_cgroup->folder);
    free(tree->worker_cgroup);
    free(tree->subreaper);
    free(tree->resumed);
    free(tree->live.items);
    free(tree->departed.items);
    free(tree);
}

void tree_add_perf_counter(struct tree *tree, struct member *member) {
    assert(tree && member);
    if (tree->perf_counters.count == 0)
        tree->unseen_before_perf_ns = tree->ledger.unseen.of[USAGE_CPU_NS];
    int r = perf_counters_add(&tree->perf_counters, member->process.pid);
    if (r < 0 && r != -ESRCH && !tree->perf_refusal) {
        struct perf_failure failure = perf_failure_of(r);
        tree->perf_refusal =
            xasprintf("a parent ignores SIGCHLD and %s, so this is a lower bound; %s%s, or " LOADER_REMEDY,
                      failure.cause, tree->perf_from_start ? "" : "add --exact and ", failure.remedy);
    }
    member->under_perf = r == 0;
    for (struct member *above = member->parent; above; above = above->parent)
        above->perf_below = true;
}

void tree_credit(struct tree *tree, struct member *member, const struct account *before) {
    assert(tree && member && before);
    const int64_t *own = member->account.own.of;
    if (member->muted) {
        /* Its account still arrives in its parent's some day, and is then taken off again. */
        return;
    }
    struct account from = *before;
    if (member->io_error == 0 && member->io_baseline_due) {
        for (int field = USAGE_FIRST_IO; field < USAGE_AFTER_IO; field++)
            from.gathered.of[field] = member->account.gathered.of[field];
        member->io_baseline_due = false;
    }
    ledger_credit(&tree->ledger, &from, &member->account);
    if (member->under_perf)
        tree->perf_seen_ns += own[USAGE_CPU_NS] - before->own.of[USAGE_CPU_NS];

    if (member->io_error == 0)
        tree->io_seen = true;
    else if (member->io_error != -ESRCH && member_is_alive(member))
        tree->io_error = member->io_error;

    tree->saw_ignorer |= member->ignores_children;
    if (member->ignores_children && tree->subreaper && !tree->tracer && !member->under_perf &&
        !tree->perf_refusal)
        tree_add_perf_counter(tree, member);
}

static void raise_usage(struct usage *usage, const struct usage *floor) {
    for (int field = 0; field < USAGE_FIELDS; field++)
        usage->of[field] = MAX(usage->of[field], floor->of[field]);
}

/* Returns whether the counters saw much that the ledger did not. */
static bool add_perf_counts(const struct tree *tree, struct usage *usage) {
    int64_t unseen_ns =
        tree->unseen_before_perf_ns + perf_counters_read_ns(&tree->perf_counters) - tree->perf_seen_ns;
    int64_t gain_ns = unseen_ns - tree->ledger.unseen.of[USAGE_CPU_NS];
    /* perf's clock also runs during interrupts and while a hypervisor has the CPU, so without a known cause
     * a small lead is noise. While processes live, the ledger can simply be a sample behind. */
    int64_t lead_ns = gain_ns - usage->of[USAGE_CPU_NS] / 20 - 5 * NS_PER_MS;
    bool telling = tree_is_all_reaped(tree) && lead_ns > 0 &&
                   lead_ns > MIN(perf_counters_stolen_ns(&tree->perf_counters), STOLEN_MAX_NS);
    if (gain_ns > 0 && (tree->saw_ignorer || telling))
        usage->of[USAGE_CPU_NS] += gain_ns;
    return telling;
}

static const char *unwaited_cpu_reason(const struct tree *tree) {
    if (tree->perf_refusal)
        return tree->perf_refusal;
    if (tree->perf_from_start)
        return "a parent ignores SIGCHLD, and perf misses the last moments of each child; " LOADER_REMEDY;
    return "a parent ignores SIGCHLD, so its children count only from the sample that noticed; add --exact";
}

static const char *unwaited_io_reason(const struct tree *tree) {
    if (tree->perf_from_start)
        return "a parent does not wait for its children, so their last I/O is missed; " LOADER_REMEDY;
    return "a parent does not wait for its children, so their last I/O is missed; add --exact "
           "and " LOADER_REMEDY;
}

static const char *unread_io_reason(const struct tree *tree) {
    if (tree->io_error)
        return "the worker's /proc/PID/io may not be read; run as its user, or as root";
    if (access("/proc/self/io", F_OK) < 0)
        return "the kernel gives no /proc/PID/io; it needs CONFIG_TASK_IO_ACCOUNTING";
    return "the worker ended before its I/O could be read";
}

static void explain(struct tree *tree, bool unwaited) {
    struct snapshot *snapshot = &tree->snapshot;
    bool traced = tree->tracer && !tree->untraced;
    bool by_cgroup = tree->worker_cgroup && tree->worker_cgroup->state != WORKER_CGROUP_LOST;
    const char *cpu = NULL, *io = NULL;
    if (tree->resumed) {
        cpu = io = TREE_RESUMED_REASON;
    } else if (tree->traced.gap && (!tree->subreaper || unwaited)) {
        io = tree->traced.gap;
        cpu = by_cgroup ? NULL : io;
    } else if (!traced && !tree->subreaper) {
        io = tree->receives_others ? others_reason : sampled_reason;
        cpu = by_cgroup ? NULL : io;
    } else if (!traced && unwaited) {
        cpu = unwaited_cpu_reason(tree);
        io = unwaited_io_reason(tree);
    }
    snapshot->cpu_approximate = cpu;
    snapshot->io_approximate = io;

    snapshot->io_unavailable = NULL;
    if (!tree->io_seen && !tree->tracer && !(tree->subreaper && tree->subreaper->reaped.io_known))
        snapshot->io_unavailable = unread_io_reason(tree);
    else if (tree->io_error && !traced && !tree->subreaper)
        snapshot->io_approximate = "a process's /proc/PID/io may not be read; run as its user, or as root";
}

/* A cgroup is believed outright, since a process that moves into one brings a past that is not the worker's.
 * Once it has been removed, the other sources supply what came after the last read. */
static void take_cgroup_cpu(struct tree *tree, struct usage *usage) {
    struct worker_cgroup *group = tree->worker_cgroup;
    struct usage now = {0};
    if (cgroup_read(&tree->cgroup, CGROUP_CPU_NS, &now.of[USAGE_CPU_NS]) == 0 &&
        cgroup_read(&tree->cgroup, CGROUP_USER_NS, &now.of[USAGE_USER_NS]) == 0 &&
        cgroup_read(&tree->cgroup, CGROUP_SYSTEM_NS, &now.of[USAGE_SYSTEM_NS]) == 0) {
        bool busy = TAKE_VALUE(group->cpu_ns, now.of[USAGE_CPU_NS]) != now.of[USAGE_CPU_NS];
        tree->snapshot.changed |= busy;
        if (group->state != WORKER_CGROUP_LOST)
            group->state = busy ? WORKER_CGROUP_BUSY : WORKER_CGROUP_QUIET;
        for (int field = 0; field < USAGE_FIRST_IO; field++)
            group->correction.of[field] = now.of[field] - usage->of[field];
    } else {
        group->state = WORKER_CGROUP_LOST;
    }
    for (int field = 0; field < USAGE_FIRST_IO; field++)
        usage->of[field] += group->correction.of[field];
}

/* Can the usage of another worker, or of a `run` inside this one, arrive in the members' accounts? */
static bool may_count_others(const struct tree *tree) {
    return tree->receives_others || tree->traced.fenced_off;
}

static int64_t rounding_ns(const struct tree *tree) {
    return proc_ticks_to_ns(ROUNDING_TICKS * (int64_t)(tree->reapers + 1));
}

static void add_gap(const struct tree *tree, bool by_ledger, struct usage *usage) {
    struct usage movement = ledger_movement(&tree->ledger);
    for (int field = 0; field < USAGE_FIELDS; field++) {
        usage->of[field] += MAX(tree->resumed->gap.of[field], 0);
        if (by_ledger)
            usage->of[field] = MAX(usage->of[field], tree->resumed->offset.of[field] + movement.of[field]);
    }
}

/* Every source gives a lower bound, so the highest is the best. */
static void choose_usage(struct tree *tree) {
    bool by_ledger = !tree->tracer || tree->untraced || !may_count_others(tree);
    struct usage usage = by_ledger ? ledger_total(&tree->ledger) : (struct usage){0};
    bool unwaited = tree->saw_ignorer || tree->ledger.missing_cpu_ns > 0;
    if (tree->perf_counters.count > 0)
        unwaited |= add_perf_counts(tree, &usage);
    raise_usage(&usage, &tree->traced.usage);
    if (tree->worker_cgroup)
        take_cgroup_cpu(tree, &usage);
    if (tree->resumed)
        add_gap(tree, by_ledger && !tree->worker_cgroup, &usage);
    tree->previous = tree->snapshot.usage;
    raise_usage(&tree->snapshot.usage, &usage);
    tree->snapshot.changed |= memcmp(&tree->previous, &tree->snapshot.usage, sizeof(usage)) != 0;
    explain(tree, unwaited);
}

static void take_reaped(struct tree *tree, struct subreaper *subreaper) {
    const struct reaped *reaped = &subreaper->reaped;
    struct account account = {.gathered = reaped->usage};
    ledger_credit(&tree->ledger, &subreaper->account, &account);
    subreaper->account = account;
    tree->snapshot.command_end = reaped->command.time_ns ? &reaped->command : NULL;
    tree->saw_ignorer |= reaped->saw_ignorer;
    tree->unsettled = !reaped->none_left && (tree->unsettled || reaped->busy);
    tree->snapshot.high_water_bytes = MAX(tree->snapshot.high_water_bytes, reaped->high_water_bytes);
}

/* Can its figures move only if a member runs? Tasks that no sample finds would have moved the tracer's. */
static bool is_idle(const struct tree *tree) {
    return !tree->snapshot.changed && tree->live.count > 0 && !tree->unsettled && !tree->unswept &&
           !tree->stopped && !tree->subreaper && !tree->worker_cgroup;
}

void tree_summarize(struct tree *tree) {
    assert(tree);
    struct snapshot *snapshot = &tree->snapshot;
    int64_t now_ns = snapshot->now_ns;
    if (tree->subreaper)
        take_reaped(tree, tree->subreaper);
    ledger_close(&tree->ledger, !tree->unsettled, rounding_ns(tree));

    int64_t traced_before_ns = tree->traced.usage.of[USAGE_CPU_NS];
    if (tree->tracer)
        tracer_read(tree->tracer, tree->slot, &tree->traced);
    if (tree->live.count > 0)
        tree->empty_since_ns = 0;
    else if (tree->traced.usage.of[USAGE_CPU_NS] != traced_before_ns)
        tree->empty_since_ns = now_ns;
    else if (!tree->empty_since_ns)
        tree->empty_since_ns = snapshot->previous_ns ?: now_ns;
    choose_usage(tree);

    /* A stop counts from the sample that finds it until the one that finds it over. */
    if (tree->stopped)
        snapshot->stopped_ns += now_ns - snapshot->previous_ns;
    if (snapshot->changed) {
        tree->stopped = false;
        FOREACH (process, tree->live.items, tree->live.count)
            tree->stopped |= (*process)->state == 'T';
    }

    snapshot->processes = tree->live.items;
    snapshot->count = tree->live.count;
    snapshot->high_water_bytes = MAX(snapshot->high_water_bytes, tree->traced.high_water_bytes);
    snapshot->cpu_wait_ns = tree->tracer ? tree->traced.cpu_wait_ns : -1;
    snapshot->tracer_gap = tree->traced.gap;
    snapshot->events_lost = tree->traced.events_lost;
    snapshot->fenced = tree->fenced;
    snapshot->cgroup = NULL;
    FOREACH (folder, tree->cgroup.folders, CGROUP_CONTROLLERS)
        if (folder->path)
            snapshot->cgroup = &tree->cgroup;
    tree->state = is_idle(tree) ? TREE_IDLE : TREE_ACTIVE;
}

void tree_note_before_tracer(struct tree *tree) {
    assert(tree);
    const int64_t *all = tree->snapshot.usage.of + USAGE_FIRST_IO,
                  *traced = tree->traced.usage.of + USAGE_FIRST_IO;
    int64_t *before = tree->snapshot.before_tracer.of;
    for (int field = 0; field < TRAFFIC_FIELDS; field++)
        before[field] = MAX(before[field], all[field] - traced[field] + tree->traced.unmarked.of[field]);
}

struct usage tree_level_to_save(const struct tree *tree) {
    assert(tree);
    struct usage saved, total = ledger_total(&tree->ledger), movement = ledger_movement(&tree->ledger);
    for (int field = 0; field < USAGE_FIELDS; field++) {
        bool io = field >= USAGE_FIRST_IO;
        /* Other sources count children that reach no account. They were read after the accounts, so only
         * their figure of the sample before can be set against the ledger. */
        int64_t beyond_ledger = tree->previous.of[field] - total.of[field] - (io ? 0 : rounding_ns(tree));
        int64_t bound =
            MAX(tree->resumed ? tree->resumed->offset.of[field] : 0, beyond_ledger) + movement.of[field];
        bool unsafe = may_count_others(tree) || (io && (tree->io_error || !tree->io_seen));
        saved.of[field] =
            unsafe ? LEVEL_NEVER : tree->level.of[field] + tree->snapshot.usage.of[field] - bound;
    }
    return saved;
}

void tree_resume_from(struct tree *tree, const struct usage *saved_level) {
    assert(tree && saved_level);
    struct usage movement = ledger_movement(&tree->ledger);
    tree->resumed = NEW(struct resumption);
    for (int field = 0; field < USAGE_FIELDS; field++) {
        tree->resumed->gap.of[field] =
            tree->level.of[field] - MIN(MAX(saved_level->of[field], 0), LEVEL_NEVER);
        tree->resumed->offset.of[field] = tree->resumed->gap.of[field] - movement.of[field];
    }
}

bool tree_has_ended(const struct tree *tree) {
    assert(tree);
    if (tree->state == TREE_IDLE)
        return false;
    bool stragglers = tree->traced.running_tasks <= 0 && tree->traced.open_tasks <= STRAGGLERS_MAX;
    int64_t patience_ns = stragglers ? SHORT_PATIENCE_NS : LONG_PATIENCE_NS;
    /* A cgroup's tasks may all be shorter than an interval. */
    if (tree->worker_cgroup && tree->worker_cgroup->state == WORKER_CGROUP_BUSY)
        return false;
    return tree->live.count == 0 &&
           (tree->traced.open_tasks <= 0 || tree->snapshot.now_ns - tree->empty_since_ns >= patience_ns);
}
