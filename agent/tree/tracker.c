/* The table of members, and what each sample does to it. */
#include "agent/tree/tracker.h"

#include <assert.h>
#include <utlist.h>

#include "agent/tree/ancestry.h"
#include "collectors/collector.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "kernel/procfs/host.h"

/* Reclaim shrinks a process without running it, so each one's sizes are checked once in this many samples. */
#define ROTATION 64

/* This many page faults in an interval may have been a spike, so the high-water mark is read at once. */
#define SPIKE_FAULTS 32

void tracker_init(struct tracker *tracker, pid_t after) {
    assert(tracker);
    *tracker = (struct tracker){.hidepid = host_hides_processes()};
    proc_budget_init();
    new_pids_init(&tracker->new_pids, after);
    APPEND(&tracker->excluded, getpid());
}

void tracker_done(struct tracker *tracker) {
    assert(tracker);
    for (struct tree *tree = tracker->trees; tree; tree = tree->next)
        tree->state = TREE_FINISHED;
    tracker_release(tracker);
    free(tracker->members.items);
    free(tracker->tracer_unavailable);
    new_pids_done(&tracker->new_pids);
    pid_list_done(&tracker->excluded);
    tracer_close(tracker->tracer);
}

void tracker_load_tracer(struct tracker *tracker, const char *refusal) {
    assert(tracker);
    struct error error;
    if (refusal || tracer_open(&tracker->tracer, &error) < 0)
        tracker->tracer_unavailable = xstrdup(refusal ? refusal : error.text);
}

struct tree *tracker_add_tree(struct tracker *tracker, unsigned needs, uint64_t since_ticks) {
    assert(tracker);
    struct tree *tree = NEW(struct tree);
    tree->state = TREE_ACTIVE;
    tree->needs = needs;
    tree->since_ticks = since_ticks;
    tree->slot = tracker->tracer ? tracer_add_slot(tracker->tracer) : 0;
    tree->tracer = tree->slot ? tracker->tracer : NULL;
    if (!tree->tracer)
        tree->snapshot.tracer_unavailable =
            tracker->tracer ? "the kernel tracer has no room for more workers" : tracker->tracer_unavailable;
    DL_APPEND(tracker->trees, tree);
    return tree;
}

static void mark_gone(struct tracker *tracker, struct member *member) {
    member->gone = tracker->any_gone = true;
    tree_raise_state(member->tree, TREE_ACTIVE);
    HASH_DEL(tracker->members.by_pid, member);
}

struct member *tracker_find(const struct tracker *tracker, pid_t pid) {
    assert(tracker);
    return member_table_find(&tracker->members, pid);
}

static void note_high_water(struct member *member, int64_t faults) {
    struct tree *tree = member->tree;
    if (!(tree->needs & NEEDS_HIGH_WATER) || member->muted)
        return;
    if (!member_read_status(member, faults))
        return;
    tree->snapshot.changed = true;
    tree_raise_state(tree, TREE_ACTIVE);
    bool recent = member->high_water_bytes > member->old_high_water_bytes;
    member->memory.high_water_bytes = recent ? member->high_water_bytes : 0;
    tree->snapshot.high_water_bytes = MAX(tree->snapshot.high_water_bytes, member->memory.high_water_bytes);
}

void tracker_mute(struct tracker *tracker, struct member *member) {
    assert(tracker && member);
    if (member->muted)
        return;
    member->muted = member->tree->receives_others = true;
    tree_raise_state(member->tree, TREE_CHANGED);
    if (member->tree->tracer) {
        tracer_mute(member->tree->tracer, member->process.pid);
        tracker->sweep_due = SWEEP_ALL;
    }
}

void tracker_evict(struct tracker *tracker, struct member *member) {
    assert(member);
    member->tree->receives_others = true;
    tree_raise_state(member->tree, TREE_CHANGED);
    mark_gone(tracker, member);
}

static void apply_fence(struct tracker *tracker, struct member *member) {
    bool is_agent = text_equal(member->process.name, AGENT_PROCESS_NAME);
    if (member->tree->fenced &&
        (is_agent || (member->process.fresh && member->parent && member->parent->muted)))
        tracker_mute(tracker, member);
}

