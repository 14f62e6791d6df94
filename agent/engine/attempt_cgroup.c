#include "agent/engine/attempt_cgroup.h"

#include <assert.h>

#include "agent/tree/cgroup_blame.h"
#include "agent/tree/own_cgroup.h"
#include "core/base/clock.h"
#include "core/resource/spec.h"

#define BRIEF_NS (100 * NS_PER_MS)

/* A limit stands in for a request only while it is the worker's alone. Returns whether the request changed.
 */
static bool take_limit(struct attempt *attempt, enum cgroup_controller controller, const char *resource,
                       bool moved) {
    struct series_map *request = &attempt->report->request;
    struct series *present = MAP_FIND(request, resource);
    const struct cgroup *cgroup = &attempt->tree->cgroup;
    uint8_t bit = (uint8_t)(1U << controller);
    if (present && !(attempt->cgroup_requests & bit))
        return false;

    int64_t limit = cgroup_unshared_limit(cgroup, controller);
    if (limit > 0) {
        bool changed = !present || value_compare(present->value, value_integer(limit)) != 0;
        attempt->cgroup_requests |= bit;
        series_map_set(request, resource, value_integer(limit));
        return changed;
    }
    /* A group that has been removed shows no limit either, and then the request stays. */
    if (!present || !(moved || cgroup->folders[controller].limit_shared))
        return false;
    MAP_ERASE(request, present);
    return true;
}

/* `run` has one worker, so it can afford to look between reports: at its first samples, and once a second. */
static bool is_time_to_look(const struct attempt *attempt) {
    const struct snapshot *snapshot = &attempt->tree->snapshot;
    return attempt->tree->subreaper && (snapshot->now_ns - attempt->began_ns < NS_PER_S / 2 ||
                                        snapshot->now_ns / NS_PER_S != snapshot->previous_ns / NS_PER_S);
}

/* Has the worker filled another tenth of its memory limit, beyond half? */
static bool has_neared_limit(const struct snapshot *snapshot) {
    struct cgroup_events *events = snapshot->cgroup_events;
    if (!events || events->memory_limit_bytes == 0)
        return false;
    int64_t bytes = 0;
    FOREACH (process, snapshot->processes, snapshot->count)
        bytes += (*process)->anonymous_bytes;
    uint8_t tenths = (uint8_t)MIN(bytes * 10 / events->memory_limit_bytes, 10);
    if (tenths < 5 || tenths <= events->limit_tenths)
        return false;
    events->limit_tenths = tenths;
    return true;
}

/* A command that simply succeeds before its second sample leaves nothing to explain, and is not kept waiting.
 * But a second sample that comes late may have been held up by the very limit that there is to report. */
static bool is_too_soon(const struct attempt *attempt) {
    const struct tree *tree = attempt->tree;
    if (!tree->subreaper || tree->cgroup.reviewed)
        return false;
    const struct reaped_endings *endings = &tree->subreaper->reaped.endings;
    bool early = tree->live.count == 0 ? tree->snapshot.now_ns - attempt->began_ns < BRIEF_NS
                                       : tree->snapshot.previous_ns == 0;
    return early && endings->failed == 0 && endings->parents == 0;
}

bool attempt_update_cgroup(struct attempt *attempt, const struct tracker *tracker, bool may_report,
                           bool due) {
    assert(attempt && tracker);
    struct tree *tree = attempt->tree;
    if (is_too_soon(attempt))
        return false;
    bool early = attempt->cgroup_looks < ATTEMPT_CGROUP_LOOKS;
    bool look = is_time_to_look(attempt) || due || (may_report && (early || attempt_has_news(attempt)));
    bool first = !tree->cgroup.reviewed, followed = tree_follows_events(tree);
    bool event = followed && (look || tree->snapshot.changed) && tree_read_cgroup_events(tree, tracker, look);

    bool moved = look && (followed || early) && tree_follow_cgroup(tree, tracker), changed = moved;
    if (moved) {
        tree->snapshot.cgroup = &tree->cgroup;
        followed = tree_follows_events(tree);
        event |= followed && tree_read_cgroup_events(tree, tracker, true);
    }
    if (look && followed) {
        changed |= take_limit(attempt, CGROUP_CPU, RESOURCE_CPU, moved);
        changed |= take_limit(attempt, CGROUP_MEMORY, RESOURCE_MEMORY, moved);
    }
    if (may_report && early && tree->snapshot.count > 0)
        attempt->cgroup_looks++;
    attempt->tally.moved |= event || changed;
    if (!tree->subreaper)
        return false;
    bool found_limit =
        first && tree->snapshot.cgroup_events && tree->snapshot.cgroup_events->memory_limit_bytes > 0;
    attempt->tally.moved |= found_limit;
    return has_neared_limit(&tree->snapshot) || event || found_limit || changed;
}
