#include "collectors/fs/libc_source.h"

#include <assert.h>

#include "collectors/fs/schemes.h"
#include "collectors/fs/segment_content.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/model/key.h"

#define SOURCE "libc"
#define UNKNOWN_LABEL "scheme=\"unknown\""
#define OUTSIDERS \
    "the library also counted processes outside the worker that have its environment, as srun's do"

/* `unknown` is the kernel's totals less what the library has counted. But the kernel counts a call before the
 * library does, and a counter cannot fall again. So while the worker runs, the totals that are used are at
 * least this old, and by now the library has counted every call in them that it ever will. */
#define SETTLE_NS (500 * NS_PER_MS)

/* The ticks are compared with the clock over at least this long. */
#define RATE_SPAN_MIN_NS NS_PER_MS
#define MOMENT_TRIES 5

struct moment {
    int64_t ns;
    uint64_t ticks;
};

struct libc_source {
    const struct preload *preload;
    struct segment_content content;
    struct moment start;
    double ns_per_tick;
    int64_t time_ns[IO_ROWS][IO_KINDS], ticks_converted[IO_ROWS][IO_KINDS];

    struct traffic settled, settling, unseen;
    int64_t settling_since_ns;
};

/* The best of a few tries is one that nothing interrupted. */
static struct moment moment_now(void) {
    struct moment best = {0};
    int64_t best_gap_ns = INT64_MAX;
    for (int try = 0; try < MOMENT_TRIES; try++) {
        int64_t before_ns = clock_monotonic_ns();
        uint64_t ticks = io_ticks();
        int64_t gap_ns = clock_monotonic_ns() - before_ns;
        if (gap_ns < best_gap_ns)
            best = (struct moment){before_ns + gap_ns / 2, ticks};
        best_gap_ns = MIN(best_gap_ns, gap_ns);
    }
    return best;
}

struct libc_source *libc_source_new(const struct preload *preload) {
    assert(preload && preload->segment);
    struct libc_source *source = NEW(struct libc_source);
    source->preload = preload;
    source->start = moment_now();
    return source;
}

static void measure_tick(struct libc_source *source) {
    struct timespec until = clock_timespec(source->start.ns + RATE_SPAN_MIN_NS);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    struct moment now = moment_now();
    if (now.ticks > source->start.ticks)
        source->ns_per_tick = (double)(now.ns - source->start.ns) / (double)(now.ticks - source->start.ticks);
}

/* Only the new ticks are converted, so a better figure for their rate never makes the time fall. */
static int64_t time_of(struct libc_source *source, size_t row, enum io_kind kind) {
    int64_t ticks = source->content.rows[row].of[kind].ticks;
    double new_ns =
        (double)(ticks - TAKE_VALUE(source->ticks_converted[row][kind], ticks)) * source->ns_per_tick;
    int64_t *time_ns = &source->time_ns[row][kind];
    return *time_ns = saturating_add(*time_ns, (int64_t)MIN(new_ns, 0x1p62));
}

static void add_row(struct libc_source *source, size_t index, struct series_map *totals) {
    const struct segment_row *row = &source->content.rows[index];
    int64_t counts[TRAFFIC_FIELDS] = {row->of[IO_READ].bytes, row->of[IO_WRITE].bytes, row->of[IO_READ].ops,
                                      row->of[IO_WRITE].ops};
    /* Most of `unknown` was never timed. */
    if (schemes_add_traffic(totals, row->name, SOURCE, counts) && index != IO_ROW_UNKNOWN) {
        schemes_add(totals, "fs_read_ns", row->name, SOURCE, time_of(source, index, IO_READ));
        schemes_add(totals, "fs_write_ns", row->name, SOURCE, time_of(source, index, IO_WRITE));
    }
    if (row->of[IO_METADATA].ops > 0) {
        schemes_add(totals, "fs_metadata_ops", row->name, SOURCE, row->of[IO_METADATA].ops);
        schemes_add(totals, "fs_metadata_ns", row->name, SOURCE, time_of(source, index, IO_METADATA));
    }
    if (row->of[IO_MAPPED].bytes > 0)
        schemes_add(totals, "fs_mapped_bytes", row->name, SOURCE, row->of[IO_MAPPED].bytes);
}

