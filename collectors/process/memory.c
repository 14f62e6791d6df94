/* The size of the tree: memory, processes and threads; and its major faults. */
#include "collectors/collector.h"

#include <stdlib.h>

struct sums {
    bool seen;
    int64_t rss_bytes, virtual_bytes, threads;
};

static int memory_open(UNUSED const struct collector_context *context, void **ret_state,
                       UNUSED struct error *error) {
    *ret_state = NEW(struct sums);
    return 0;
}

static int memory_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                         UNUSED struct error *error) {
    struct sums *sums = state;
    if (snapshot->changed && snapshot->count > 0) {
        *sums = (struct sums){.seen = true};
        FOREACH (process, snapshot->processes, snapshot->count) {
            sums->rss_bytes += (*process)->rss_bytes;
            sums->virtual_bytes = saturating_add(sums->virtual_bytes, (*process)->virtual_bytes);
            sums->threads += (*process)->threads;
        }
    }

    emit_total(out, "major_faults", snapshot->usage.of[USAGE_MAJOR_FAULTS]);
    if (snapshot->cpu_approximate || snapshot->io_approximate)
        out->approximate(out, "major_faults", snapshot->cpu_approximate ?: snapshot->io_approximate);

    int64_t peak_bytes = MAX(sums->rss_bytes, snapshot->high_water_bytes);
    if (peak_bytes > 0)
        out->peak(out, "rss_peak_bytes", value_integer(peak_bytes));
    if (!sums->seen)
        out->unavailable(out, "rss_bytes", "no process was seen alive, so only the peak is known");
    if (snapshot->count == 0)
        return COLLECTOR_IDLE;
    out->gauge(out, "rss_bytes", value_integer(sums->rss_bytes));
    out->gauge(out, "virtual_bytes", value_integer(sums->virtual_bytes));
    out->gauge(out, "processes", value_integer((int64_t)snapshot->count));
    out->gauge(out, "threads", value_integer(sums->threads));
    return COLLECTOR_IDLE;
}

const struct collector collector_memory = {
    .name = "memory",
    .help = "RSS, virtual memory, their peak, processes, threads and major faults",
    .series = (const char *const[]){"rss_bytes", "virtual_bytes", "rss_peak_bytes", "processes", "threads",
                                    "major_faults", NULL},
    .needs = NEEDS_MEMORY | NEEDS_HIGH_WATER,
    .open = memory_open,
    .sample = memory_sample,
    .close = free,
};
