#include "sink/forward/peaks.h"

#include <assert.h>

/* Either end may be NULL. */
static void keep_extremes(struct sample_line *line, const struct value *sent, const struct value *now) {
    struct sample lowest = line->items[0], highest = lowest;
    FOREACH (sample, line->items, line->count) {
        lowest = value_compare(sample->value, lowest.value) < 0 ? *sample : lowest;
        highest = value_compare(sample->value, highest.value) > 0 ? *sample : highest;
    }
    /* One value alone is no extreme. */
    bool low = sent || now || value_compare(lowest.value, highest.value) != 0, high = low;
    FOREACH (end, ((const struct value *[]){sent, now}), 2) {
        low = low && (!*end || value_compare(lowest.value, **end) < 0);
        high = high && (!*end || value_compare(highest.value, **end) > 0);
    }
    struct sample_line kept = {line->key};
    if (low)
        sample_line_add(&kept, lowest);
    if (high)
        sample_line_add(&kept, highest);
    free(line->items);
    *line = kept;
}

void forward_find_peaks(struct scan *scan, struct report *report, const struct report *sent,
                        int64_t since_ms) {
    assert(scan && report);
    if (sent && sent->seq == report->seq)
        return;
    CLEANUP(sample_map_done) struct sample_map all = {0};
    scan_gauges(scan, CONTAINER_OF(report, struct scanned, report), sent ? sent->seq : -1,
                sent ? 0 : since_ms, &all);
    FOREACH (line, all.items, all.count) {
        /* The last values of a worker that has ended are not forwarded otherwise. */
        const struct value *now =
            report->state == REPORT_RUNNING ? series_map_get(&report->measures.gauges, line->key) : NULL;
        if (series_map_get(&report->measures.counters, line->key))
            line->count = 0;
        if (line->count > 0)
            keep_extremes(line, sent ? series_map_get(&sent->measures.gauges, line->key) : NULL, now);
    }
    sample_map_merge(&report->samples, &all);
}
