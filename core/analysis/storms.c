#include "core/analysis/storms.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/schemes.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"

#define CALLS_MIN 10000
#define TIME_MIN_NS 1e9
#define SHARE_MIN 0.3
#define SMALL_BYTES_MAX 4096

/* Of more workers with a storm, only the one that lost most time is named. */
#define NAMED_MAX 3

static const struct kind {
    enum finding_cause cause;
    enum scheme_field ops, time, bytes; /* SCHEME_FIELDS for calls that move none */
    const char *calls, *remedy;
} kinds[] = {
    {CAUSE_SMALL_READS, SCHEME_READ_OPS, SCHEME_READ_NS, SCHEME_READ_BYTES, "reads",
     "read in larger blocks, or through a buffer"},
    {CAUSE_SMALL_WRITES, SCHEME_WRITE_OPS, SCHEME_WRITE_NS, SCHEME_WRITE_BYTES, "writes",
     "write in larger blocks, or flush less often"},
    {CAUSE_METADATA, SCHEME_METADATA_OPS, SCHEME_METADATA_NS, SCHEME_FIELDS, "metadata calls",
     "use fewer and larger files, or look each one up once"},
};

/* A call on one of the others mostly waits for a peer, however large it is. */
static bool is_filesystem(const struct scheme *scheme) {
    static const char *const others[] = {"pipe", "socket", "device", "anon_inodefs", SCHEME_UNKNOWN};
    FOREACH (other, others, ELEMENTSOF(others))
        if (text_equal(scheme->scheme, *other))
            return false;
    return true;
}

static double mean_bytes(const struct scheme *scheme, const struct kind *kind) {
    return kind->bytes == SCHEME_FIELDS ? 0 : (double)scheme->of[kind->bytes] / (double)scheme->of[kind->ops];
}

static bool is_storm(const struct scheme *scheme, const struct kind *kind) {
    return is_filesystem(scheme) && scheme->of[kind->ops] >= CALLS_MIN && mean_bytes(scheme, kind) >= 0 &&
           mean_bytes(scheme, kind) <= SMALL_BYTES_MAX;
}

/* The time in calls is summed over threads, so it is compared with the longest of three figures: 64 busy
 * threads that each spend 1% of their time in reads have no storm. */
static double working_ns(const struct report *report, const struct scheme_list *schemes) {
    double in_calls_ns = 0;
    FOREACH (scheme, schemes->items, schemes->count)
        in_calls_ns += is_filesystem(scheme) ? scheme_ns(scheme) : 0;
    double cpu_ns = figure_of(&report->measures.counters, "cpu_ns");
    return fmax(fmax(figure_elapsed_ms(report) * NS_PER_MS, cpu_ns), in_calls_ns);
}

struct storm {
    const struct report *report;
    const struct kind *kind; /* NULL for no storm */
    char *scheme;
    int64_t ops;
    double ns, share, mean_bytes;
};

/* Most workers spend too little time in calls, and this tells so without a list of their schemes. */
static bool may_have_storm(const struct report *report) {
    FOREACH (kind, kinds, ELEMENTSOF(kinds))
        if (figure_of(&report->measures.counters, scheme_field_names[kind->time]) >= TIME_MIN_NS)
            return true;
    return false;
}

static struct storm longest_storm(const struct report *report) {
    if (!may_have_storm(report))
        return (struct storm){0};
    CLEANUP(scheme_list_done) struct scheme_list schemes = {0};
    scheme_list_compute(&report->measures.counters, NULL, &schemes);
    double whole_ns = working_ns(report, &schemes);
    struct storm longest = {.ns = fmax(TIME_MIN_NS, SHARE_MIN * whole_ns)};
    FOREACH (scheme, schemes.items, schemes.count) {
        FOREACH (kind, kinds, ELEMENTSOF(kinds)) {
            double ns = (double)scheme->of[kind->time];
            if (ns >= longest.ns && is_storm(scheme, kind))
                longest =
                    (struct storm){report, kind,          scheme->scheme,          scheme->of[kind->ops],
                                   ns,     ns / whole_ns, mean_bytes(scheme, kind)};
        }
    }
    longest.scheme = xstrdup(longest.scheme);
    return longest;
}

static void add_finding(const struct storm *storm, size_t workers, struct finding_list *findings) {
    struct buffer text = {0};
    buffer_printf(&text, "%s %.0f%% of its time (%s) in %s %s on %s",
                  storm->report->state == REPORT_RUNNING ? "has spent" : "spent", storm->share * 100,
                  units_duration(storm->ns).text, units_count(storm->ops).text, storm->kind->calls,
                  storm->scheme);
    if (storm->kind->bytes != SCHEME_FIELDS)
        buffer_printf(&text, ", of %s on average", units_bytes(storm->mean_bytes).text);
    if (workers > NAMED_MAX)
        buffer_printf(&text, ", the longest of %s workers with such a storm",
                      units_count((int64_t)workers).text);
    buffer_printf(&text, "; %s", storm->kind->remedy);
    APPEND(findings,
           (struct finding){FINDING_IO_STORM, storm->kind->cause, storm->report, buffer_take(&text), NAN});
}

void storms_find(const struct group_list *workers, struct finding_list *findings) {
    assert(workers && findings);
    CLEANUP_FREE struct storm *storms = xcalloc(workers->count + 1, sizeof(*storms));
    size_t count = 0, longest = 0;
    FOREACH (attempts, workers->items, workers->count) {
        storms[count] = longest_storm(group_latest(attempts));
        if (!storms[count].kind)
            continue;
        longest = storms[count].ns > storms[longest].ns ? count : longest;
        count++;
    }
    for (size_t i = 0; i < count; i++) {
        if (count <= NAMED_MAX || i == longest)
            add_finding(&storms[i], count, findings);
        free(storms[i].scheme);
    }
}
