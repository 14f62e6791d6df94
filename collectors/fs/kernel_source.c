#include "collectors/fs/kernel_source.h"

#include "collectors/fs/schemes.h"
#include "core/base/cleanup.h"
#include "core/model/key.h"
#include "kernel/bpf/fs_tracer.h"

#define SOURCE "kernel"

static const struct {
    const char *cause, *reason;
} blind_spots[FS_BLIND_SPOTS] = {
    [FS_BLIND_AIO] = {"aio", "the worker uses Linux AIO (io_submit), whose bytes are not seen"},
    [FS_BLIND_32_BIT] = {"32-bit", "the worker runs a 32-bit program, whose bytes are not seen"},
    [FS_BLIND_OLD_URING] = {"io_uring", "the worker uses io_uring, whose bytes are seen from Linux 6.0 on"},
    [FS_BLIND_MESSAGES] =
        {"mmsg",
         "the length of a message from sendmmsg or recvmmsg was paged out, so its bytes were not seen"},
    [FS_BLIND_URING_SKIPPED] = {"io_uring_skipped",
                                "the worker asks io_uring to skip completions, whose bytes are not seen"},
    [FS_BLIND_URING_OVERFLOW] = {"io_uring_overflow",
                                 "completions overflowed the worker's io_uring, and their bytes were not "
                                 "seen; give it a larger completion queue"},
    [FS_BLIND_URING_MULTISHOT] = {"io_uring_multishot", "a multishot io_uring request began before tracing "
                                                        "or shares its user_data, so its file was not seen"},
    [FS_BLIND_URING_ZERO_COPY] = {"io_uring_zero_copy",
                                  "the worker uses io_uring's zero-copy receive, whose bytes are not seen"},
};

/* The rows are ready before the tracer marks the worker's first task, so none of its calls falls between. */
int kernel_source_start(struct kernel_source *source, struct tracer *tracer, uint32_t slot,
                        const struct text_map *names, struct error *error) {
    int r = fs_tracer_start(tracer, slot, error);
    if (r >= 0)
        *source = (struct kernel_source){names, tracer, fs_tracer_skipped_events(), slot};
    return r;
}

void kernel_source_stop(struct kernel_source *source) {
    if (source->slot)
        fs_tracer_stop(TAKE_VALUE(source->slot, 0));
}

static void add_row(struct series_map *totals, const char *scheme, const struct fs_row *row) {
    int64_t counts[2 * FS_DIRECTIONS] = {0}, mapped_bytes = 0;
    FOREACH (stripe, row->stripes, FS_STRIPES) {
        for (int direction = 0; direction < FS_DIRECTIONS; direction++) {
            counts[direction] += (int64_t)stripe->bytes[direction];
            counts[FS_DIRECTIONS + direction] += (int64_t)stripe->ops[direction];
        }
        mapped_bytes += (int64_t)stripe->mapped_bytes;
    }
    schemes_add_traffic(totals, scheme, SOURCE, counts);
    if (mapped_bytes > 0)
        schemes_add(totals, "fs_mapped_bytes", scheme, SOURCE, mapped_bytes);
}

/* Returns why the figures are not exact, or NULL. */
static const char *emit_gaps(const struct kernel_source *source, const struct fs_row *first,
                             struct emitter *out) {
    struct traced traced = {0};
    tracer_read(source->tracer, source->slot, &traced);
    const char *reason = traced.gap;
    if (fs_tracer_skipped_events() > source->skipped_before)
        reason = "the kernel withheld calls from the tracer while it was busy, so this may be short";
    if (source->names->count > 0 && first->rows > FS_WORKER_MOUNTS_MAX)
        reason = "the worker used more than 256 mounts, and the later ones are named by their type alone";
    if (first->incomplete)
        reason =
            "the kernel had no room to count one more filesystem, so some bytes are not under their scheme";
    for (int spot = 0; spot < FS_BLIND_SPOTS; spot++) {
        if (first->blind[spot] == 0)
            continue;
        CLEANUP_FREE char *key = key_build("fs_untraced_calls", "cause", blind_spots[spot].cause, NULL);
        emit_total(out, key, (int64_t)first->blind[spot]);
        reason = blind_spots[spot].reason;
    }
    return reason;
}

int kernel_source_emit(const struct kernel_source *source, const struct snapshot *snapshot,
                       struct emitter *out, struct error *error) {
    CLEANUP(series_map_done) struct series_map totals = {0};
    schemes_add_traffic(&totals, SCHEME_UNATTRIBUTED, SOURCE, snapshot->before_tracer.of);

    const char *gap = NULL;
    struct fs_row row = {.next = FS_UNATTRIBUTED};
    do {
        uint64_t row_id = row.next;
        int r = fs_tracer_read(source->slot, row_id, &row);
        if (r < 0)
            return error_set(error, r, "cannot read the kernel's counts for each filesystem: %m");
        if (row_id == FS_UNATTRIBUTED)
            gap = emit_gaps(source, &row, out);
        CLEANUP_FREE char *scheme = schemes_name(source->names, row_id, &row);
        add_row(&totals, scheme, &row);
    } while (row.next != FS_UNATTRIBUTED);

    FOREACH (total, totals.items, totals.count) {
        out->counter(out, ORIGIN_SELF, total->key, total->value);
        if (gap)
            out->approximate(out, total->key, gap);
    }
    return 0;
}
