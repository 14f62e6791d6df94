#include "core/analysis/request.h"

#include <assert.h>

#include "core/analysis/figures.h"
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

static void check_memory(struct report *report) {
    double limit = figure_of(&report->request, RESOURCE_MEMORY);
    struct memory_peak peak = figure_memory_peak(&report->measures);
    /* The cgroup's figure holds page cache, which the kernel would take back before it killed anything. */
    double rss = figure_of(&report->measures.peaks, "rss_peak_bytes");
    if (peak.basis == MEMORY_CGROUP && rss < peak.bytes)
        peak = (struct memory_peak){rss, MEMORY_RSS};
    if (!(limit > 0 && peak.bytes > limit))
        return;
    bool shared =
        peak.basis == MEMORY_RSS && figure_of(&report->measures.peaks, "process_rss_peak_bytes") <= limit;
    CLEANUP_FREE char *text =
        xasprintf("memory peaked at %s (%s), over the %s requested%s", units_bytes(peak.bytes).text,
                  memory_basis_name(peak.basis), units_bytes(limit).text,
                  shared ? "; if its processes share pages, --pss counts them once" : "");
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
}
