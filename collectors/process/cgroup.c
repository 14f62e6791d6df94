/* What only a cgroup knows: OOM kills, the true peak, and throttling. */
#include "kernel/cgroup/cgroup.h"
#include "collectors/collector.h"

static int cgroup_sample(UNUSED void *state, const struct snapshot *snapshot, struct emitter *out,
                         UNUSED struct error *error) {
    const struct cgroup *cgroup = snapshot->cgroup;
    int64_t figure;
    /* A manager removes the group as soon as it is empty, so read it at every sample, not only the last. */
    if (cgroup && cgroup_read(cgroup, CGROUP_THROTTLED_NS, &figure) == 0)
        emit_total(out, "stall_ns{cause=\"throttled\"}", figure);
    if (cgroup && cgroup_read(cgroup, CGROUP_PEAK_BYTES, &figure) == 0)
        out->peak(out, "cgroup_peak_bytes", value_integer(figure));
    if (cgroup && cgroup_read(cgroup, CGROUP_OOM_KILLS, &figure) == 0)
        emit_total(out, "oom_kills", figure);
    else if (snapshot->count > 0)
        out->unavailable(out, "oom_kills", "the worker has no memory cgroup to itself; give it one");
    return COLLECTOR_IDLE;
}

const struct collector collector_cgroup = {
    .name = "cgroup",
    .help = "OOM kills, peak memory and throttling, for a worker with a cgroup to itself",
    .series = (const char *const[]){"oom_kills", "cgroup_peak_bytes", "stall_ns", NULL},
    .sample = cgroup_sample,
};
