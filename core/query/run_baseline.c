#include "core/query/run_baseline.h"

#include <assert.h>
#include <math.h>

#include "core/analysis/attribution.h"
#include "core/analysis/step_doubt.h"
#include "core/base/clock.h"

/* A step's change counts only if it is this part of the whole run's figure. */
#define STEP_LEAST_SHARE 0.02

static const struct {
    const char *subject, *key;
    double scale;        /* from the figure's unit to the key's */
    double least_change; /* below it, a short or small job only shows the noise of starting a process */
    enum profile_figure in_profile;
} figures[RUN_FIGURES] = {
    [RUN_ELAPSED_MS] = {"elapsed", "elapsed_ns", NS_PER_MS, 50, PROFILE_ELAPSED},
    [RUN_CPU_NS] = {"CPU", "cpu_ns", 1, 50 * NS_PER_MS, PROFILE_CPU},
    [RUN_MEMORY_PEAK_BYTES] = {"peak memory", "memory_peak_bytes", 1, 16 << 20, PROFILE_MEMORY},
};

static void add_change(struct run_change change, size_t runs_min, bool only_outside,
                       struct run_changes *ret) {
    if (isnan(change.value) || change.spread.count < MAX(runs_min, 1) ||
        (only_outside && !spread_excludes(&change.spread, change.value)))
        return;
    change.step = xstrdup(change.step);
    APPEND(ret, change);
}

void run_baseline_compare(const struct run_record *run, const struct run_figures *earlier, size_t count,
                          size_t runs_min, bool only_outside, struct run_changes *ret) {
    assert(run && ret);
    CLEANUP_FREE double *values = xcalloc(count + 1, sizeof(*values));
    double least_of_step[RUN_FIGURES];
    for (enum run_figure figure = 0; figure < RUN_FIGURES; figure++) {
        for (size_t i = 0; i < count; i++)
            values[i] = run_figure_get(&earlier[i], figure);
        struct spread spread = spread_of(values, count, SPREAD_LEAST_FRACTION, figures[figure].least_change);
        add_change((struct run_change){figure, NULL, run_figure_get(&run->outline.figures, figure), spread},
                   runs_min, only_outside, ret);
        least_of_step[figure] = fmax(figures[figure].least_change, spread.median * STEP_LEAST_SHARE);
    }
    /* On a shared host a step's elapsed time is noisy, while its CPU time still shows that it has more to do.
     */
    FOREACH (step, run->steps.items, run->steps.count) {
        uint32_t name = step_name_hash(&run->steps, step);
        for (enum run_figure figure = RUN_ELAPSED_MS; figure <= RUN_CPU_NS; figure++) {
            for (size_t i = 0; i < count; i++)
                values[i] = run_figure_of_step(&earlier[i], name, figure);
            struct run_change change = {
                figure, step->command, run_figure_of_step(&run->outline.figures, name, figure),
                spread_of(values, count, SPREAD_LEAST_FRACTION, least_of_step[figure])};
            if (fmax(change.value, change.spread.median) >= least_of_step[figure])
                add_change(change, runs_min, only_outside, ret);
        }
    }
}

/* A record's steps are those of its slowest workers, and its waits are summed over all of them. The waits are
 * scaled to the run's elapsed time, so that both are parts of that. */
static void profile_record(const struct run_record *record, struct run_profile *ret) {
    int64_t elapsed_ms = record->outline.figures.of[RUN_ELAPSED_MS];
    run_profile_of_totals(&record->totals, elapsed_ms, ret);
    run_profile_add_steps(ret, &record->steps);
    struct series_map *waits = &ret->parts[PROFILE_ELAPSED][CONTRIBUTOR_WAIT];
    double sum_ns = 0, elapsed_ns = (double)elapsed_ms * NS_PER_MS;
    FOREACH (wait, waits->items, waits->count)
        sum_ns += value_to_double(wait->value);
    FOREACH (wait, waits->items, sum_ns > elapsed_ns ? waits->count : 0)
        wait->value = value_real(value_to_double(wait->value) / sum_ns * elapsed_ns);
}

void run_baseline_profiles(const struct run_record *run, const struct run_record *earlier, size_t count,
                           struct run_profile *ret_usual, struct run_profile *ret_present) {
    assert(run && earlier && count > 0 && ret_usual && ret_present);
    CLEANUP_FREE struct run_profile *profiles = xcalloc(count, sizeof(*profiles));
    for (size_t i = 0; i < count; i++)
        profile_record(&earlier[i], &profiles[i]);
    run_profile_median(profiles, count, ret_usual);
    profile_record(run, ret_present);
    FOREACH (profile, profiles, count)
        run_profile_done(profile);
}

void run_baseline_allow_for_samples(const struct run_profile *usual, const struct run_profile *present,
                                    struct run_changes *changes) {
    assert(usual && present && changes);
    FOREACH (change, changes->items, changes->count) {
        if (!change->step)
            continue;
        enum profile_figure figure = figures[change->figure].in_profile;
        struct step_doubt rise = step_doubt_of(usual, present, figure),
                          fall = step_doubt_of(present, usual, figure);
        struct spread *spread = &change->spread;
        spread->high += step_doubt_amount(&rise, change->step) / run_change_scale(change);
        spread->low =
            fmax(spread->low - step_doubt_amount(&fall, change->step) / run_change_scale(change), 0);
    }
}

static void drop_within_spread(struct run_changes *changes) {
    size_t kept = 0;
    FOREACH (change, changes->items, changes->count) {
        if (spread_excludes(&change->spread, change->value))
            changes->items[kept++] = *change;
        else
            free(change->step);
    }
    changes->count = kept;
}

/* Programs and waits are known only for the whole run. They explain a step's change if the run changed by
 * about as much.
 */
static void narrow_to_step(const struct run_change *change, struct attribution *attribution) {
    double ratio = (attribution->after - attribution->before) /
                   ((change->value - change->spread.median) * run_change_scale(change));
    size_t kept = 0;
    FOREACH (item, attribution->items, ratio > 0.5 && ratio < 2 ? attribution->count : 0)
        if (item->kind != CONTRIBUTOR_STEP)
            attribution->items[kept++] = *item;
    attribution->count = kept;
}

void run_baseline_explain(const struct run_record *run, const struct run_record *earlier, size_t count,
                          struct run_changes *changes) {
    assert(run && changes);
    if (count == 0)
        return;
    CLEANUP(run_profile_done) struct run_profile usual = {0}, present = {0};
    run_baseline_profiles(run, earlier, count, &usual, &present);
    run_baseline_allow_for_samples(&usual, &present, changes);
    drop_within_spread(changes);
    FOREACH (change, changes->items, changes->count) {
        struct attribution attribution =
            attribution_compute(&usual, &present, figures[change->figure].in_profile);
        if (change->step)
            narrow_to_step(change, &attribution);
        change->cause = attribution_describe(&attribution);
        /* The pause before a retry is in no step, program or wait. */
        if (!change->cause && !change->step && change->figure != RUN_MEMORY_PEAK_BYTES &&
            change->value > change->spread.high && run_record_was_retried(run))
            change->cause = xstrdup("it was retried");
    }
}

const char *run_change_key(const struct run_change *change) {
    assert(change);
    return figures[change->figure].key;
}

double run_change_scale(const struct run_change *change) {
    assert(change);
    return figures[change->figure].scale;
}

char *run_change_subject(const struct run_change *change) {
    assert(change);
    if (!change->step)
        return xstrdup(figures[change->figure].subject);
    return xasprintf("%sstep %s", change->figure == RUN_CPU_NS ? "CPU of " : "", change->step);
}