/* The part of the library's counts that the kernel's totals have too. */
static struct traffic seen_in_totals(const struct segment_content *content) {
    struct traffic seen = {0};
    FOREACH (row, content->rows, IO_ROWS) {
        for (int direction = IO_READ; direction <= IO_WRITE; direction++) {
            int64_t bytes = row->of[direction].bytes - row->beyond_totals[direction].bytes;
            int64_t ops = row->of[direction].ops - row->beyond_totals[direction].ops;
            seen.of[direction] = saturating_add(seen.of[direction], MAX(bytes, 0));
            seen.of[2 + direction] = saturating_add(seen.of[2 + direction], MAX(ops, 0));
        }
    }
    return seen;
}

static void follow_totals(struct libc_source *source, const struct snapshot *snapshot) {
    /* A process stops between the kernel's count of a call and the library's, and may stay there. */
    bool stopped = false;
    FOREACH (process, snapshot->processes, snapshot->count)
        stopped |= (*process)->state == 'T' || (*process)->state == 't';
    if (!snapshot->final && (stopped || snapshot->now_ns - source->settling_since_ns < SETTLE_NS))
        return;
    source->settled = source->settling;
    source->settling_since_ns = snapshot->now_ns;
    for (size_t i = 0; i < TRAFFIC_FIELDS; i++)
        source->settling.of[i] = snapshot->usage.of[USAGE_FIRST_IO + i];
    if (snapshot->final)
        source->settled = source->settling;
}

static void add_unseen(struct libc_source *source, struct series_map *totals) {
    struct traffic seen = seen_in_totals(&source->content);
    for (size_t i = 0; i < TRAFFIC_FIELDS; i++)
        source->unseen.of[i] = MAX(source->unseen.of[i], source->settled.of[i] - seen.of[i]);
    schemes_add_traffic(totals, source->content.rows[IO_ROW_UNKNOWN].name, SOURCE, source->unseen.of);
}

static bool is_traffic(const char *key) {
    FOREACH (name, schemes_traffic_series, TRAFFIC_FIELDS)
        if (key_has_name(key, *name))
            return true;
    return false;
}

/* Any process that has the worker's environment adds to the counts, whoever started it. While processes live,
 * the counts are simply newer than the totals. */
static bool exceeds_totals(const struct libc_source *source, const struct snapshot *snapshot) {
    struct traffic seen = seen_in_totals(&source->content);
    return snapshot->final && snapshot->count == 0 &&
           (seen.of[IO_READ] > source->settled.of[IO_READ] ||
            seen.of[IO_WRITE] > source->settled.of[IO_WRITE]);
}

static void emit_totals(struct libc_source *source, const struct series_map *totals,
                        const struct snapshot *snapshot, struct emitter *out) {
    CLEANUP(buffer_done) struct buffer unseen = {0}, of_schemes = {0};
    segment_describe_unseen(&source->content, source->preload->segment, snapshot->final, &unseen);
    if (unseen.length == 0)
        segment_describe_suspects(source->preload->segment, source->unseen.of[IO_READ],
                                  source->unseen.of[IO_WRITE], &unseen);
    segment_describe_async(source->preload->segment, &of_schemes);
    const char *short_totals = snapshot->io_unavailable ?: snapshot->io_approximate;
    if (short_totals)
        buffer_printf(&unseen, "%s%s", unseen.length > 0 ? "; " : "", short_totals);
    else if (exceeds_totals(source, snapshot))
        buffer_printf(&of_schemes, "%s" OUTSIDERS, of_schemes.length > 0 ? "; " : "");

    FOREACH (total, totals->items, totals->count) {
        out->counter(out, ORIGIN_SELF, total->key, total->value);
        if (is_traffic(total->key))
            out->approximate(out, total->key,
                             strstr(total->key, UNKNOWN_LABEL) ? unseen.data : of_schemes.data);
    }
}

int libc_source_sample(struct libc_source *source, const struct snapshot *snapshot, struct emitter *out,
                       struct error *error) {
    assert(source && snapshot && out);
    follow_totals(source, snapshot);
    if (!snapshot->reporting)
        return 0;
    int r = segment_content_update(&source->content, source->preload->segment, source->preload->stripe_count,
                                   error);
    if (r < 0)
        return r;

    CLEANUP(series_map_done) struct series_map totals = {0};
    measure_tick(source);
    for (size_t index = 0; index < IO_ROWS; index++)
        add_row(source, index, &totals);
    add_unseen(source, &totals);
    emit_totals(source, &totals, snapshot, out);
    return 0;
}
