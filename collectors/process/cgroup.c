/* What only a cgroup knows: OOM kills, failed forks, the true peak, and throttling. */
#include "kernel/cgroup/cgroup.h"
#include "collectors/collector.h"
#include "collectors/process/cgroup_events.h"

#define THROTTLED "stall_ns{cause=\"throttled\"}"

static const char *const no_group_reason = "the worker has no memory cgroup to itself; give it one";
static const char *const too_soon_reason = "the worker has not run long enough for its cgroup to be read";

static void emit_throttled(const struct cgroup *cgroup, struct emitter *out) {
    const struct cgroup_folder *folder = &cgroup->folders[CGROUP_CPU];
    int64_t throttled_ns = 0;
    int r = !folder->shared        ? cgroup_read(cgroup, CGROUP_THROTTLED_NS, &throttled_ns)
            : folder->limit_shared ? CGROUP_WITH_OTHERS
                                   : -ENOENT;
    if (r == 0 || r == CGROUP_LOWER_BOUND)
        emit_total(out, THROTTLED, throttled_ns);
    if (r == CGROUP_LOWER_BOUND)
        out->approximate(
            out, THROTTLED,
            "several CPU quotas apply, and this is the longest time of those that are the worker's own");
    else if (r == CGROUP_WITH_OTHERS && folder->became_shared)
        out->approximate(out, THROTTLED, "it was counted only until others came under the same CPU quota");
    else if (r == CGROUP_WITH_OTHERS)
        out->unavailable(out, THROTTLED,
                         "others are under the same CPU quota; give the worker a quota of its own, or a "
                         "cgroup of its own on Linux 6.6 or later");
}

static void emit_count(struct emitter *out, const char *key, const struct cgroup_count *count) {
    emit_total(out, key, count->total);
    if (count->inferred)
        out->approximate(out, key,
                         "others are in the cgroup, so this was matched to the worker by its timing");
    else if (count->lower_bound)
        out->approximate(
            out, key,
            "it leaves out any in a cgroup that was removed, or that the worker had only just entered");
}

static void emit_events(const struct cgroup_events *events, struct emitter *out) {
    bool known = events->oom_kills.counted || events->oom_kills.total > 0;
    if (known)
        emit_count(out, "oom_kills", &events->oom_kills);
    out->unavailable(out, "oom_kills", known ? NULL : no_group_reason);
    if (events->unattributed_oom_kills > 0)
        emit_total(out, "oom_kills_unattributed", events->unattributed_oom_kills);
    if (events->fork_failures.total > 0)
        emit_count(out, "fork_failures", &events->fork_failures);
    if (events->memory_limit_bytes > 0)
        out->gauge(out, "cgroup_memory_limit_bytes", value_integer(events->memory_limit_bytes));
    if (events->dies_together)
        out->gauge(out, "cgroup_oom_group", value_integer(1));
}

static int cgroup_sample(UNUSED void *state, const struct snapshot *snapshot, struct emitter *out,
                         UNUSED struct error *error) {
    const struct cgroup *cgroup = snapshot->cgroup && snapshot->cgroup->reviewed ? snapshot->cgroup : NULL;
    bool shared = !cgroup || cgroup->folders[CGROUP_MEMORY].shared;
    int64_t figure;
    /* A manager removes the group as soon as it is empty, so read it at every sample, not only the last. */
    if (cgroup)
        emit_throttled(cgroup, out);
    if (!shared && cgroup_read(cgroup, CGROUP_PEAK_BYTES, &figure) == 0)
        out->peak(out, "cgroup_peak_bytes", value_integer(figure));
    if (snapshot->cgroup_events)
        emit_events(snapshot->cgroup_events, out);
    else if (snapshot->count > 0)
        out->unavailable(out, "oom_kills", snapshot->cgroup && !cgroup ? too_soon_reason : no_group_reason);
    return COLLECTOR_IDLE;
}

const struct collector collector_cgroup = {
    .name = "cgroup",
    .help = "OOM kills, failed forks, peak memory and throttling, from the worker's cgroup",
    .series =
        (const char *const[]){"oom_kills", "oom_kills_unattributed", "fork_failures", "cgroup_peak_bytes",
                              "cgroup_memory_limit_bytes", "cgroup_oom_group", "stall_ns", NULL},
    .sample = cgroup_sample,
};
