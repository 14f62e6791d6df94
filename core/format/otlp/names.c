#include "core/format/otlp/names.h"

#include <assert.h>

#include "core/base/text.h"

#define CPU_TIME "process.cpu.time", "s", "CPU time of the worker's processes.", OTLP_COUNTER, "cpu.mode"
#define DISK_IO \
    "process.disk.io", "By", "Disk traffic of the worker's processes.", OTLP_COUNTER, "disk.io.direction"

/* The conventions describe one process. These are the names for which a tree's figure is what a receiver
 * would get by adding up the tree's processes. */
static const struct {
    const char *key;
    struct otlp_naming naming;
} standard[] = {
    {"cpu_user_ns", {CPU_TIME, "user"}},
    {"cpu_system_ns", {CPU_TIME, "system"}},
    {"disk_read_bytes", {DISK_IO, "read"}},
    {"disk_write_bytes", {DISK_IO, "write"}},
    {"rss_bytes", {"process.memory.usage", "By", "Resident memory of the worker's processes.", OTLP_UP_DOWN}},
    {"virtual_bytes",
     {"process.memory.virtual", "By", "Address space of the worker's processes.", OTLP_UP_DOWN}},
    {"threads", {"process.thread.count", "{thread}", "Threads of the worker's processes.", OTLP_UP_DOWN}},
};

const struct otlp_naming *otlp_standard_naming(const struct prometheus_sample *series) {
    assert(series);
    FOREACH (row, standard, ELEMENTSOF(standard))
        if (text_equal(row->key, series->key))
            return series->kind == (row->naming.kind == OTLP_COUNTER ? SERIES_COUNTER : SERIES_GAUGE)
                       ? &row->naming
                       : NULL;
    return NULL;
}

static const char *unit_of(const char *name) {
    static const char *const units[][2] = {
        {"_byte_seconds", ""}, {"_seconds", "s"}, {"_bytes", "By"}, {"_bytes_per_second", "By/s"}};
    FOREACH (unit, units, ELEMENTSOF(units))
        if (text_ends_with(name, (*unit)[0]))
            return (*unit)[1];
    return "";
}

struct otlp_naming otlp_own_naming(const struct prometheus_sample *series, struct buffer *scratch) {
    assert(series && scratch);
    static const enum otlp_kind kinds[] = {[SERIES_COUNTER] = OTLP_COUNTER,
                                           [SERIES_GAUGE] = OTLP_GAUGE,
                                           [SERIES_PEAK] = OTLP_GAUGE,
                                           [SERIES_SUMMARY] = OTLP_SUMMARY};
    /* A worker's own names are not ours to change. */
    const char *rest = text_after(series->metric, "proctally_");
    buffer_truncate(scratch, 0);
    buffer_printf(scratch, "%s%s", rest ? "proctally." : "", rest ?: series->metric);
    if (rest && series->kind == SERIES_COUNTER && text_ends_with(rest, "_total"))
        buffer_truncate(scratch, scratch->length - strlen("_total"));
    return (struct otlp_naming){scratch->data, unit_of(scratch->data), series->help, kinds[series->kind]};
}
