/* The last step of a sample: brings the tracer's counts up to date, and completes each tree's snapshot. */
#include "agent/tree/tracker.h"

#include <assert.h>

#include "agent/tree/ancestry.h"
#include "core/base/cleanup.h"

/* Up to this many new processes are swept one by one. */
#define PROCESS_SWEEPS_MAX 16

static void relist(struct tracker *tracker) {
    bool any = false;
    for (struct tree *tree = tracker->trees; tree; tree = tree->next) {
        if (tree->state == TREE_CHANGED) {
            tree->live.count = 0;
            any = true;
        }
    }
    FOREACH (each, tracker->members.items, any ? tracker->members.count : 0) {
        struct member *member = *each;
        if (member->tree->state != TREE_CHANGED)
            continue;
        bool listed = member_is_alive(member) && !member->muted;
        if (listed)
            APPEND(&member->tree->live, &member->process);
        else if (member->listed)
            APPEND(&member->tree->departed, &member->process);
        member->listed = listed;
    }
}

/* Returns false if a sweep of the whole host is the better way, or the only one. */
static bool sweep_new_trees(const struct tracker *tracker) {
    size_t left = PROCESS_SWEEPS_MAX;
    for (const struct tree *tree = tracker->trees->prev; tree_is_new(tree); tree = tree->prev) {
        FOREACH (process, tree->live.items, tree->tracer ? tree->live.count : 0)
            if (left-- == 0 || tracer_sweep_process(tracker->tracer, (*process)->pid) < 0)
                return false;
        if (tree == tracker->trees)
            return true;
    }
    return true;
}

/* Has the tracer bring the counts of running tasks up to date, if any tree needs that. Returns how far it
 * went. */
static enum sweep sweep(struct tracker *tracker, bool reporting) {
    enum sweep due = TAKE_VALUE(tracker->sweep_due, SWEEP_NONE);
    for (const struct tree *tree = tracker->trees; tree; tree = tree->next) {
        if (tree->state == TREE_IDLE || !tree->tracer)
            continue;
        if (tree->live.count == 0 || (tree_is_new(tree) && tree->hidden))
            due = SWEEP_ALL;
        else if (reporting && tree->unswept)
            due = MAX(due, tree_is_new(tree) ? SWEEP_NEW_TREES : SWEEP_ALL);
    }
    if (due == SWEEP_NONE || (due == SWEEP_NEW_TREES && sweep_new_trees(tracker)))
        return due;
    return tracer_sweep(tracker->tracer) == 0 ? SWEEP_ALL : SWEEP_NONE;
}

/* The trees are in the order of their slots, as the sorted events are. */
static void share_events(struct tracker *tracker) {
    struct process_events *events = &tracker->events;
    tracer_take_events(tracker->tracer, events);
    process_events_sort(events);
    size_t next = 0;
    for (struct tree *tree = tracker->trees; tree && next < events->count; tree = tree->next) {
        while (next < events->count && events->items[next].slot < tree->slot)
            next++;
        size_t first = next;
        while (next < events->count && events->items[next].slot == tree->slot)
            next++;
        if (next > first) {
            tree->snapshot.events = events->items + first;
            tree->snapshot.event_count = next - first;
            tree->snapshot.changed = true;
            tree_raise_state(tree, TREE_ACTIVE);
        }
    }
}

void tracker_finish(struct tracker *tracker, int64_t now_ns, bool reporting) {
    assert(tracker);
    if (TAKE_VALUE(tracker->new_root, false))
        ancestry_link_trees(&tracker->members);
    relist(tracker);
    enum sweep extent = sweep(tracker, reporting);
    if (tracker->tracer)
        share_events(tracker);
    const struct new_pids *pids = &tracker->new_pids;
    pid_t births = (pids->newer - pids->older + pids->pid_max) % pids->pid_max;
    for (struct tree *tree = tracker->trees; tree; tree = tree->next) {
        bool swept = extent == SWEEP_ALL || (extent == SWEEP_NEW_TREES && tree_is_new(tree));
        tree->snapshot.previous_ns = TAKE_VALUE(tree->snapshot.now_ns, now_ns);
        if (tree->state == TREE_IDLE)
            continue;
        tree->snapshot.changed |= tree->state == TREE_CHANGED;
        tree->snapshot.host_births = births;
        tree->unswept &= tree->tracer && !swept;
        tree_summarize(tree);
        if (swept && tree->tracer)
            tree_note_before_tracer(tree);
    }
}
