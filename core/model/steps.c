#include "core/model/steps.h"

#include <assert.h>
#include <string.h>

#include "core/base/cleanup.h"

/* Of the steps that are kept, one in this many goes by memory. */
#define LARGEST_SHARE 4

const char *const step_field_names[STEP_FIELDS] = {
    [STEP_START_MS] = "start_ms",
    [STEP_ELAPSED_MS] = "elapsed_ms",
    [STEP_CPU_NS] = "cpu_ns",
    [STEP_FOOTPRINT_PEAK_BYTES] = "footprint_peak_bytes",
    [STEP_READ_BYTES] = "io_read_bytes",
    [STEP_WRITE_BYTES] = "io_write_bytes",
};

void step_list_done(struct step_list *list) {
    assert(list);
    FOREACH (step, list->items, list->count)
        intern_release(step->command);
    free(list->items);
    *list = (struct step_list){0};
}

void step_list_add(struct step_list *list, const struct step *step) {
    assert(list && step);
    RESERVE(list->items, list->capacity, list->count + 1);
    size_t at = list->count++;
    for (; at > 0 && list->items[at - 1].of[STEP_START_MS] > step->of[STEP_START_MS]; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = *step;
    list->items[at].command = intern(step->command);
}

void step_list_merge(struct step_list *list, const struct step_list *from) {
    assert(list && from);
    if (!list->items && from->count > 0)
        list->items = xcalloc(list->capacity = from->count, sizeof(*list->items));
    FOREACH (step, from->items, from->count)
        step_list_add(list, step);
}

/* Marks the step with the highest `field` of those that are not marked yet, if any has that field. */
static bool choose(const struct step_list *list, enum step_field field, bool *chosen) {
    const struct step *best = NULL;
    FOREACH (step, list->items, list->count)
        if (!chosen[step - list->items] && step->of[field] > (best ? best->of[field] : FIGURE_ABSENT))
            best = step;
    if (best)
        chosen[best - list->items] = true;
    return best != NULL;
}

void step_list_trim(struct step_list *list, size_t count) {
    assert(list);
    if (list->count <= count)
        return;
    CLEANUP_FREE bool *chosen = xcalloc(list->count, sizeof(bool));
    size_t left = count, kept = 0;
    while (left > count - count / LARGEST_SHARE && choose(list, STEP_FOOTPRINT_PEAK_BYTES, chosen))
        left--;
    while (left > 0 && choose(list, STEP_ELAPSED_MS, chosen))
        left--;
    for (size_t i = 0; i < list->count; i++) {
        if (chosen[i])
            list->items[kept++] = list->items[i];
        else
            intern_release(list->items[i].command);
    }
    list->count = kept;
}

int64_t step_list_trimmed_ms(const struct step_list *list) {
    assert(list);
    if (list->count < STEPS_KEPT)
        return 0;
    CLEANUP_FREE bool *chosen = xcalloc(list->count, sizeof(bool));
    for (size_t i = 0; i < STEPS_KEPT - STEPS_KEPT / LARGEST_SHARE; i++)
        choose(list, STEP_ELAPSED_MS, chosen);
    int64_t shortest_ms = INT64_MAX;
    FOREACH (step, list->items, list->count)
        if (chosen[step - list->items])
            shortest_ms = MIN(shortest_ms, step->of[STEP_ELAPSED_MS]);
    return shortest_ms;
}
