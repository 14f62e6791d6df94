#include "core/analysis/step_doubt.h"

#include <assert.h>
#include <math.h>

#include "core/base/clock.h"

/* A report does not say how often its worker was sampled, so this is the default interval. */
#define MISSED_STEP_MAX_NS (1.0 * NS_PER_S)

/* The same step may well use only this part of its CPU time in another run. */
#define CPU_LEAST_SHARE 0.5

static const struct series_map *steps_of(const struct run_profile *run, enum profile_figure figure) {
    return &run->parts[figure][CONTRIBUTOR_STEP];
}

static double amount_or_0(const struct series_map *map, const char *name) {
    return fmax(run_profile_amount(map, name), 0);
}

static double unlisted_amount(const struct run_profile *run, enum profile_figure figure) {
    if (!run->steps_sampled && run->trimmed_step_ns == 0)
        return 0;
    const struct series_map *steps = steps_of(run, figure),
                            *programs = &run->parts[figure][CONTRIBUTOR_PROGRAM];
    double in_no_step = amount_or_0(&run->wholes, profile_figure_key(figure)), in_no_program = 0;
    FOREACH (step, steps->items, steps->count)
        in_no_step -= value_to_double(step->value);
    FOREACH (program, programs->items, programs->count)
        if (program_is_remainder(&(struct program){.key = program->key}))
            in_no_program += value_to_double(program->value);
    /* What is in no step but has a name is the root's own, unless steps were trimmed from the list. */
    return fmax(run->trimmed_step_ns > 0 ? in_no_step : fmin(in_no_step, in_no_program), 0);
}

/* A step that no sample saw still leaves its CPU time behind. */
static bool may_have_missed(const struct doubted_run *run, const struct run_profile *other,
                            const char *name) {
    double cpu_ns = amount_or_0(steps_of(other, PROFILE_CPU), name) / amount_or_0(&other->step_counts, name);
    return run->profile->steps_sampled && run->unlisted_cpu_ns > 0 &&
           run->unlisted_cpu_ns >= cpu_ns * CPU_LEAST_SHARE;
}

/* The part of the other run's steps of that name which `run` may have had without listing them, if it lists
 * every step that is longer than `longest_ns`. */
static double absent_share(const struct run_profile *run, const struct run_profile *other, const char *name,
                           double longest_ns) {
    double count = amount_or_0(&other->step_counts, name),
           absent = count - amount_or_0(&run->step_counts, name);
    if (absent <= 0 || longest_ns == 0)
        return 0;
    return fmin(absent / count, absent * longest_ns / amount_or_0(steps_of(other, PROFILE_ELAPSED), name));
}

/* The time of steps that `high` may have missed, and so added to the steps before them. */
static double absorbed_ns(const struct step_doubt *doubt, const char *name) {
    const struct run_profile *low = doubt->low.profile;
    if (!may_have_missed(&doubt->high, low, name))
        return 0;
    return absent_share(doubt->high.profile, low, name, MISSED_STEP_MAX_NS) *
           amount_or_0(steps_of(low, PROFILE_ELAPSED), name);
}

static double sum_absorbed_ns(const struct step_doubt *doubt) {
    const struct series_map *steps = steps_of(doubt->low.profile, PROFILE_ELAPSED);
    double sum_ns = 0;
    FOREACH (step, steps->items, steps->count)
        sum_ns += absorbed_ns(doubt, step->key);
    return sum_ns;
}

/* What a step uses after its last sample may be in no step. So what `low` has there beyond `high` may belong
 * to any step, unless it is that of the steps which only `high` lists. */
static double sum_undercounted(const struct step_doubt *doubt) {
    const struct series_map *steps = steps_of(doubt->high.profile, doubt->figure);
    double amount = doubt->low.unlisted - doubt->high.unlisted;
    FOREACH (step, steps->items, steps->count)
        if (!series_map_get(&doubt->low.profile->step_counts, step->key))
            amount -= value_to_double(step->value);
    return doubt->low.profile->steps_sampled ? fmax(amount, 0) : 0;
}

struct step_doubt step_doubt_of(const struct run_profile *low, const struct run_profile *high,
                                enum profile_figure figure) {
    assert(low && high);
    struct step_doubt doubt = {
        {low, unlisted_amount(low, PROFILE_CPU)}, {high, unlisted_amount(high, PROFILE_CPU)}, figure};
    if (figure == PROFILE_ELAPSED) {
        doubt.low.unlisted = doubt.high.unlisted = INFINITY; /* a missed step leaves no gap */
        doubt.shifted = sum_absorbed_ns(&doubt);
    } else if (figure != PROFILE_MEMORY) { /* a run's peak includes the steps that it does not list */
        doubt.low.unlisted = unlisted_amount(low, figure);
        doubt.high.unlisted = unlisted_amount(high, figure);
        doubt.shifted = sum_undercounted(&doubt);
    }
    return doubt;
}

double step_doubt_amount(const struct step_doubt *doubt, const char *name) {
    assert(doubt && name);
    const struct run_profile *low = doubt->low.profile, *high = doubt->high.profile;
    double longest_ns =
        fmax(low->trimmed_step_ns, may_have_missed(&doubt->low, high, name) ? MISSED_STEP_MAX_NS : 0);
    double absent =
        absent_share(low, high, name, longest_ns) * amount_or_0(steps_of(high, doubt->figure), name);
    double own_ns = doubt->figure == PROFILE_ELAPSED ? absorbed_ns(doubt, name) : 0;
    return fmin(absent, doubt->low.unlisted) + fmax(doubt->shifted - own_ns, 0);
}
