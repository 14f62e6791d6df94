/* What sizing and findings need to know of an attempt's past, kept in its report so that they need no
 * history. It reads nothing but the snapshot. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/collector.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/model/growth.h"

/* Over less time, a scheduler's slice more or less would pass for a change in load. */
#define WINDOW_MIN_NS (90 * NS_PER_MS)

/* Smaller processes cannot make a trend, so their names are not looked at. */
#define COMPILER_MIN_BYTES (8 << 20)

static const struct series_desc trend_series[] = {
    {"cpu_cores", SERIES_SUMMARY, UNIT_COUNT, "", "Cores in use, with one observation a sampling interval."},
    {"footprint_byte_seconds", SERIES_COUNTER, UNIT_COUNT, "",
     "The sampled footprint, summed over time: 2 GiB held for 3 s adds 6 GiB-seconds."},
    {"footprint_growth_bytes_per_second", SERIES_GAUGE, UNIT_BYTES, "",
     "How fast the floor of the footprint, compilers aside, is rising, or 0 unless it rises steadily."},
    {"rss_growth_bytes_per_second", SERIES_GAUGE, UNIT_BYTES, "",
     "How fast the floor of the RSS is rising, or 0 unless it rises steadily."},
    {"process_rss_peak_bytes", SERIES_PEAK, UNIT_BYTES, "", "The highest RSS of any one process."},
    {0},
};

struct reading {
    int64_t time_ns, cpu_ns, footprint_bytes, rss_bytes;
};

struct trend {
    int64_t interval_ns, window_ns;
    int64_t since_ns, cpu_ns; /* at the start of the present window; `since_ns` is 0 before the first */
    struct reading last;
    struct sketch cores;
    struct growth footprint, rss;
    int64_t held_bytes; /* the whole footprint at the last reading, or 0 until one has been measured */
    int64_t held_since_ns;
    double byte_seconds;
};

static int trend_open(const struct collector_context *context, void **ret_state, UNUSED struct error *error) {
    struct trend *trend = NEW(struct trend);
    trend->interval_ns = context->interval_ns;
    trend->window_ns = MAX(context->interval_ns / 2, WINDOW_MIN_NS);
    *ret_state = trend;
    return 0;
}

/* Every report carries the sketch, so steps of 0.05 cores, or about 5%, keep it to a few dozen buckets. */
static double coarsen(double cores) {
    double step = cores < 2 ? 0.05 : ldexp(1, ilogb(cores) - 4);
    return round(cores / step) * step;
}

static void take_reading(struct trend *trend, struct reading reading) {
    trend->last = reading;
    int64_t span_ns = reading.time_ns - trend->since_ns;
    if (span_ns < trend->window_ns)
        return;
    if (trend->since_ns > 0) {
        double cores = (double)(reading.cpu_ns - trend->cpu_ns) / (double)span_ns;
        sketch_add_bucket(&trend->cores, bucket_of(coarsen(cores)), 1);
        trend->cores.total++;
        trend->cores.sum += cores;
    }
    trend->since_ns = reading.time_ns;
    trend->cpu_ns = reading.cpu_ns;
    if (reading.footprint_bytes > 0)
        growth_observe(&trend->footprint, reading.time_ns, reading.footprint_bytes);
    if (reading.rss_bytes > 0)
        growth_observe(&trend->rss, reading.time_ns, reading.rss_bytes);
}

/* The samples that were skipped found the tree just as the last reading did. */
static void repeat_last_reading(struct trend *trend, int64_t until_ns) {
    struct reading reading = trend->last;
    int64_t skipped = MAX((until_ns - reading.time_ns + trend->interval_ns / 2) / trend->interval_ns, 1);
    for (; skipped > 0; skipped--) {
        reading.time_ns += (until_ns - reading.time_ns) / skipped;
        take_reading(trend, reading);
    }
}

/* A compiler or a linker keeps what it has built until it exits. Over a file of many alike functions, its
 * memory rises just as a leak does. A name may have a suffix, as in clang-14 and ld.lld. */
static bool is_compiler(const struct process *process) {
    static const char *const names[] = {"cc1", "cc1plus", "f951", "lto1", "clang", "rustc", "ld"};
    FOREACH (name, names, ELEMENTSOF(names)) {
        const char *suffix = text_after(process->name, *name);
        if (suffix && (*suffix == '\0' || strchr("-.+", *suffix)))
            return true;
    }
    return false;
}

/* An idle tree held what it had until the sample before this one. Between two samples the footprint is taken
 * to move evenly, and after the last sample of a live tree to stay. */
static void add_byte_seconds(struct trend *trend, const struct snapshot *snapshot) {
    int64_t bytes = snapshot->footprint_bytes > 0 ? snapshot->footprint_bytes : trend->held_bytes;
    int64_t moved_since_ns = MAX(snapshot->previous_ns, trend->held_since_ns);
    if (trend->held_since_ns > 0)
        trend->byte_seconds +=
            ((double)trend->held_bytes * (double)(moved_since_ns - trend->held_since_ns) +
             (double)(trend->held_bytes + bytes) / 2 * (double)(snapshot->now_ns - moved_since_ns)) /
            NS_PER_S;
    trend->held_bytes = bytes;
    trend->held_since_ns = snapshot->now_ns;
}

static int trend_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                        UNUSED struct error *error) {
    struct trend *trend = state;
    if (trend->last.time_ns > 0 && snapshot->previous_ns > trend->last.time_ns)
        repeat_last_reading(trend, snapshot->previous_ns);
    struct reading reading = {snapshot->now_ns, snapshot->usage.of[USAGE_CPU_NS], snapshot->footprint_bytes};
    FOREACH (process, snapshot->processes, snapshot->count) {
        reading.rss_bytes += (*process)->rss_bytes;
        int64_t own_bytes = (*process)->anonymous_bytes;
        if (own_bytes >= COMPILER_MIN_BYTES && reading.footprint_bytes > 0 && is_compiler(*process))
            reading.footprint_bytes = MAX(reading.footprint_bytes - own_bytes, 1);
    }
    take_reading(trend, reading);
    add_byte_seconds(trend, snapshot);

    int64_t rate;
    if (growth_rate(&trend->footprint, &rate))
        out->gauge(out, "footprint_growth_bytes_per_second", value_integer(rate));
    if (growth_rate(&trend->rss, &rate))
        out->gauge(out, "rss_growth_bytes_per_second", value_integer(rate));
    if (!snapshot->reporting && !snapshot->final)
        return COLLECTOR_IDLE;
    if (trend->cores.total > 0)
        out->summary(out, ORIGIN_SELF, "cpu_cores", &trend->cores);
    if (trend->held_bytes > 0)
        emit_total(out, "footprint_byte_seconds", value_to_integer(value_real(trend->byte_seconds)));
    if (snapshot->high_water_bytes > 0)
        out->peak(out, "process_rss_peak_bytes", value_integer(snapshot->high_water_bytes));
    return COLLECTOR_IDLE;
}

static void trend_close(void *state) {
    struct trend *trend = state;
    sketch_done(&trend->cores);
    growth_done(&trend->footprint);
    growth_done(&trend->rss);
    free(trend);
}

const struct collector collector_trend = {
    .name = "trend",
    .help = "the spread of cores in use and memory over time, for size, usage and the findings",
    .series = (const char *const[]){NULL},
    .own_series = trend_series,
    .needs = NEEDS_MEMORY | NEEDS_HIGH_WATER,
    .follows_time = true,
    .open = trend_open,
    .sample = trend_sample,
    .close = trend_close,
};
