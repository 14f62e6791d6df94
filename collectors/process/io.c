/* Reads and writes of the whole tree, as the program asked for them and as they reached storage. */
#include "collectors/collector.h"

/* In the order of enum usage_field. */
static const char *const io_series[] = {
    "io_read_bytes",
    "io_write_bytes",
    "io_read_ops",
    "io_write_ops",
    "disk_read_bytes",
    "disk_write_bytes",
    "disk_cancelled_write_bytes",
    NULL,
};

static int io_sample(UNUSED void *state, const struct snapshot *snapshot, struct emitter *out,
                     UNUSED struct error *error) {
    if (snapshot->io_unavailable) {
        out->unavailable(out, "io", snapshot->io_unavailable);
        if (snapshot->count > 0)
            out->warn(out, snapshot->io_unavailable);
        return COLLECTOR_IDLE;
    }
    out->unavailable(out, "io", NULL);
    for (size_t i = 0; io_series[i]; i++) {
        emit_total(out, io_series[i], snapshot->usage.of[USAGE_FIRST_IO + i]);
        if (snapshot->io_approximate)
            out->approximate(out, io_series[i], snapshot->io_approximate);
    }
    return COLLECTOR_IDLE;
}

const struct collector collector_io = {
    .name = "io",
    .help = "bytes and calls read and written, and disk traffic",
    .series = io_series,
    .needs = NEEDS_IO,
    .sample = io_sample,
};
