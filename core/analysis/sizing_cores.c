#include "core/analysis/sizing_cores.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/clock.h"
#include "core/base/units.h"

#define INTERVALS_MIN 10
#define MILLICORES_STEP 50
#define QUANTILE 0.95

/* Every thread waits a little each time that it wakes, even on an idle host. */
#define WAIT_MIN_SHARE 0.1
#define WAIT_MIN_NS 1e8

/* What the attempts show, in cores. Each figure is NAN if no attempt has it. */
struct demand {
    double p95;       /* of all their intervals */
    double mean;      /* of the busiest attempt */
    double with_wait; /* of the attempt that asked for the most, among those that were kept waiting */
    int64_t intervals;
};

/* Without the kernel tracer, the waits of short processes are missed. We take those processes to have waited
 * as long, for each second of CPU time, as the ones that were seen. */
static double wait_ns(const struct report *report) {
    const struct measures *measures = &report->measures;
    double seen_ns = figure_of(&measures->counters, "stall_ns{cause=\"cpu_wait\"}");
    double coverage = figure_of(&measures->gauges, "cpu_wait_coverage");
    return fmax(figure_starved_ns(report), coverage > 0 ? seen_ns / coverage : NAN);
}

/* The share of the intervals in which the worker was not idle, in steps of 5%. */
static double busy_share(const struct summary *cores) {
    if (!cores || cores->sketch.total < INTERVALS_MIN)
        return 1;
    int idle_steps = 0;
    for (double value; idle_steps < 19; idle_steps++)
        if (!sketch_quantile(&cores->sketch, (idle_steps + 1) / 20.0, &value) || value > 0)
            break;
    return 1 - idle_steps / 20.0;
}

/* A worker waits for a CPU only while it has work, so its use and its waits are spread over the intervals in
 * which it was busy. */
static double cores_with_wait(const struct report *report, const struct summary *cores) {
    double cpu_ns = figure_of(&report->measures.counters, "cpu_ns"), waited_ns = wait_ns(report);
    if (!(waited_ns > cpu_ns * WAIT_MIN_SHARE && waited_ns > WAIT_MIN_NS && cpu_ns > 0))
        return NAN;
    double p95 = NAN;
    bool mostly_idle = cores && sketch_quantile(&cores->sketch, QUANTILE, &p95) && p95 == 0;
    return figure_mean_cores(report) * (1 + waited_ns / cpu_ns) / (mostly_idle ? 1 : busy_share(cores));
}

static struct demand measure_demand(const struct report_list *attempts) {
    CLEANUP(sketch_done) struct sketch all = {0};
    struct demand every = {NAN, NAN, NAN}, settled = every;
    FOREACH (report, attempts->items, attempts->count) {
        const struct summary *cores = MAP_FIND(&(*report)->measures.summaries, "cpu_cores");
        if (cores)
            sketch_merge(&all, &cores->sketch);
        struct demand *demand = cores && cores->sketch.total >= INTERVALS_MIN ? &settled : &every;
        demand->mean = fmax(demand->mean, figure_mean_cores(*report));
        demand->with_wait = fmax(demand->with_wait, cores_with_wait(*report, cores));
    }
    /* An attempt that died young is all start-up, so it counts only if there are no others. */
    struct demand demand = isnan(settled.mean) ? every : settled;
    sketch_quantile(&all, QUANTILE, &demand.p95);
    demand.intervals = all.total;
    if (demand.with_wait < demand.p95 * (1 + WAIT_MIN_SHARE))
        demand.with_wait = NAN;
    return demand;
}

static char *describe_basis(struct demand demand) {
    struct units_text intervals = units_count(demand.intervals);
    if (demand.with_wait > fmax(demand.p95, demand.mean))
        return xasprintf("use plus waits for a CPU; it got %.2f on average", demand.mean);
    if (isnan(demand.p95))
        return xstrdup("the busiest attempt's mean");
    if (demand.mean > demand.p95)
        return xasprintf("the busiest attempt's mean; the p95 of %s intervals is %.2f", intervals.text,
                         demand.p95);
    return xasprintf("the p95 of %s intervals", intervals.text);
}

/* An interval that would have given twice the samples that a p95 needs, or 0 if the run was too short for
 * that. */
static int useful_interval_ms(const struct report_list *attempts) {
    double longest_ms = 0;
    FOREACH (report, attempts->items, attempts->count)
        longest_ms = fmax(longest_ms, figure_elapsed_ms(*report));
    static const int choices_ms[] = {1000, 500, 200};
    FOREACH (choice_ms, choices_ms, ELEMENTSOF(choices_ms))
        if (longest_ms >= *choice_ms * 2 * INTERVALS_MIN)
            return *choice_ms;
    return longest_ms > 100 * (INTERVALS_MIN + 2) ? 100 : 0;
}

static void note_doubts(const struct report_list *attempts, int64_t intervals, struct sizing *sizing) {
    int interval_ms = useful_interval_ms(attempts);
    if (intervals < INTERVALS_MIN && interval_ms > 0)
        sizing_add_doubt(
            sizing, "the run has under %d intervals, so a burst may be missed; run it with --interval %dms",
            INTERVALS_MIN, interval_ms);
    else if (intervals < INTERVALS_MIN)
        sizing_add_doubt(sizing,
                         "the run has under %d intervals, so a burst may be missed; size a longer run",
                         INTERVALS_MIN);
    FOREACH (report, attempts->items, attempts->count) {
        const char *reason = figure_note(&(*report)->measures.approximate, "cpu_ns");
        if (reason) {
            sizing_add_note(sizing, "the cores may be too few: %s", reason);
            break;
        }
    }
}

static bool any_has_cpu_time(const struct report_list *attempts) {
    FOREACH (report, attempts->items, attempts->count)
        if (!isnan(figure_of(&(*report)->measures.counters, "cpu_ns")))
            return true;
    return false;
}

void sizing_compute_cores(const struct report_list *attempts, struct sizing *sizing) {
    assert(attempts && sizing);
    struct demand demand = measure_demand(attempts);
    struct sized *cores = &sizing->cores;
    cores->used = round(fmax(fmax(demand.p95, demand.mean), demand.with_wait) * 1000);
    if (isnan(cores->used)) {
        cores->request = sizing->whole_cores = NAN;
        sizing_add_doubt(sizing, "%s",
                         any_has_cpu_time(attempts)
                             ? "the run was too short to show how many cores it needs; size a longer run"
                             : "CPU time was not measured; `proctally dump` says why");
        return;
    }
    double steps = ceil(cores->used * (1 + sizing->headroom) / MILLICORES_STEP - 1e-9);
    cores->request = fmax(steps, 1) * MILLICORES_STEP;
    /* Headroom alone does not earn one busy thread a second core. */
    sizing->whole_cores = fmax(1, fmax(ceil(cores->used / 1000 * 0.95), round(cores->request / 1000)));
    cores->basis = describe_basis(demand);
    note_doubts(attempts, demand.intervals, sizing);
}
