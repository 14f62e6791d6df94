#include "core/analysis/run_profile.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/model/key.h"

static const struct {
    const char *key;
    enum program_field of_program; /* PROGRAM_FIELDS for none */
    enum step_field of_step;
} figures[PROFILE_FIGURES] = {
    [PROFILE_ELAPSED] = {"elapsed_ns", PROGRAM_FIELDS, STEP_ELAPSED_MS},
    [PROFILE_CPU] = {"cpu_ns", PROGRAM_CPU_NS, STEP_CPU_NS},
    [PROFILE_MEMORY] = {"footprint_peak_bytes", PROGRAM_RSS_PEAK_BYTES, STEP_FOOTPRINT_PEAK_BYTES},
    [PROFILE_READ] = {"io_read_bytes", PROGRAM_READ_BYTES, STEP_READ_BYTES},
    [PROFILE_WRITTEN] = {"io_write_bytes", PROGRAM_WRITE_BYTES, STEP_WRITE_BYTES},
};

const char *profile_figure_key(enum profile_figure figure) {
    return figures[figure].key;
}

const char *contributor_kind_name(enum contributor_kind kind) {
    return (const char *[]){
        [CONTRIBUTOR_STEP] = "step", [CONTRIBUTOR_PROGRAM] = "program", [CONTRIBUTOR_WAIT] = "wait"}[kind];
}

void run_profile_done(struct run_profile *profile) {
    assert(profile);
    series_map_done(&profile->wholes);
    text_map_done(&profile->partial_steps);
    series_map_done(&profile->step_counts);
    for (enum profile_figure figure = 0; figure < PROFILE_FIGURES; figure++)
        FOREACH (parts, profile->parts[figure], CONTRIBUTOR_KINDS)
            series_map_done(parts);
}

void run_profile_of_totals(const struct measures *totals, int64_t elapsed_ms, struct run_profile *ret) {
    assert(totals && ret);
    series_map_set(&ret->wholes, figures[PROFILE_ELAPSED].key, value_real((double)elapsed_ms * NS_PER_MS));
    for (enum profile_figure figure = PROFILE_CPU; figure < PROFILE_FIGURES; figure++) {
        const struct value *whole = series_map_get(
            figure == PROFILE_MEMORY ? &totals->peaks : &totals->counters, figures[figure].key);
        if (whole)
            series_map_set(&ret->wholes, figures[figure].key, *whole);
        FOREACH (program, totals->programs.items, totals->programs.count) {
            int64_t amount = program->of[figures[figure].of_program];
            if (amount != FIGURE_ABSENT)
                series_map_set(&ret->parts[figure][CONTRIBUTOR_PROGRAM], program->key, value_integer(amount));
        }
    }
    FOREACH (series, totals->counters.items, totals->counters.count) {
        CLEANUP_FREE char *state =
            key_has_name(series->key, "wall_ns") ? key_label(series->key, "state") : NULL;
        if (state)
            series_map_add(&ret->parts[PROFILE_ELAPSED][CONTRIBUTOR_WAIT], state, series->value);
    }
}

double run_profile_amount(const struct series_map *map, const char *name) {
    assert(map && name);
    const struct value *value = series_map_get(map, name);
    return value ? value_to_double(*value) : NAN;
}

