#include "core/analysis/figures.h"

#include <assert.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "core/model/thinning.h"

/* Times are whole milliseconds, so a mean over less would be mostly rounding. */
#define SPAN_MIN_MS 10

/* A report may come from a host whose clock is a little ahead. */
#define AHEAD_MAX_MS 5000

double figure_of(const struct series_map *map, const char *key) {
    assert(map && key);
    struct series_map alike = series_map_starting(map, key);
    if (alike.count > 0 && text_equal(alike.items[0].key, key))
        return value_to_double(alike.items[0].value);
    struct value sum;
    return series_map_sum(&alike, key, &sum) ? value_to_double(sum) : NAN;
}

const char *figure_note(const struct text_map *notes, const char *key) {
    assert(notes && key);
    CLEANUP_FREE char *name = key_name(key);
    return text_map_get(notes, key) ?: text_map_get(notes, name);
}

const char *figure_mark(const struct measures *measures, const char *name) {
    assert(measures && name);
    FOREACH (entry, measures->approximate.items, measures->approximate.count)
        if (key_has_name(entry->key, name))
            return "~";
    return "";
}

double figure_elapsed_ms(const struct report *report) {
    assert(report);
    return (double)thinning_position_ms(report);
}

double figure_age_ms(int64_t time_ms, int64_t now_ms) {
    double age_ms = (double)now_ms - (double)time_ms;
    return age_ms < -AHEAD_MAX_MS ? NAN : fmax(age_ms, 0);
}

static double per_second(const struct report *report, const struct report *earlier, const char *counter) {
    double growth = figure_of(&report->measures.counters, counter), span_ms = figure_elapsed_ms(report);
    if (earlier) {
        growth -= fmax(figure_of(&earlier->measures.counters, counter), 0);
        span_ms -= figure_elapsed_ms(earlier);
    }
    return span_ms >= SPAN_MIN_MS && growth >= 0 ? growth * 1000 / span_ms : NAN;
}

/* The pauses of several processes can overlap, and so add up to more than the time that passed. */
static double gc_share(const struct report *report, const struct report *earlier) {
    double share = per_second(report, earlier, "gc_pause_ns") / NS_PER_S;
    return share > 1 ? 1 : share;
}

double figure_mean_cores(const struct report *report) {
    assert(report);
    return per_second(report, NULL, "cpu_ns") / NS_PER_S;
}

double figure_gc_share(const struct report *report) {
    assert(report);
    return gc_share(report, NULL);
}

double figure_starved_ns(const struct report *report) {
    assert(report);
    return fmax(figure_of(&report->measures.counters, "stall_ns{cause=\"cpu_wait\"}"),
                figure_of(&report->measures.counters, "stall_ns{cause=\"throttled\"}"));
}

double figure_wall_ns(const struct report *report, enum wall_state state) {
    assert(report);
    const struct series_map *counters = &report->measures.counters;
    const struct value *ns = series_map_get(counters, wall_state_key(state));
    if (ns)
        return value_to_double(*ns);
    return series_map_get(counters, wall_state_key(WALL_RUNNING)) ? 0 : NAN;
}

struct memory_figure figure_memory_peak(const struct measures *measures) {
    assert(measures);
    const struct series_map *peaks = &measures->peaks;
    double footprint = figure_of(peaks, "footprint_peak_bytes");
    if (!isnan(footprint))
        return (struct memory_figure){footprint, MEMORY_FOOTPRINT, "footprint_peak_bytes"};
    /* PSS is sampled seldom and can miss a spike, but a tree needs at least what any one process held. */
    double pss = figure_of(peaks, "pss_peak_bytes");
    if (!isnan(pss))
        return (struct memory_figure){fmax(pss, figure_of(peaks, "process_rss_peak_bytes")), MEMORY_PSS,
                                      "pss_peak_bytes"};
    return (struct memory_figure){figure_of(peaks, "rss_peak_bytes"), MEMORY_RSS, "rss_peak_bytes"};
}

