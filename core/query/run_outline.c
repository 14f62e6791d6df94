#include "core/query/run_outline.h"

#include <assert.h>
#include <math.h>

#include "core/base/text.h"

const char *const run_figure_names[RUN_FIGURES] = {
    [RUN_ELAPSED_MS] = "elapsed_ms",
    [RUN_CPU_NS] = "cpu_ns",
    [RUN_MEMORY_PEAK_BYTES] = "memory_peak_bytes",
};

uint32_t step_name_hash(const struct step_list *steps, const struct step *step) {
    assert(steps && step);
    uint64_t hash = text_hash(TEXT_HASH_SEED, step->command, strlen(step->command) + 1);
    for (const struct step *earlier = steps->items; earlier < step; earlier++)
        if (text_equal(earlier->command, step->command))
            hash = text_hash(hash, "+", 1);
    return (uint32_t)(hash ^ hash >> 32);
}

void run_figures_add_step(struct run_figures *figures, struct step_time step) {
    assert(figures);
    struct step_time *rival = NULL;
    FOREACH (kept, figures->steps, figures->step_count) {
        if (kept->name == step.name) {
            kept->elapsed_ms = MAX(kept->elapsed_ms, step.elapsed_ms);
            kept->cpu_ns = MAX(kept->cpu_ns, step.cpu_ns);
            return;
        }
        if (!rival || kept->elapsed_ms < rival->elapsed_ms)
            rival = kept;
    }
    if (figures->step_count < OUTLINE_STEPS_MAX)
        figures->steps[figures->step_count++] = step;
    else if (rival && step.elapsed_ms > rival->elapsed_ms)
        *rival = step;
}

enum standing run_state_of_both(enum standing a, enum standing b) {
    static const int weights[STANDINGS] = {
        [STANDING_EXITED] = 0, [STANDING_DETACHED] = 1, [STANDING_LOST] = 2,
        [STANDING_FAILED] = 3, [STANDING_RUNNING] = 4,
    };
    return weights[a] >= weights[b] ? a : b;
}

void run_figures_add_task(struct run_figures *figures, int64_t *started_ms, const struct run_figures *from,
                          int64_t from_started_ms) {
    assert(figures && started_ms && from);
    int64_t ended_ms = MAX(saturating_add(*started_ms, figures->of[RUN_ELAPSED_MS]),
                           saturating_add(from_started_ms, from->of[RUN_ELAPSED_MS]));
    *started_ms = MIN(*started_ms, from_started_ms);
    figures->of[RUN_ELAPSED_MS] = ended_ms - *started_ms;
    if (from->of[RUN_CPU_NS] != FIGURE_ABSENT)
        figures->of[RUN_CPU_NS] = saturating_add(MAX(figures->of[RUN_CPU_NS], 0), from->of[RUN_CPU_NS]);
    figures->of[RUN_MEMORY_PEAK_BYTES] =
        MAX(figures->of[RUN_MEMORY_PEAK_BYTES], from->of[RUN_MEMORY_PEAK_BYTES]);
    figures->state = run_state_of_both(figures->state, from->state);
    figures->time_ms = MAX(figures->time_ms, from->time_ms);
    FOREACH (step, from->steps, from->step_count)
        run_figures_add_step(figures, *step);
}

double run_figure_get(const struct run_figures *figures, enum run_figure figure) {
    assert(figures);
    return figures->of[figure] == FIGURE_ABSENT ? NAN : (double)figures->of[figure];
}

double run_figure_of_step(const struct run_figures *figures, uint32_t name, enum run_figure figure) {
    assert(figures && figure != RUN_MEMORY_PEAK_BYTES);
    FOREACH (step, figures->steps, figures->step_count) {
        int64_t amount = figure == RUN_CPU_NS ? step->cpu_ns : step->elapsed_ms;
        if (step->name == name && amount != FIGURE_ABSENT)
            return (double)amount;
    }
    return NAN;
}

bool run_filter_passes(const struct run_filter *filter, const struct run_outline *outline) {
    assert(filter && outline);
    if (outline->figures.time_ms < filter->since_ms ||
        (filter->until_ms > 0 && outline->place.started_ms >= filter->until_ms))
        return false;
    if (filter->states != 0 && !(filter->states & 1U << outline->figures.state))
        return false;
    if (filter->search && !strcasestr(outline->place.job, filter->search) &&
        !strcasestr(outline->place.run_id, filter->search))
        return false;
    FOREACH (share, outline->shares.items, outline->shares.count)
        if (usage_share_matches(share, &filter->labels))
            return true;
    return filter->labels.count == 0;
}
