#include "core/analysis/peer.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/clock.h"
#include "core/base/text.h"

/* A sum in which an absent part counts for nothing, unless both are absent. */
static double add_known(double a, double b) {
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

/* What one source counted. */
struct traffic_sums {
    double read, written, received;
};

/* A runtime polls the kernel's own files, and wakes itself through others, however little work it does. */
static bool is_bookkeeping(const char *labels) {
    static const char *const schemes[] = {"scheme=\"proc\"", "scheme=\"sysfs\"", "scheme=\"cgroup",
                                          "scheme=\"anon_inodefs\""};
    FOREACH (scheme, schemes, ELEMENTSOF(schemes))
        if (text_after(labels, *scheme))
            return true;
    return false;
}

static struct traffic_sums sum_source(const struct series_map *fs, const char *source) {
    struct traffic_sums sums = {NAN, NAN, NAN};
    FOREACH (series, fs->items, fs->count) {
        const char *read = text_after(series->key, "fs_read_bytes{");
        const char *labels = read ?: text_after(series->key, "fs_write_bytes{");
        if (!labels || !strstr(labels, source))
            continue;
        double bytes = is_bookkeeping(labels) ? 0 : value_to_double(series->value);
        double *sum = read ? &sums.read : &sums.written;
        *sum = add_known(*sum, bytes);
        if (read)
            sums.received = add_known(sums.received, text_after(labels, "scheme=\"socket\"") ? bytes : 0);
    }
    return sums;
}

/* io_* lack what `recv` and `send` move, so they count only where no system calls were traced. A client's own
 * count overlaps either, and can be the larger. */
static void take_data(const struct series_map *counters, double *traits) {
    struct series_map fs = series_map_starting(counters, "fs_");
    struct traffic_sums calls = sum_source(&fs, "source=\"kernel\"");
    if (isnan(calls.read))
        calls = sum_source(&fs, "source=\"libc\"");
    if (isnan(calls.read))
        calls = (struct traffic_sums){figure_of(counters, "io_read_bytes"),
                                      figure_of(counters, "io_write_bytes"), NAN};
    struct traffic_sums hadoop = sum_source(&fs, "source=\"hadoop\"");
    struct traffic_sums app = sum_source(&fs, "source=\"app\"");

    traits[TRAIT_READ] = calls.read;
    traits[TRAIT_RECEIVED] = calls.received;
    traits[TRAIT_CLIENT_READ] = fmax(hadoop.read, app.read);
    traits[TRAIT_DATA] = fmax(add_known(calls.read, calls.written),
                              fmax(add_known(hadoop.read, hadoop.written), add_known(app.read, app.written)));
}

struct peer peer_of(const struct report *report) {
    assert(report);
    const struct series_map *counters = &report->measures.counters;
    /* stall_ns is summed over threads, so it overstates the time that a worker with many has lost. */
    double starved_ns = figure_wall_ns(report, WALL_CPU_WAIT) + figure_wall_ns(report, WALL_THROTTLED);
    struct peer peer = {
        report,
        report->state == REPORT_EXITED && !report_failed(report),
        {
            [TRAIT_ELAPSED] = figure_elapsed_ms(report) * NS_PER_MS,
            [TRAIT_CPU] = figure_of(counters, "cpu_ns"),
            [TRAIT_GC] = figure_of(counters, "gc_pause_ns"),
            [TRAIT_STARVED] = isnan(starved_ns) ? figure_starved_ns(report) : starved_ns,
            [TRAIT_STOPPED] = fmax(figure_of(counters, "stall_ns{cause=\"stopped\"}"),
                                   figure_wall_ns(report, WALL_STOPPED)),
            [TRAIT_DISK] = figure_wall_ns(report, WALL_DISK),
            [TRAIT_NETWORK] = figure_wall_ns(report, WALL_NETWORK),
            [TRAIT_PIPE] = figure_wall_ns(report, WALL_PIPE),
            [TRAIT_LOCK] = figure_wall_ns(report, WALL_LOCK),
            [TRAIT_SLEEP] = figure_wall_ns(report, WALL_SLEEP),
        },
    };
    take_data(counters, peer.traits);
    return peer;
}

struct norm norm_of(const struct peer *peers, size_t count) {
    size_t finished = 0;
    FOREACH (peer, peers, count)
        finished += peer->finished;
    struct norm norm = {.finished = finished * 2 >= count};
    CLEANUP_FREE double *values = xcalloc(count, sizeof(*values));
    for (enum trait trait = 0; trait < TRAITS; trait++) {
        for (size_t i = 0; i < count; i++)
            values[i] = peers[i].finished || !norm.finished ? peers[i].traits[trait] : NAN;
        norm.traits[trait] = figure_median(values, count);
    }
    return norm;
}

bool peer_stands_out(const struct peer *peer, const struct norm *norm, enum trait trait, double ratio,
                     double excess) {
    assert(peer && norm);
    double usual = norm->traits[trait], own = peer->traits[trait];
    return own >= usual * ratio && own - usual >= excess;
}