static void mark_for_tracer(struct tracker *tracker, struct member *member, bool baseline) {
    struct tree *tree = member->tree;
    int r = tracer_mark(tree->tracer, member->process.pid, tree->slot,
                        (baseline ? 0U : MARK_FROM_START) | (tree->fenced ? MARK_FENCED : 0U),
                        member->old_high_water_bytes);
    if (r > 0)
        tracker->sweep_due = MAX(tracker->sweep_due, tree_is_new(tree) ? SWEEP_NEW_TREES : SWEEP_ALL);
    tree->untraced |= r < 0 && r != -ESRCH && r != -ENOENT && member_is_alive(member);
}

struct member *tracker_adopt(struct tracker *tracker, struct tree *tree, pid_t pid, uint64_t start_ticks,
                             bool baseline) {
    assert(tracker && tree);
    struct proc_stat stat;
    int64_t cpu_ns = proc_cpu_ns(pid);
    if (cpu_ns < 0 || tracker->blind || tracker_find(tracker, pid) ||
        pid_list_contains(&tracker->excluded, pid) || proc_read_stat(pid, NULL, &stat) < 0 ||
        (start_ticks && stat.start_ticks != start_ticks))
        return NULL;
    struct member *member = member_from_stat(pid, &stat);
    member->tree = tree;
    member->parent = tracker_find(tracker, member->parent_pid);
    if (member_read(member, cpu_ns, tree->needs) < 0) {
        member_destroy(member);
        return NULL;
    }
    if (member->parent)
        member->parent->had_children = true;
    member->process.ran = true;
    /* Start times are coarse. Within one tick, the order of the PIDs tells who came first. */
    member->process.predates = stat.start_ticks < tree->since_ticks + (pid < getpid());
    baseline |= member->process.predates;
    member->io_baseline_due = member->process.baselined = baseline;
    /* A process whose descent is unknown counts as under perf: that can only lower the total. */
    member->under_perf = tree->perf_counters.count > 0 &&
                         (!member->parent || member->parent->under_perf || member->parent->perf_below);
    APPEND(&tracker->members, member);
    HASH_ADD(hh, tracker->members.by_pid, process.pid, sizeof(pid_t), member);
    tracker->new_root |=
        !member->parent && !tree->subreaper && stat.start_ticks <= tracker->latest_start_ticks;
    tracker->latest_start_ticks = MAX(tracker->latest_start_ticks, stat.start_ticks);
    if (member->parent && member->parent->tree != tree) {
        member->parent->tree->receives_others = true;
        tree_raise_state(member->parent->tree, TREE_ACTIVE);
    }
    tree->unswept = tree->snapshot.changed = true;
    tree_raise_state(tree, TREE_CHANGED);

    if (member->process.predates && (tree->needs & NEEDS_HIGH_WATER)) {
        member_read_status(member, 0);
        member->old_high_water_bytes = member->high_water_bytes;
    }
    if (tree->tracer)
        mark_for_tracer(tracker, member, baseline);
    apply_fence(tracker, member);
    note_high_water(member, SPIKE_FAULTS);
    tree_credit(tree, member, baseline ? &member->account : &(struct account){0});
    if (baseline && stat.has_reaped && !member->muted)
        ledger_allow_for_rounding(&tree->ledger, proc_ticks_to_ns(ROUNDING_TICKS));
    tree->reapers += stat.has_reaped;
    return member;
}

static bool shows_the_same(const struct process *a, const struct process *b) {
    return a->rss_bytes == b->rss_bytes && a->virtual_bytes == b->virtual_bytes &&
           a->anonymous_bytes == b->anonymous_bytes && a->state == b->state && a->threads == b->threads;
}

static void read_member(struct tracker *tracker, struct member *member, int64_t cpu_ns) {
    struct tree *tree = member->tree;
    struct account before = member->account;
    struct process shown = member->process;
    bool was_alive = member_is_alive(member);
    int r = member_read(member, cpu_ns, tree->needs);
    if (r == -ESRCH)
        mark_gone(tracker, member);
    member->stale = r < 0;
    tree->hidden |= (r == -EPERM || member->memory_hidden) && !member->muted;
    tree->snapshot.changed |= r < 0 || member->process.ran || !shows_the_same(&shown, &member->process);
    tree_raise_state(tree, TREE_ACTIVE);
    tree->unsettled |= r < 0 || member->io_error < 0;
    if (r < 0)
        return;

    if (was_alive && !member_is_alive(member)) {
        tree_raise_state(tree, TREE_CHANGED);
        tracker->any_gone = true;
    }
    if (!member->parent || member->parent->process.pid != member->parent_pid)
        ancestry_link(&tracker->members, member);
    apply_fence(tracker, member);
    note_high_water(member, SPIKE_FAULTS);
    tree_credit(tree, member, &before);
}

