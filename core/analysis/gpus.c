#include "core/analysis/gpus.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "core/resource/spec.h"

void gpu_list_done(struct gpu_list *gpus) {
    assert(gpus);
    free(gpus->items);
    *gpus = (struct gpu_list){0};
}

static struct resource_text bound_name(int index) {
    return resource_name(&(struct resource){"gpu", "memory", index});
}

/* Returns -1 unless the key is NAME{gpu="N"}. Any client can have written it. */
static int index_of(const char *key, const char *name) {
    const char *labels = text_after(key, name), *digits = labels ? text_after(labels, "{gpu=\"") : NULL;
    char *end;
    long index = digits && *digits >= '0' && *digits <= '9' ? strtol(digits, &end, 10) : -1;
    return index >= 0 && index < RESOURCE_INSTANCES_MAX && text_equal(end, "\"}") ? (int)index : -1;
}

static struct gpu_figures figures_of(const struct report *report, int index) {
    const struct measures *measures = &report->measures;
    CLEANUP_FREE char *memory = xasprintf("gpu_memory_bytes{gpu=\"%d\"}", index),
                      *peak = xasprintf("gpu_memory_peak_bytes{gpu=\"%d\"}", index),
                      *busy = xasprintf("gpu_busy_ns{gpu=\"%d\"}", index),
                      *held = xasprintf("gpu_held_ns{gpu=\"%d\"}", index);
    double bound = figure_of(&report->request, bound_name(index).text),
           unbound = figure_of(&report->request, RESOURCE_GPU_MEMORY);
    return (struct gpu_figures){
        .index = index,
        .memory_bytes = figure_of(&measures->gauges, memory),
        .peak_bytes = figure_of(&measures->peaks, peak),
        .busy_ns = figure_of(&measures->counters, busy),
        .held_ns = figure_of(&measures->counters, held),
        .requested_bytes = isnan(bound) ? unbound : bound + fmax(unbound, 0),
        .bound = !isnan(bound),
        .peak_approximate = figure_note(&measures->approximate, peak),
        .busy_approximate = figure_note(&measures->approximate, busy),
    };
}

static void mark_used(const struct series_map *map, const char *name, bool *used, int *end) {
    struct series_map named = series_map_starting(map, name);
    FOREACH (series, named.items, named.count) {
        int index = index_of(series->key, name);
        if (index >= 0)
            used[index] = true;
        *end = MAX(*end, index + 1);
    }
}

void gpu_list_of(const struct report *report, struct gpu_list *ret) {
    assert(report && ret);
    bool used[RESOURCE_INSTANCES_MAX] = {0};
    int end = 0;
    mark_used(&report->measures.peaks, "gpu_memory_peak_bytes", used, &end);
    mark_used(&report->measures.counters, "gpu_held_ns", used, &end);
    for (int index = 0; index < end; index++)
        if (used[index])
            APPEND(ret, figures_of(report, index));
}

static double growth_of(const struct series_map *counters, const struct series_map *earlier,
                        const char *key) {
    return figure_of(counters, key) - (earlier ? fmax(figure_of(earlier, key), 0) : 0);
}

double gpu_busy_share(const struct series_map *counters, const struct series_map *earlier) {
    assert(counters);
    double busy_ns = 0, held_ns = 0;
    struct series_map busy = series_map_starting(counters, "gpu_busy_ns");
    FOREACH (series, busy.items, busy.count) {
        const char *labels = text_after(series->key, "gpu_busy_ns");
        CLEANUP_FREE char *held = labels ? xasprintf("gpu_held_ns%s", labels) : NULL;
        if (held) {
            busy_ns += growth_of(counters, earlier, series->key);
            held_ns += growth_of(counters, earlier, held);
        }
    }
    return held_ns > 0 ? fmin(fmax(busy_ns / held_ns, 0), 1) : NAN;
}

double gpu_requested_bytes(const struct report *report) {
    assert(report);
    double bytes = NAN;
    FOREACH (entry, report->request.items, report->request.count)
        if (text_after(entry->key, "gpu/") && text_ends_with(entry->key, ":memory"))
            bytes = fmax(bytes, 0) + value_to_double(entry->value);
    double each = figure_of(&report->request, RESOURCE_GPU_MEMORY);
    if (isnan(each))
        return bytes;
    CLEANUP(gpu_list_done) struct gpu_list gpus = {0};
    gpu_list_of(report, &gpus);
    return fmax(bytes, 0) + each * (double)MAX(gpus.count, 1);
}

void gpu_check_request(struct report *report) {
    assert(report);
    if (report->request.count == 0)
        return;
    CLEANUP(gpu_list_done) struct gpu_list gpus = {0};
    gpu_list_of(report, &gpus);
    double highest_unbound = 0;
    FOREACH (gpu, gpus.items, gpus.count) {
        if (!(gpu->requested_bytes > 0 && gpu->peak_bytes > gpu->requested_bytes) ||
            (!gpu->bound && gpu->peak_bytes <= highest_unbound))
            continue;
        highest_unbound = gpu->bound ? highest_unbound : gpu->peak_bytes;
        CLEANUP_FREE char *text =
            xasprintf("memory on GPU %d peaked at %s, over the %s requested", gpu->index,
                      units_bytes(gpu->peak_bytes).text, units_bytes(gpu->requested_bytes).text);
        text_map_set(&report->exceeded, gpu->bound ? bound_name(gpu->index).text : RESOURCE_GPU_MEMORY, text);
    }
}
