#include "core/analysis/stragglers.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"

#define PEERS_MIN 3
#define SLOW_RATIO 1.5
#define SLOW_EXCESS_NS 0.5e9
#define DATA_RATIO 1.5
#define DATA_EXCESS_BYTES 0x1p20
#define SKEW_DATA_RATIO 2.0
#define SKEW_EXCESS_NS 0.25e9
#define SAME_AGE_RATIO 1.25
#define EXPLAINED_SHARE 0.3 /* of the extra time, for a cause to be named */

enum trait {
    ELAPSED,
    CPU,
    DATA,
    GC,
    STARVED,
    STOPPED,
    TRAITS
};

struct peer {
    const struct report *report;
    char *role; /* its name without the numbers */
    bool finished;
    double traits[TRAITS]; /* nanoseconds, or bytes */
};

/* What the middle one of some peers did. */
struct norm {
    double traits[TRAITS];
    bool finished; /* most of them have, and the traits are of those alone */
};

/* A sum in which an absent part counts for nothing, unless both are absent. */
static double add_known(double a, double b) {
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

/* Sockets are not in io_*, so a client's own count can be the larger. The sources overlap: take one. */
static double data_bytes(const struct series_map *counters) {
    static const char *const sources[] = {"source=\"hadoop\"", "source=\"app\"", "source=\"kernel\""};
    double most = add_known(figure_of(counters, "io_read_bytes"), figure_of(counters, "io_write_bytes"));
    FOREACH (source, sources, ELEMENTSOF(sources)) {
        double sum = NAN;
        FOREACH (series, counters->items, counters->count)
            if ((text_after(series->key, "fs_read_bytes{") || text_after(series->key, "fs_write_bytes{")) &&
                strstr(series->key, *source))
                sum = add_known(sum, value_to_double(series->value));
        most = fmax(most, sum);
    }
    return most;
}

/* "executor-12" and "executor-3" are both "executor"; so are "node" and "node-1". */
static char *role_of(const char *worker) {
    char *role = xstrdup(worker), *end = role;
    for (; *worker; worker++)
        if (!strchr("0123456789-_. ", *worker))
            *end++ = *worker;
    *end = '\0';
    return role;
}

static struct peer peer_of(const struct report *report) {
    const struct series_map *counters = &report->measures.counters;
    return (struct peer){
        report,
        role_of(report->worker),
        report->state == REPORT_EXITED && !report_failed(report),
        {
            [ELAPSED] = figure_elapsed_ms(report) * NS_PER_MS,
            [CPU] = figure_of(counters, "cpu_ns"),
            [DATA] = data_bytes(counters),
            [GC] = figure_of(counters, "gc_pause_ns"),
            [STARVED] = figure_starved_ns(report),
            [STOPPED] = figure_of(counters, "stall_ns{cause=\"stopped\"}"),
        },
    };
}

static struct norm norm_of(const struct peer *peers, size_t count) {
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

static bool stands_out(const struct peer *peer, const struct norm *norm, enum trait trait, double ratio,
                       double excess) {
    double usual = norm->traits[trait], own = peer->traits[trait];
    return own >= usual * ratio && own - usual >= excess;
}

/* Does this trait account for a fair part of the extra time? It must also have grown faster than the work: a
 * worker with three times the data has three times the pauses, and they are not the cause. */
static bool explains(const struct peer *peer, const struct norm *norm, enum trait trait) {
    double extra = fmax(peer->traits[ELAPSED] - norm->traits[ELAPSED], peer->traits[CPU] - norm->traits[CPU]);
    bool more_data = stands_out(peer, norm, DATA, DATA_RATIO, DATA_EXCESS_BYTES);
    double work = more_data ? peer->traits[DATA] / fmax(norm->traits[DATA], 1) : 1;
    if (trait == STARVED) /* waiting comes with running */
        work = fmax(work, peer->traits[CPU] / fmax(norm->traits[CPU], 1));
    return peer->traits[trait] - fmax(norm->traits[trait], 0) * work >= extra * EXPLAINED_SHARE;
}

static enum finding_cause find_cause(const struct peer *peer, const struct norm *norm) {
    if (explains(peer, norm, GC))
        return CAUSE_GC;
    if (explains(peer, norm, STOPPED))
        return CAUSE_STOPPED;
    if (stands_out(peer, norm, DATA, DATA_RATIO, DATA_EXCESS_BYTES))
        return CAUSE_MORE_DATA;
    if (explains(peer, norm, STARVED))
        return CAUSE_CPU_STARVED;
    return explains(peer, norm, CPU) ? CAUSE_MORE_CPU : CAUSE_UNKNOWN;
}

static void describe_cause(const struct peer *peer, const struct norm *norm, enum finding_cause cause,
                           struct buffer *text) {
    static const struct {
        enum finding_cause cause;
        enum trait trait;
        const char *lead, *noun;
    } phrases[] = {
        {CAUSE_MORE_DATA, DATA, "more data", "of I/O"},
        {CAUSE_GC, GC, "garbage collection", "of pauses"},
        {CAUSE_CPU_STARVED, STARVED, "starved of CPU", "waiting for one"},
        {CAUSE_STOPPED, STOPPED, "stopped by a signal", "stopped"},
        {CAUSE_MORE_CPU, CPU, "more computation, or a slower CPU", "of CPU time"},
    };
    FOREACH (phrase, phrases, ELEMENTSOF(phrases)) {
        if (phrase->cause != cause)
            continue;
        struct units_text (*show)(double) = phrase->trait == DATA ? units_bytes : units_duration;
        buffer_printf(text, "; likely cause: %s, with %s %s", phrase->lead,
                      show(peer->traits[phrase->trait]).text, phrase->noun);
        if (!isnan(norm->traits[phrase->trait]))
            buffer_printf(text, " against %s", show(norm->traits[phrase->trait]).text);
        return;
    }
    buffer_puts(
        text, "; its data, pauses and CPU time do not explain it, so it may be waiting on something outside");
}

/* Workers that wait for each other, or live as long as their job, all take the same time. Then the one that
 * holds the others up shows in its CPU time. */
static void judge(const struct peer *peer, const struct norm *norm, bool needs_cause,
                  struct finding_list *findings) {
    bool slow = norm->finished && stands_out(peer, norm, ELAPSED, SLOW_RATIO, SLOW_EXCESS_NS);
    bool comparable = norm->finished || peer->traits[ELAPSED] <= norm->traits[ELAPSED] * SAME_AGE_RATIO;
    bool skewed = comparable && stands_out(peer, norm, CPU, SLOW_RATIO, SKEW_EXCESS_NS) &&
                  stands_out(peer, norm, DATA, SKEW_DATA_RATIO, DATA_EXCESS_BYTES);
    if (!slow && !skewed)
        return;
    enum finding_cause cause = find_cause(peer, norm);
    if (needs_cause && (cause == CAUSE_UNKNOWN || cause == CAUSE_MORE_CPU))
        return;
    enum trait trait = slow ? ELAPSED : CPU;
    bool running = peer->report->state == REPORT_RUNNING;
    struct buffer text = {0};
    buffer_printf(&text, "%s %s%s against a median of %s",
                  slow      ? running ? "has run for" : "took"
                  : running ? "has used"
                            : "used",
                  units_duration(peer->traits[trait]).text, slow ? "" : " of CPU",
                  units_duration(norm->traits[trait]).text);
    describe_cause(peer, norm, cause, &text);
    APPEND(findings, (struct finding){FINDING_STRAGGLER, cause, peer->report, buffer_take(&text), NAN});
}

static int compare_roles(const void *left, const void *right) {
    return strcmp(((const struct peer *)left)->role, ((const struct peer *)right)->role);
}

static size_t role_length(const struct peer *first, const struct peer *end) {
    const struct peer *next = first;
    while (next < end && text_equal(next->role, first->role))
        next++;
    return (size_t)(next - first);
}

void stragglers_find(const struct group_list *workers, struct finding_list *findings) {
    assert(workers && findings);
    CLEANUP_FREE struct peer *peers = xcalloc(workers->count, sizeof(*peers));
    size_t count = 0;
    FOREACH (attempts, workers->items, workers->count)
        peers[count++] = peer_of(group_latest(attempts));
    qsort(peers, count, sizeof(*peers), compare_roles);

    const struct peer *end = peers + count;
    bool has_roles = false;
    for (const struct peer *first = peers; first < end; first += role_length(first, end))
        has_roles |= role_length(first, end) >= PEERS_MIN;
    struct norm of_all = norm_of(peers, count);
    for (const struct peer *first = peers; count >= PEERS_MIN && first < end;) {
        size_t length = role_length(first, end);
        struct norm norm = length >= PEERS_MIN ? norm_of(first, length) : of_all;
        /* A lone "driver" among executors may well outlast them. */
        FOREACH (peer, first, length)
            judge(peer, &norm, has_roles && length < PEERS_MIN, findings);
        first += length;
    }
    FOREACH (peer, peers, count)
        free(peer->role);
}
