#include "core/query/run_gate.h"

#include <assert.h>
#include <math.h>

#include "core/analysis/comparison.h"
#include "core/query/run_baseline.h"

void run_gate_done(struct run_gate *gate) {
    assert(gate);
    FOREACH (row, gate->items, gate->count) {
        free(row->subject);
        free(row->key);
        free(row->step);
    }
    free(gate->items);
    *gate = (struct run_gate){0};
}

void run_gate_add_usual(struct run_gate *gate, const struct run_record *run,
                        const struct run_record_list *baseline) {
    assert(gate && run && baseline && baseline->count > 0);
    CLEANUP_FREE struct run_figures *earlier = xcalloc(baseline->count + 1, sizeof(*earlier));
    for (size_t i = 0; i < baseline->count; i++)
        earlier[i] = baseline->items[i].outline.figures;
    CLEANUP(run_changes_done) struct run_changes changes = {0};
    run_baseline_compare(run, earlier, baseline->count, MIN(baseline->count, BASELINE_RUNS_MIN), false,
                         &changes);
    CLEANUP(run_profile_done) struct run_profile usual = {0}, present = {0};
    run_baseline_profiles(run, baseline->items, baseline->count, &usual, &present);
    run_baseline_allow_for_samples(&usual, &present, &changes);
    FOREACH (change, changes.items, changes.count) {
        double scale = run_change_scale(change);
        const struct spread *spread = &change->spread;
        APPEND(gate, (struct gate_row){
                         run_change_subject(change),
                         xstrdup(run_change_key(change)),
                         xstrdup(change->step),
                         change->value * scale,
                         {spread->count, spread->median * scale, spread->low * scale, spread->high * scale}});
    }
}

static void numbers_of(const struct run_record *run, struct series_map *ret) {
    comparison_numbers(&run->totals, (double)run->outline.figures.of[RUN_ELAPSED_MS],
                       run_record_worker_count(run), run->attempts, ret);
}

static struct spread spread_of_key(const struct series_map *earlier, size_t count, const char *key,
                                   double fraction) {
    CLEANUP_FREE double *values = xcalloc(count + 1, sizeof(*values));
    for (size_t i = 0; i < count; i++) {
        const struct value *value = series_map_get(&earlier[i], key);
        values[i] = value ? value_to_double(*value) : NAN;
    }
    return spread_of(values, count, fraction, 0);
}

int run_gate_add_limit(struct run_gate *gate, const struct run_record *run,
                       const struct run_record_list *baseline, const char *key, double fraction,
                       struct error *error) {
    assert(gate && run && baseline && key);
    CLEANUP_FREE struct series_map *earlier = xcalloc(baseline->count + 1, sizeof(*earlier));
    CLEANUP(comparison_done) struct comparison comparison = {0};
    for (size_t i = 0; i < baseline->count; i++) {
        numbers_of(&baseline->items[i], &earlier[i]);
        comparison_add_side(&comparison, &earlier[i], &baseline->items[i].totals.approximate, false);
    }
    CLEANUP(series_map_done) struct series_map numbers = {0};
    numbers_of(run, &numbers);
    comparison_add_side(&comparison, &numbers, &run->totals.approximate, true);

    int r = comparison_limit(&comparison, key, fraction, error);
    FOREACH (change, comparison.items, r < 0 ? 0 : comparison.count)
        if (!isnan(change->limit) && change->in_before && change->in_after)
            APPEND(gate, (struct gate_row){xstrdup(change->key), xstrdup(change->key), NULL,
                                           value_to_double(change->after),
                                           spread_of_key(earlier, baseline->count, change->key, fraction)});
    FOREACH (map, earlier, baseline->count)
        series_map_done(map);
    return r;
}
