#include "core/format/text/hadoop.h"

#include <assert.h>
#include <inttypes.h>

#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/model/key.h"

static const struct {
    const char *series, *suffix;
} scheme_counters[] = {
    {"fs_read_bytes", "BYTES_READ"},         {"fs_write_bytes", "BYTES_WRITTEN"}, {"fs_read_ops", "READ_OPS"},
    {"fs_large_read_ops", "LARGE_READ_OPS"}, {"fs_write_ops", "WRITE_OPS"},
};

static void put_counter(const char *name, const struct series_map *map, const char *series, int64_t divisor,
                        struct buffer *out) {
    struct value sum;
    if (series_map_sum(map, series, &sum))
        buffer_printf(out, "%s=%" PRId64 "\n", name, value_to_integer(sum) / divisor);
}

/* Hadoop's committed heap is the JVM's, so a wrapper script's native heap is not added to it. */
static void add_last_gauges(const struct report *report, struct series_map *sums) {
    static const char *const names[] = {"rss_bytes", "virtual_bytes", "heap_committed_bytes"};
    const struct series_map *gauges = &report->measures.gauges;
    FOREACH (name, names, ELEMENTSOF(names)) {
        CLEANUP_FREE char *jvm_key = key_build(*name, "runtime", "jvm", NULL);
        const struct value *jvm = series_map_get(gauges, jvm_key);
        struct value sum;
        if (series_map_sum(gauges, *name, &sum))
            series_map_add(sums, *name, jvm ? *jvm : sum);
    }
}

/* Upper case, with _ for what could break a NAME=VALUE line. */
static void make_counter_name(char *text) {
    for (; *text; text++) {
        if (*text >= 'a' && *text <= 'z')
            *text -= 'a' - 'A';
        else if (!(*text >= 'A' && *text <= 'Z') && !(*text >= '0' && *text <= '9'))
            *text = '_';
    }
}

static void put_schemes(const struct series_map *counters, struct buffer *out) {
    CLEANUP(series_map_done) struct series_map lines = {0};
    FOREACH (series, counters->items, counters->count) {
        FOREACH (counter, scheme_counters, ELEMENTSOF(scheme_counters)) {
            if (!key_has_name(series->key, counter->series))
                continue;
            CLEANUP_FREE char *source = key_label(series->key, "source"),
                              *scheme = key_label(series->key, "scheme");
            if (!scheme || !text_equal(source, "hadoop"))
                continue;
            CLEANUP_FREE char *name = xasprintf("%s_%s", scheme, counter->suffix);
            make_counter_name(name);
            series_map_add(&lines, name, series->value);
        }
    }
    FOREACH (line, lines.items, lines.count)
        buffer_printf(out, "%s=%" PRId64 "\n", line->key, value_to_integer(line->value));
}

void hadoop_write(const struct report_list *reports, struct buffer *out) {
    assert(reports && out);
    CLEANUP(measures_done) struct measures totals = {0};
    CLEANUP(report_view_done) struct report_list outermost = {0};
    CLEANUP(group_list_done) struct group_list workers = {0};
    CLEANUP(series_map_done) struct series_map gauges = {0};
    totals_compute(reports, &totals);
    group_outermost(reports, &outermost);
    group_reports(&outermost, GROUP_BY_WORKER, &workers);
    FOREACH (attempts, workers.items, workers.count)
        add_last_gauges(group_latest(attempts), &gauges);

    put_counter("CPU_MILLISECONDS", &totals.counters, "cpu_ns", NS_PER_MS, out);
    put_counter("PHYSICAL_MEMORY_BYTES", &gauges, "rss_bytes", 1, out);
    put_counter("VIRTUAL_MEMORY_BYTES", &gauges, "virtual_bytes", 1, out);
    put_counter("GC_TIME_MILLIS", &totals.counters, "gc_pause_ns", NS_PER_MS, out);
    put_counter("COMMITTED_HEAP_BYTES", &gauges, "heap_committed_bytes", 1, out);
    put_schemes(&totals.counters, out);
}