struct memory_figure figure_memory_now(const struct measures *measures) {
    assert(measures);
    static const char *const series[] = {
        [MEMORY_FOOTPRINT] = "footprint_bytes", [MEMORY_PSS] = "pss_bytes", [MEMORY_RSS] = "rss_bytes"};
    enum memory_basis basis = MEMORY_FOOTPRINT;
    while (basis < MEMORY_RSS && !series_map_get(&measures->gauges, series[basis]))
        basis++;
    return (struct memory_figure){figure_of(&measures->gauges, series[basis]), basis, series[basis]};
}

const char *memory_basis_name(enum memory_basis basis) {
    return (const char *[]){
        [MEMORY_FOOTPRINT] = "footprint", [MEMORY_PSS] = "PSS", [MEMORY_RSS] = "RSS"}[basis];
}

const char *figure_worker_prefix(const struct report *report) {
    assert(report);
    return report->worker[strspn(report->worker, "0123456789.")] ? "" : "worker ";
}

struct outcome_text figure_outcome(const struct report *report) {
    assert(report);
    struct outcome_text outcome;
    int number = report->exit.number;
    if (report->exit.kind == EXIT_UNKNOWN)
        snprintf(outcome.text, sizeof(outcome.text), "%s", report_state_name(report->state));
    else if (report->exit.kind == EXIT_SIGNAL && sigabbrev_np(number))
        snprintf(outcome.text, sizeof(outcome.text), "SIG%s", sigabbrev_np(number));
    else
        snprintf(outcome.text, sizeof(outcome.text), "%s %d",
                 report->exit.kind == EXIT_CODE ? "exit" : "signal", number);
    return outcome;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double figure_median(double *values, size_t count) {
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            values[known++] = values[i];
    if (known == 0)
        return NAN;
    qsort(values, known, sizeof(*values), compare_doubles);
    return values[(known - 1) / 2];
}

void figure_flatten(const struct summary *summary, struct series_map *map) {
    assert(summary && map);
    const char *key = summary->key, *labels = strchrnul(key, '{');
    int name_length = (int)(labels - key), open_length = (int)strlen(key) - (*labels != '\0');
    CLEANUP_FREE char *count = xasprintf("%.*s_count%s", name_length, key, labels);
    CLEANUP_FREE char *sum = xasprintf("%.*s_sum%s", name_length, key, labels);
    series_map_set(map, count, value_integer(summary->sketch.total));
    series_map_set(map, sum, value_real(summary->sketch.sum));
    FOREACH (quantile, sketch_quantiles, SKETCH_QUANTILES) {
        CLEANUP_FREE char *ranked =
            xasprintf("%.*s%cquantile=\"%s\"}", open_length, key, *labels ? ',' : '{', quantile->label);
        double value;
        if (sketch_quantile(&summary->sketch, quantile->rank, &value))
            series_map_set(map, ranked, value_real(value));
    }
}

struct worker_row worker_row_compute(const struct report *report, const struct report *earlier,
                                     int64_t now_ms) {
    assert(report);
    const struct measures *measures = &report->measures;
    struct memory_figure now = figure_memory_now(measures), peak = figure_memory_peak(measures);
    if (earlier && !(text_equal(earlier->attempt, report->attempt) &&
                     figure_elapsed_ms(earlier) < figure_elapsed_ms(report)))
        earlier = NULL;
    return (struct worker_row){
        .report = report,
        .elapsed_ms = figure_elapsed_ms(report),
        .age_ms = fmax((double)now_ms - (double)report->time_ms, 0),
        .cpu_ns = figure_of(&measures->counters, "cpu_ns"),
        .cores = per_second(report, earlier, "cpu_ns") / NS_PER_S,
        .rss_bytes = figure_of(&measures->gauges, "rss_bytes"),
        .memory_bytes = now.bytes,
        .memory_series = now.series,
        .memory_peak_bytes = peak.bytes,
        .memory_peak_series = peak.series,
        .heap_used_bytes = figure_of(&measures->gauges, "heap_used_bytes"),
        .gc_share = gc_share(report, earlier),
        .read_bytes = figure_of(&measures->counters, "io_read_bytes"),
        .write_bytes = figure_of(&measures->counters, "io_write_bytes"),
        .read_bytes_per_second = per_second(report, earlier, "io_read_bytes"),
        .write_bytes_per_second = per_second(report, earlier, "io_write_bytes"),
    };
}
