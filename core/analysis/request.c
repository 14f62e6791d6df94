#include "core/analysis/request.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/gpus.h"
#include "core/resource/spec.h"

/* One busy thread can read as a little over one core, and any start-up is a burst. */
#define CORES_TOLERANCE 1.05
#define CORES_MIN_ELAPSED_MS 500

static int apply(const char *spec, struct series_map *request, bool as_override, struct error *error) {
    CLEANUP(allocation_done) struct allocation base = {0}, entries = {0};
    allocation_from_map(request, &base);
    int r = allocation_parse(spec, &entries, error);
    if (r == 0 && as_override && base.count > 0)
        r = allocation_validate_override(&base, &entries, error);
    if (r == 0)
        allocation_to_map(&entries, request);
    return r;
}

int request_parse(const char *spec, struct series_map *request, struct error *error) {
    assert(request);
    return apply(spec, request, false, error);
}

int request_override(const char *spec, struct series_map *request, struct error *error) {
    assert(request);
    return apply(spec, request, true, error);
}

void request_fill(const char *spec, struct series_map *request) {
    assert(request);
    CLEANUP(series_map_done) struct series_map entries = {0};
    if (spec)
        request_parse(spec, &entries, NULL);
    FOREACH (entry, entries.items, entries.count)
        if (!series_map_get(request, entry->key))
            series_map_set(request, entry->key, entry->value);
}

static void check_memory(struct report *report) {
    double limit = figure_of(&report->request, RESOURCE_MEMORY);
    struct memory_figure peak = figure_memory_peak(&report->measures);
    if (!(limit > 0 && peak.bytes > limit))
        return;
    const char *caveat = peak.basis != MEMORY_FOOTPRINT                 ? " (with mapped files)"
                         : *figure_mark(&report->measures, peak.series) ? " (an estimate)"
                                                                        : "";
    CLEANUP_FREE char *text = xasprintf("memory peaked at %s%s, over the %s requested",
                                        units_bytes(peak.bytes).text, caveat, units_bytes(limit).text);
    text_map_set(&report->exceeded, RESOURCE_MEMORY, text);
}

static void check_cores(struct report *report) {
    double millicores = figure_of(&report->request, RESOURCE_CPU), cores = figure_mean_cores(report);
    if (!(millicores > 0 && cores * 1000 > millicores * CORES_TOLERANCE) ||
        figure_elapsed_ms(report) < CORES_MIN_ELAPSED_MS)
        return;
    CLEANUP_FREE char *text =
        xasprintf("used %.2f cores on average, over the %.10g requested", cores, millicores / 1000);
    text_map_set(&report->exceeded, RESOURCE_CPU, text);
}

void request_check(struct report *report) {
    assert(report);
    text_map_done(&report->exceeded); /* a mean can fall again, as after a busy start */
    check_memory(report);
    check_cores(report);
    gpu_check_request(report);
}
