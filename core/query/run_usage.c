#include "core/query/run_usage.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/gpus.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/resource/spec.h"

#define BYTES_PER_CORE 4294967296.0
#define CORES_PER_GPU 16

const char *const run_usage_field_names[RUN_USAGE_FIELDS] = {
    [USED_CPU_NS] = "cpu_ns",
    [REQUESTED_CPU_NS] = "requested_cpu_ns",
    [UNUSED_CPU_NS] = "unused_cpu_ns",
    [USED_MEMORY_BYTE_SECONDS] = "memory_byte_seconds",
    [REQUESTED_MEMORY_BYTE_SECONDS] = "requested_memory_byte_seconds",
    [UNUSED_MEMORY_BYTE_SECONDS] = "unused_memory_byte_seconds",
    [USED_GPU_NS] = "gpu_busy_ns",
    [REQUESTED_GPU_NS] = "gpu_held_ns",
    [UNUSED_GPU_NS] = "gpu_idle_ns",
    [USED_GPU_MEMORY_BYTE_SECONDS] = "gpu_memory_byte_seconds",
    [REQUESTED_GPU_MEMORY_BYTE_SECONDS] = "requested_gpu_memory_byte_seconds",
    [UNUSED_GPU_MEMORY_BYTE_SECONDS] = "unused_gpu_memory_byte_seconds",
};

void run_usage_set(struct run_usage *usage, enum run_usage_field field, struct value value) {
    assert(usage);
    usage->of[field] = value;
    usage->known |= 1U << field;
}

double run_usage_get(const struct run_usage *usage, enum run_usage_field field) {
    assert(usage);
    return usage->known & 1U << field ? value_to_double(usage->of[field]) : NAN;
}

static void set_figure(struct run_usage *usage, enum run_usage_field field, double figure) {
    if (isfinite(figure) && figure >= 0)
        run_usage_set(usage, field, figure < 0x1p63 ? value_integer(llround(figure)) : value_real(figure));
}

/* Each resource has three fields in a row: used, requested and unused. */
static void set_request(struct run_usage *usage, enum run_usage_field used, double requested, bool exact) {
    if (requested > 0)
        set_figure(usage, used + 1, requested);
    if (requested > 0 && usage->known & 1U << used)
        set_figure(usage, used + 2, fmax(requested - run_usage_get(usage, used), 0));
    if (!exact)
        usage->approximate |= usage->known & (1U << used | 1U << (used + 2));
}

static void set_gpus(struct run_usage *usage, const struct report *report, double seconds, bool whole) {
    const struct measures *measures = &report->measures;
    set_figure(usage, USED_GPU_NS, figure_of(&measures->counters, "gpu_busy_ns"));
    set_request(usage, USED_GPU_NS, figure_of(&measures->counters, "gpu_held_ns"),
                whole && !*figure_mark(measures, "gpu_busy_ns"));
    set_figure(usage, USED_GPU_MEMORY_BYTE_SECONDS,
               figure_of(&measures->counters, "gpu_memory_byte_seconds"));
    set_request(usage, USED_GPU_MEMORY_BYTE_SECONDS, gpu_requested_bytes(report) * seconds,
                whole && !*figure_mark(measures, "gpu_memory_byte_seconds"));
}

struct run_usage run_usage_of(const struct report *report) {
    assert(report);
    const struct measures *measures = &report->measures;
    struct run_usage usage = {0};
    double seconds = figure_elapsed_ms(report) / 1000;
    bool whole = report->state != REPORT_LOST;

    const struct value *cpu_ns = series_map_get(&measures->counters, "cpu_ns");
    if (cpu_ns)
        run_usage_set(&usage, USED_CPU_NS, *cpu_ns);
    set_request(&usage, USED_CPU_NS, figure_of(&report->request, RESOURCE_CPU) * seconds * NS_PER_MS,
                whole && !figure_note(&measures->approximate, "cpu_ns"));

    /* Older agents and other clients send no integral. The peak, held throughout, is an upper bound. */
    double integral = figure_of(&measures->counters, "footprint_byte_seconds");
    set_figure(&usage, USED_MEMORY_BYTE_SECONDS,
               isnan(integral) ? figure_memory_peak(measures).bytes * seconds : integral);
    set_request(&usage, USED_MEMORY_BYTE_SECONDS, figure_of(&report->request, RESOURCE_MEMORY) * seconds,
                whole && !isnan(integral) && !figure_note(&measures->approximate, "footprint_bytes"));
    set_gpus(&usage, report, seconds, whole);
    return usage;
}

static struct value add_unbounded(struct value a, struct value b) {
    int64_t sum;
    if (!a.fractional && !b.fractional && !__builtin_add_overflow(a.integer, b.integer, &sum))
        return value_integer(sum);
    return value_add(value_real(value_to_double(a)), b);
}

void run_usage_add(struct run_usage *to, const struct run_usage *from) {
    assert(to && from);
    for (enum run_usage_field field = 0; field < RUN_USAGE_FIELDS; field++)
        if (from->known & 1U << field)
            to->of[field] = add_unbounded(to->of[field], from->of[field]);
    to->known |= from->known;
    to->approximate |= from->approximate;
}

double run_usage_waste(const struct run_usage *usage) {
    double cores = run_usage_get(usage, UNUSED_CPU_NS) / NS_PER_S,
           memory = run_usage_get(usage, UNUSED_MEMORY_BYTE_SECONDS) / BYTES_PER_CORE;
    double gpus = run_usage_get(usage, UNUSED_GPU_NS) / NS_PER_S * CORES_PER_GPU;
    if (isnan(cores) && isnan(memory) && isnan(gpus))
        return NAN;
    return fmax(cores, 0) + fmax(memory, 0) + fmax(gpus, 0);
}

static void put_tag(const char *name, const char *value, struct buffer *out) {
    if (text_is_empty(value))
        return;
    buffer_append(out, name, strlen(name) + 1);
    buffer_append(out, value, strlen(value) + 1);
}

void usage_tags_write(const struct report *report, struct buffer *out) {
    assert(report && out);
    FOREACH (label, report->labels.items, report->labels.count)
        put_tag(label->key, label->value, out);
    FOREACH (field, report->scheduler.items, report->scheduler.count)
        put_tag(field->key, field->value, out);
    put_tag("host", report->host, out);
    put_tag(USAGE_TAG_NESTED, report->within ? "yes" : NULL, out);
}

const char *usage_share_tag(const struct usage_share *share, const char *name) {
    assert(share && name);
    for (const char *at = share->tags, *end = at + share->tags_length; at < end;) {
        const char *value = at + strlen(at) + 1;
        if (value < end && text_equal(at, name))
            return value;
        at = value < end ? value + strlen(value) + 1 : end;
    }
    return NULL;
}

bool usage_share_matches(const struct usage_share *share, const struct text_map *wanted) {
    assert(share && wanted);
    FOREACH (tag, wanted->items, wanted->count)
        if (!text_equal(usage_share_tag(share, tag->key) ?: "", tag->value))
            return false;
    return true;
}
