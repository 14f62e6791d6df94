/* Bytes and calls for each filesystem, from the kernel. */
#include "collectors/collector.h"
#include "collectors/fs/schemes.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "core/model/series.h"
#include "kernel/bpf/fs_tracer.h"

#define SUBJECT "fs"

struct fs_options {
    bool enabled;
    struct text_map schemes;
};

struct fs {
    struct text_map names;
    struct tracer *tracer;
    uint64_t skipped_before;
    uint32_t slot; /* 0 unless it is being counted */
    char *refusal; /* why not */
    bool enabled, launched, sampled;
};

/* In the order of enum usage_field. */
static const char *const fs_series[] = {"fs_read_bytes", "fs_write_bytes", "fs_read_ops", "fs_write_ops",
                                        NULL};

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

static int check_schemes(const void *member, struct error *error) {
    CLEANUP(text_map_done) struct text_map names = {0};
    return schemes_parse(member, &names, error);
}

static bool fs_wants_tracer(const void *options) {
    return ((const struct fs_options *)options)->enabled;
}

/* The rows are ready before the tracer marks the worker's first task, so none of its calls falls between. */
static int fs_open(const struct collector_context *context, void **ret_state, struct error *error) {
    const struct fs_options *options = context->options;
    struct fs *fs = *ret_state = NEW(struct fs);
    fs->enabled = options->enabled;
    fs->launched = context->launched;
    if (!fs->enabled) {
        fs->refusal = xstrdup("kernel tracing is off; add --trace-fs");
        fs_tracer_unload_if_idle();
    } else if (context->tracer && fs_tracer_start(context->tracer, context->tracer_slot, error) < 0) {
        fs->refusal = xstrdup(error->text);
    } else {
        fs->tracer = context->tracer;
        fs->slot = context->tracer_slot;
        fs->skipped_before = fs->slot ? fs_tracer_skipped_events() : 0;
        schemes_parse(&options->schemes, &fs->names, NULL);
    }
    return 0;
}

static void warn_at_start(const struct fs *fs, const char *refusal, struct emitter *out) {
    /* The workers of `watch` may well have mounts of their own. */
    const char *unmounted = fs->launched ? schemes_find_unmounted(&fs->names) : NULL;
    CLEANUP_FREE char *warning = NULL;
    if (refusal)
        warning = xasprintf("I/O is not split by filesystem: %s", refusal);
    else if (unmounted)
        warning =
            xasprintf("%s is not a mount point, so its scheme is unused unless it becomes one", unmounted);
    if (warning)
        out->warn(out, warning);
}

static void add_traffic(struct series_map *totals, const char *scheme, const int64_t *counts) {
    bool any = false;
    for (size_t i = 0; fs_series[i]; i++)
        any |= counts[i] > 0;
    for (size_t i = 0; any && fs_series[i]; i++) {
        CLEANUP_FREE char *key = key_build(fs_series[i], "scheme", scheme, "source", "kernel", NULL);
        series_map_add(totals, key, value_integer(counts[i]));
    }
}

static void add_row(struct series_map *totals, const char *scheme, const struct fs_row *row) {
    int64_t counts[2 * FS_DIRECTIONS] = {0};
    FOREACH (stripe, row->stripes, FS_STRIPES) {
        for (int direction = 0; direction < FS_DIRECTIONS; direction++) {
            counts[direction] += (int64_t)stripe->bytes[direction];
            counts[FS_DIRECTIONS + direction] += (int64_t)stripe->ops[direction];
        }
    }
    add_traffic(totals, scheme, counts);
}

/* Returns why the figures are not exact, or NULL. */
static const char *emit_gaps(const struct fs *fs, const struct fs_row *first, struct emitter *out) {
    struct traced traced = {0};
    tracer_read(fs->tracer, fs->slot, &traced);
    const char *reason = traced.gap;
    if (fs_tracer_skipped_events() > fs->skipped_before)
        reason = "the kernel withheld calls from the tracer while it was busy, so this may be short";
    if (fs->names.count > 0 && first->rows > FS_WORKER_MOUNTS_MAX)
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

static int emit_traffic(const struct fs *fs, const struct snapshot *snapshot, struct emitter *out,
                        struct error *error) {
    CLEANUP(series_map_done) struct series_map totals = {0};
    add_traffic(&totals, SCHEME_UNATTRIBUTED, snapshot->before_tracer.of);

    const char *gap = NULL;
    struct fs_row row = {.next = FS_UNATTRIBUTED};
    do {
        uint64_t row_id = row.next;
        int r = fs_tracer_read(fs->slot, row_id, &row);
        if (r < 0)
            return error_set(error, r, "cannot read the kernel's counts for each filesystem: %m");
        if (row_id == FS_UNATTRIBUTED)
            gap = emit_gaps(fs, &row, out);
        CLEANUP_FREE char *scheme = schemes_name(&fs->names, row_id, &row);
        add_row(&totals, scheme, &row);
    } while (row.next != FS_UNATTRIBUTED);

    FOREACH (total, totals.items, totals.count) {
        out->counter(out, ORIGIN_SELF, total->key, total->value);
        if (gap)
            out->approximate(out, total->key, gap);
    }
    return 0;
}

static int fs_sample(void *state, const struct snapshot *snapshot, struct emitter *out, struct error *error) {
    struct fs *fs = state;
    const char *refusal = fs->refusal ?: snapshot->tracer_unavailable;
    if (fs->enabled && !TAKE_VALUE(fs->sampled, true))
        warn_at_start(fs, refusal, out);
    if (refusal)
        out->unavailable(out, SUBJECT, refusal);
    if (!fs->slot)
        return COLLECTOR_IDLE;
    return snapshot->reporting ? emit_traffic(fs, snapshot, out, error) : 0;
}

static void fs_close(void *state) {
    struct fs *fs = state;
    if (fs->slot)
        fs_tracer_stop(fs->slot);
    text_map_done(&fs->names);
    free(fs->refusal);
    free(fs);
}

const struct collector collector_fs = {
    .name = SUBJECT,
    .help = "bytes and calls for each filesystem, with --trace-fs",
    .series = fs_series,
    .own_series =
        (const struct series_desc[]){
            {"fs_untraced_calls", SERIES_COUNTER, UNIT_COUNT, "cause",
             "Calls that may have moved bytes which --trace-fs cannot see."},
            {0},
        },
    .options =
        (const struct config_field[]){
            {"trace_fs", CONFIG_BOOL, offsetof(struct fs_options, enabled),
             .help = "Split I/O by filesystem, in the kernel. Needs CAP_BPF and CAP_PERFMON"},
            {"schemes", CONFIG_MAP, offsetof(struct fs_options, schemes), "MOUNT=NAME",
             "With --trace-fs, report a mount under this name, not its type", .flag = "scheme",
             .check = check_schemes},
            {0},
        },
    .options_size = sizeof(struct fs_options),
    .wants_tracer = fs_wants_tracer,
    .open = fs_open,
    .sample = fs_sample,
    .close = fs_close,
};
