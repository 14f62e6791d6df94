#include "collectors/shm/readings.h"

#include <math.h>

#include "collectors/number.h"
#include "collectors/runtime/hsperf.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/key.h"

static struct origin origin_of_page(const struct page *page) {
    return (struct origin){text_hash(TEXT_HASH_SEED, &page->id, sizeof(page->id)), page->predates};
}

static uint64_t standby_origin_id(const struct page *page) {
    return text_hash(origin_of_page(page).id, "standby", strlen("standby"));
}

static bool has_standby(const struct page *page) {
    const struct page_entry *entry = MAP_FIND(&page->use.content.series, HSPERF_PAUSES_KEY);
    return entry && entry->series->standby;
}

bool readings_are_held(const struct page *page) {
    return page->use.source == JVM_SOURCE_UNDECIDED && has_standby(page);
}

/* A page with no known writer is that of a JVM which no sample saw, so nobody read its counter file. That
 * holds only if the page's directory was being listed for the whole of the JVM's life. */
static enum jvm_source choose_source(const struct page *page, const struct relative *writer, bool ended) {
    if (writer)
        return jvm_offer_probe(writer->origin_id, ended);
    if (!ended)
        return JVM_SOURCE_UNDECIDED;
    return page->place->opened_ns < page->id.created_ns ? JVM_SOURCE_PROBE : JVM_SOURCE_FILE;
}

/* While the counter file is in use, each standby reading is only a new baseline. So if the probe takes over,
 * even in a restarted agent, it adds just what came after. */
static void emit_standby(struct page *page, const struct relative *writer, bool ended, struct emitter *out) {
    if (page->use.source != JVM_SOURCE_PROBE)
        page->use.source = choose_source(page, writer, ended);
    struct origin origin = {standby_origin_id(page), writer && writer->baselined};
    if (page->use.source == JVM_SOURCE_UNDECIDED || (page->use.source == JVM_SOURCE_FILE && !writer))
        return;
    if (page->use.source == JVM_SOURCE_FILE) {
        out->retire(out, origin);
        origin.predates = true;
    }
    FOREACH (entry, page->use.content.series.items, page->use.content.series.count)
        if (entry->series->standby && entry->series->kind == PAGE_COUNTER)
            out->counter(out, origin, entry->key, value_integer(entry->series->count));
}

static bool is_in_use(const struct page *page, const struct page_series *series) {
    return !series->standby || page->use.source == JVM_SOURCE_PROBE;
}

void readings_emit_counts(struct page *page, bool ended, struct notes *notes, struct emitter *out) {
    const struct page_content *content = &page->use.content;
    const struct relative *writer = shm_scan_writer(page);
    if (has_standby(page))
        emit_standby(page, writer, ended, out);
    else if (writer && MAP_FIND(&content->series, HSPERF_PAUSES_KEY))
        jvm_offer_probe(writer->origin_id, ended); /* so that the lack of a counter file is not reported */
    FOREACH (entry, content->series.items, content->series.count) {
        struct page_series *series = entry->series;
        if (series->fell && is_in_use(page, series))
            notes_mark(notes, entry->key,
                       "something overwrote a process's page in " PAGE_DIRECTORY
                       ", so some of its counts are lost",
                       out);
        if (series->standby || (series->inherited && series->count == 0))
            continue;
        if (series->kind == PAGE_COUNTER)
            out->counter(out, origin_of_page(page), entry->key, value_integer(series->count));
        if (series->kind == PAGE_SUMMARY && series->sketch.total == series->count)
            out->summary(out, origin_of_page(page), entry->key, &series->sketch);
        if (series->overflowed)
            notes_mark(notes, entry->key,
                       "its values span too many orders of magnitude, so the quantiles leave some out", out);
        sketch_done(&series->sketch);
    }
    if (page->use.helps_sent != content->help.count)
        FOREACH (help, content->help.items, content->help.count)
            out->help(out, help->key, help->value);
    page->use.helps_sent = content->help.count;
    if (content->complaint) {
        CLEANUP_FREE char *warning = xasprintf("the worker library: %s", content->complaint);
        out->warn(out, warning);
    }
}

void readings_emit_gauges(struct page *page, struct process *process, struct emitter *out) {
    FOREACH (entry, page->use.content.series.items, page->use.content.series.count) {
        double level = entry->series->level;
        if (entry->series->kind != PAGE_GAUGE || !isfinite(level) || !is_in_use(page, entry->series))
            continue;
        if (entry->series->heap && level == PAGE_NATIVE_HEAP) {
            if (!process)
                continue;
            bool used = key_has_name(entry->key, "heap_used_bytes");
            level = (double)(used ? process->anonymous_bytes : process->data_bytes);
        }
        if (entry->series->heap && process)
            process->managed_heap = page->use.gave_heap = true;
        out->gauge(out, entry->key, value_exact(level));
    }
}

void readings_mark_lost(const struct page *page, struct notes *notes, struct emitter *out) {
    FOREACH (entry, page->use.content.series.items, page->use.content.series.count) {
        const struct page_series *series = entry->series;
        if ((series->kind != PAGE_COUNTER && series->kind != PAGE_SUMMARY) || !is_in_use(page, series))
            continue;
        /* A worker's own series can have thousands of label values, and one mark on the name covers them. */
        CLEANUP_FREE char *name = text_after(entry->key, KEY_APP_PREFIX) ? key_name(entry->key) : NULL;
        notes_mark(notes, name ?: entry->key, page->use.fault, out);
    }
}

void readings_retire(const struct page *page, struct emitter *out) {
    out->retire(out, origin_of_page(page));
    out->retire(out, (struct origin){standby_origin_id(page)});
}