static void refresh_member(struct tracker *tracker, struct member *member, bool its_turn) {
    struct tree *tree = member->tree;
    bool ignored_children = member->ignores_children;
    int64_t cpu_ns = proc_cpu_ns(member->process.pid);
    member->process.fresh = false;
    member->process.ran = cpu_ns != member->process.cpu_ns;
    if (member->process.ran)
        tree->unswept = true;
    bool checked = its_turn && cpu_ns >= 0 && (tree->needs & NEEDS_MEMORY);
    member->stale = member->stale || (checked && member_sizes_have_changed(member));

    /* A zombie's clock stands still while it is reaped, and so may that of a process being stopped. */
    bool due = member->process.ran || member->stale || member->process.state != 'S';
    if (cpu_ns < 0)
        mark_gone(tracker, member);
    else if (due)
        read_member(tracker, member, cpu_ns);
    if ((due || checked) && !member->process.ran && proc_budget_is_spent())
        member_release_files(member);
    member->discards_children = ignored_children && member->ignores_children;
    if (!member_is_alive(member))
        tree->unsettled = true;
    if (member->had_children || member->process.ran)
        tree->reapers++;
}

void tracker_refresh(struct tracker *tracker, bool reporting) {
    assert(tracker);
    for (struct tree *tree = tracker->trees; tree; tree = tree->next) {
        if (tree->state != TREE_IDLE)
            tree->unsettled = tree->snapshot.changed = false;
        tree->reapers = 0;
    }
    tracker->samples++;
    FOREACH (each, tracker->members.items, tracker->members.count) {
        if (each + 1 < tracker->members.items + tracker->members.count)
            member_prefetch(each[1]);
        refresh_member(tracker, *each, ((unsigned)(*each)->process.pid + tracker->samples) % ROTATION == 0);
        if (reporting && (*each)->faults != (*each)->faults_at_high_water && member_is_alive(*each))
            note_high_water(*each, 1);
    }
    tracker->endings += tracker->any_gone;
    if (tracker->any_gone)
        FOREACH (each, tracker->members.items, tracker->members.count)
            if ((*each)->gone)
                ancestry_expect_usage(*each);
}

/* If its parent is another worker's, what it used will arrive there, and must then be taken off again. */
static void release_member(struct tracker *tracker, struct member *member) {
    if (!member->parent || member->parent->gone || member->parent->tree->state == TREE_FINISHED) {
        mark_gone(tracker, member);
        return;
    }
    member->tree = member->parent->tree;
    member->muted = true;
    member->listed = false;
}

static void free_gone_members(struct tracker *tracker) {
    FOREACH (each, tracker->members.items, tracker->members.count)
        ancestry_skip_gone(*each);
    size_t kept = 0;
    FOREACH (each, tracker->members.items, tracker->members.count) {
        if ((*each)->gone)
            member_destroy(*each);
        else
            tracker->members.items[kept++] = *each;
    }
    tracker->members.count = kept;
    tracker->any_gone = false;
}

void tracker_release(struct tracker *tracker) {
    assert(tracker);
    struct tree *tree, *next, *finished = NULL;
    DL_FOREACH_SAFE (tracker->trees, tree, next) {
        if (tree->state != TREE_IDLE || tracker->events.count > 0)
            tree->departed.count = tree->snapshot.event_count = 0;
        if (tree->state == TREE_FINISHED) {
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the analyzer cannot follow utlist's links
            DL_DELETE(tracker->trees, tree);
            LL_PREPEND(finished, tree);
        }
    }
    FOREACH (each, tracker->members.items, finished ? tracker->members.count : 0)
        if (!(*each)->gone && (*each)->tree->state == TREE_FINISHED)
            release_member(tracker, *each);
    if (tracker->any_gone)
        free_gone_members(tracker);
    free(tracker->events.items);
    tracker->events = (struct process_events){0};
    DL_FOREACH_SAFE (finished, tree, next)
        tree_free(tree);
}

void tracker_sum_levels(const struct tracker *tracker) {
    assert(tracker);
    for (struct tree *tree = tracker->trees; tree; tree = tree->next)
        tree->level = (struct usage){0};
    FOREACH (each, tracker->members.items, tracker->members.count)
        for (int field = 0; !(*each)->gone && !(*each)->muted && field < USAGE_FIELDS; field++)
            (*each)->tree->level.of[field] +=
                (*each)->account.own.of[field] + (*each)->account.gathered.of[field];
}
