/* CPU time of the whole tree. */
#include "collectors/collector.h"

#include <stdlib.h>

struct split {
    int64_t user_ns, system_ns;
};

static int cpu_open(UNUSED const struct collector_context *context, void **ret_state,
                    UNUSED struct error *error) {
    *ret_state = NEW(struct split);
    return 0;
}

/* The total is exact, but its parts are sampled. As the kernel does for one process, divide the total in
 * their ratio, so that they add up to it and neither falls. */
static void split_update(struct split *split, const struct usage *usage) {
    int64_t total_ns = usage->of[USAGE_CPU_NS];
    double sampled_ns = (double)usage->of[USAGE_USER_NS] + (double)usage->of[USAGE_SYSTEM_NS];
    double system_share = sampled_ns > 0 ? (double)usage->of[USAGE_SYSTEM_NS] / sampled_ns : 0;
    int64_t system_ns = (int64_t)((double)total_ns * system_share);
    split->system_ns = MIN(MAX(system_ns, split->system_ns), total_ns - split->user_ns);
    split->user_ns = total_ns - split->system_ns;
}

static int cpu_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                      UNUSED struct error *error) {
    struct split *split = state;
    split_update(split, &snapshot->usage);
    emit_total(out, "cpu_ns", snapshot->usage.of[USAGE_CPU_NS]);
    emit_total(out, "cpu_user_ns", split->user_ns);
    emit_total(out, "cpu_system_ns", split->system_ns);
    if (snapshot->cpu_approximate)
        out->approximate(out, "cpu_ns", snapshot->cpu_approximate);
    return COLLECTOR_IDLE;
}

const struct collector collector_cpu = {
    .name = "cpu",
    .help = "CPU time",
    .series = (const char *const[]){"cpu_ns", "cpu_user_ns", "cpu_system_ns", NULL},
    .open = cpu_open,
    .sample = cpu_sample,
    .close = free,
};