void run_profile_add_steps(struct run_profile *profile, const struct step_list *steps) {
    assert(profile && steps);
    CLEANUP(series_map_done) struct series_map ends_ms = {0};
    profile->trimmed_step_ns =
        fmax(profile->trimmed_step_ns, (double)step_list_trimmed_ms(steps) * NS_PER_MS);
    profile->steps_sampled |= steps->count == 0;
    FOREACH (step, steps->items, profile->steps_dropped ? 0 : steps->count) {
        profile->steps_sampled |= step->exit.kind == EXIT_UNKNOWN;
        series_map_add(&profile->step_counts, step->command, value_integer(1));
        /* Time in which several steps of one name ran side by side counts once. */
        double start_ms = (double)step->of[STEP_START_MS],
               end_ms = start_ms + (double)step->of[STEP_ELAPSED_MS];
        double covered_ms = run_profile_amount(&ends_ms, step->command);
        series_map_raise(&ends_ms, step->command, value_real(end_ms));
        series_map_add(&profile->parts[PROFILE_ELAPSED][CONTRIBUTOR_STEP], step->command,
                       value_real(fmax(end_ms - fmax(start_ms, covered_ms), 0) * NS_PER_MS));
        if (!isnan(covered_ms) && steps->count >= STEPS_KEPT)
            text_map_set(&profile->partial_steps, step->command, "");

        for (enum profile_figure figure = PROFILE_CPU; figure < PROFILE_FIGURES; figure++) {
            int64_t amount = step->of[figures[figure].of_step];
            if (amount != FIGURE_ABSENT)
                (figure == PROFILE_MEMORY ? series_map_raise : series_map_add)(
                    &profile->parts[figure][CONTRIBUTOR_STEP], step->command, value_integer(amount));
        }
    }
    /* Keeping some would make the others look new. */
    if (profile->parts[PROFILE_ELAPSED][CONTRIBUTOR_STEP].count > PROFILE_STEP_NAMES_MAX) {
        profile->steps_dropped = true;
        series_map_done(&profile->step_counts);
        for (enum profile_figure figure = 0; figure < PROFILE_FIGURES; figure++)
            series_map_done(&profile->parts[figure][CONTRIBUTOR_STEP]);
    }
}

void run_profile_of_reports(const struct report_list *run, struct run_profile *ret) {
    assert(run && ret);
    CLEANUP(report_view_done) struct report_list outermost = {0};
    CLEANUP(measures_done) struct measures totals = {0};
    group_outermost(run, &outermost);
    totals_compute(run, &totals);
    int64_t elapsed_ms = 0;
    FOREACH (report, outermost.items, outermost.count) {
        elapsed_ms = saturating_add(elapsed_ms, value_to_integer(value_real(figure_elapsed_ms(*report))));
        run_profile_add_steps(ret, &(*report)->steps);
    }
    run_profile_of_totals(&totals, elapsed_ms, ret);
    ret->summed = outermost.count > 1;
}

/* A name is typical if at least half of the maps that hold anything have it. */
static void take_medians(const struct series_map *const *maps, size_t count, struct series_map *ret) {
    CLEANUP_FREE double *amounts = xcalloc(count, sizeof(*amounts));
    CLEANUP(series_map_done) struct series_map names = {0};
    size_t measured = 0;
    FOREACH (map, maps, count) {
        series_map_merge(&names, *map, series_map_set);
        measured += (*map)->count > 0;
    }
    FOREACH (name, names.items, names.count) {
        size_t listed = 0;
        for (size_t i = 0; i < count; i++) {
            amounts[i] = run_profile_amount(maps[i], name->key);
            listed += isnan(amounts[i]) ? 0 : 1;
        }
        if (2 * listed >= measured)
            series_map_set(ret, name->key, value_real(figure_median(amounts, count)));
    }
}

void run_profile_median(const struct run_profile *profiles, size_t count, struct run_profile *ret) {
    assert(ret);
    CLEANUP_FREE const struct series_map **maps = xcalloc(count, sizeof(*maps));
    for (size_t i = 0; i < count; i++) {
        maps[i] = &profiles[i].wholes;
        text_map_update(&ret->partial_steps, &profiles[i].partial_steps);
        ret->trimmed_step_ns = fmax(ret->trimmed_step_ns, profiles[i].trimmed_step_ns);
        ret->steps_sampled |= profiles[i].steps_sampled;
    }
    take_medians(maps, count, &ret->wholes);
    for (size_t i = 0; i < count; i++)
        maps[i] = &profiles[i].step_counts;
    take_medians(maps, count, &ret->step_counts);
    for (enum profile_figure figure = 0; figure < PROFILE_FIGURES; figure++) {
        for (enum contributor_kind kind = 0; kind < CONTRIBUTOR_KINDS; kind++) {
            for (size_t i = 0; i < count; i++)
                maps[i] = &profiles[i].parts[figure][kind];
            take_medians(maps, count, &ret->parts[figure][kind]);
        }
    }
}
