#include "core/format/text/caveats.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/text.h"
#include "core/format/text/names.h"
#include "core/format/text/section_subjects.h"
#include "core/format/text/sections_text.h"
#include "core/model/catalog.h"
#include "core/model/key.h"

#define TOPICS_SHOWN_MAX 5
#define WORKERS_SHOWN_MAX 8

/* The series and the subjects behind the summary's lines. */
static const struct topic {
    const char *name, *words;
} topics[] = {
    {"wall_ns", "time"},
    {"cpu", "CPU"},
    {"cpu_ns", "CPU"},
    {"programs", "programs"},
    {"steps", "steps"},
    {"footprint_peak_bytes", "memory"},
    {"heap_used_peak_bytes", "heap"},
    {"gc_pause_ns", "GC"},
    {"gc_pauses", "GC"},
    {"io", "I/O"},
    {"io_read_bytes", "I/O"},
    {"io_write_bytes", "I/O"},
    {"fs", "I/O by scheme"},
    {"fs_read_bytes", "I/O by scheme"},
    {"fs_write_bytes", "I/O by scheme"},
    {"gpu", "GPU"},
    {"gpu_busy_ns", "GPU"},
    {"gpu_memory_peak_bytes", "GPU"},
    {"jvm", "the JVM's GC"},
    {"runtime", "GC"},
};

static const char *topic_of(const struct measures *measures, const char *key) {
    if (key_has_name(key, figure_memory_peak(measures).series))
        return "memory";
    FOREACH (topic, topics, ELEMENTSOF(topics))
        if (key_has_name(key, topic->name))
            return topic->words;
    return NULL;
}

/* The agent ends a reason so only when that flag was not given, and nothing else stands in the way. */
static bool is_offer(const char *reason) {
    return text_ends_with(reason, "add --trace-fs") || text_ends_with(reason, "add --probe");
}

bool caveats_offer_tracing(const struct measures *measures) {
    assert(measures);
    return is_offer(text_map_get(&measures->unavailable, "fs") ?: "");
}

static void add_once(struct text_list *list, const char *text) {
    if (text && !text_list_contains(list, text))
        text_list_add(list, text);
}

static void put_list(const struct text_list *list, size_t count_max, struct buffer *out) {
    FOREACH (item, list->items, MIN(list->count, count_max))
        buffer_printf(out, "%s%s", item > list->items ? ", " : "", *item);
    if (list->count > count_max)
        buffer_printf(out, " and %zu more", list->count - count_max);
}

void caveats_describe(const struct measures *measures, struct buffer *out) {
    assert(measures && out);
    CLEANUP(text_list_done) struct text_list rough = {0}, absent = {0};
    FOREACH (entry, measures->approximate.items, measures->approximate.count)
        add_once(&rough, topic_of(measures, entry->key));
    FOREACH (entry, measures->unavailable.items, measures->unavailable.count) {
        const char *topic = topic_of(measures, entry->key);
        if (!is_offer(entry->value) && (topic || !section_find_part(entry->key)))
            add_once(&absent, topic ?: name_shorten(entry->key).text);
    }
    if (rough.count > 0)
        buffer_puts(out, "approximate: ");
    put_list(&rough, TOPICS_SHOWN_MAX, out);
    if (absent.count > 0)
        buffer_printf(out, "%snot measured: ", rough.count > 0 ? "; " : "");
    put_list(&absent, TOPICS_SHOWN_MAX, out);
}

struct reason_map {
    struct reason {
        char *key; /* the reason's text */
        struct text_map figures;
        struct text_list workers; /* the first few */
        const struct report *last;
        size_t attempts, worker_count;
    } * items;
    size_t count, capacity;
};

static void reason_map_done(struct reason_map *reasons) {
    FOREACH (reason, reasons->items, reasons->count) {
        intern_release(reason->key);
        text_map_done(&reason->figures);
        text_list_done(&reason->workers);
    }
    free(reasons->items);
}

static void note_reasons(struct reason_map *reasons, const struct report *report,
                         const struct text_map *notes) {
    FOREACH (note, notes->items, notes->count) {
        if (text_equal(note->value, REASON_NO_GPU_USED))
            continue;
        struct reason *reason = MAP_ENSURE(reasons, note->value);
        text_map_set(&reason->figures, note->key, "");
        if (reason->last == report)
            continue;
        bool new_worker = !reason->last || !text_equal(reason->last->worker, report->worker);
        if (new_worker && reason->worker_count++ < WORKERS_SHOWN_MAX)
            text_list_add(&reason->workers, report->worker);
        reason->attempts++;
        reason->last = report;
    }
}

static void write_reasons(const char *title, const struct reason_map *reasons, size_t attempts,
                          struct buffer *out) {
    FOREACH (reason, reasons->items, reasons->count) {
        CLEANUP(buffer_done) struct buffer text = {0};
        FOREACH (figure, reason->figures.items, reason->figures.count)
            buffer_printf(&text, "%s%s", text.length > 0 ? ", " : "", figure->key);
        if (reason->attempts < attempts) {
            buffer_printf(&text, ", in %zu of %zu attempts (", reason->attempts, attempts);
            put_list(&reason->workers, WORKERS_SHOWN_MAX, &text);
            buffer_puts(&text, reason->worker_count > WORKERS_SHOWN_MAX ? ", ...)" : ")");
        }
        sections_write_line(out, TAKE_VALUE(title, ""), "%s: %s", text.data, reason->key);
    }
}

void caveats_write(const struct report_list *run, struct buffer *out) {
    assert(run && out);
    CLEANUP(reason_map_done) struct reason_map rough = {0}, absent = {0};
    FOREACH (report, run->items, run->count) {
        note_reasons(&rough, *report, &(*report)->measures.approximate);
        note_reasons(&absent, *report, &(*report)->measures.unavailable);
    }
    write_reasons("Approx.", &rough, run->count, out);
    write_reasons("Absent", &absent, run->count, out);
}
