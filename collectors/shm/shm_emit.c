#include "collectors/shm/shm_emit.h"

#include <assert.h>
#include <math.h>

#include "collectors/exact_value.h"
#include "collectors/runtime/runtime.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/key.h"

static struct origin origin_of_file(const struct shm_file *file) {
    return (struct origin){text_hash(TEXT_HASH_SEED, &file->id, sizeof(file->id)), file->predates};
}

static uint64_t standby_origin_id(const struct shm_file *file) {
    return text_hash(origin_of_file(file).id, "standby", strlen("standby"));
}

/* The runtime whose pauses the file holds, if that runtime keeps a counter file too. Otherwise NULL. */
static const struct runtime *runtime_with_counter_file(const struct shm_file *file) {
    FOREACH (runtime, runtimes, RUNTIMES)
        if ((*runtime)->offer_probe && MAP_FIND(&file->use.content.series, (*runtime)->pauses_key))
            return *runtime;
    return NULL;
}

static bool has_standby(const struct shm_file *file, const struct runtime *runtime) {
    const struct shm_entry *entry = runtime ? MAP_FIND(&file->use.content.series, runtime->pauses_key) : NULL;
    return entry && entry->series->standby;
}

bool shm_awaits_source(const struct shm_file *file) {
    assert(file);
    return file->use.source == SOURCE_NONE && has_standby(file, runtime_with_counter_file(file));
}

/* If a shared file has no known writer, no sample saw its JVM, so nobody read that JVM's counter file. We can
 * be sure of this only if we were listing the directory before the JVM made the shared file. */
static enum series_source choose_source(const struct shm_file *file, const struct runtime *runtime,
                                        const struct shm_owner *writer, bool ended) {
    if (writer)
        return runtime->offer_probe(writer->origin_id, ended);
    if (!ended)
        return SOURCE_NONE;
    return file->directory->opened_ns < file->id.created_ns ? SOURCE_SHARED_FILE : SOURCE_COUNTER_FILE;
}

/* While the counter file is in use, each standby reading is only a new baseline. So if the probe takes over,
 * even in a restarted agent, it adds just what came after. */
static void emit_standby(struct shm_file *file, const struct runtime *runtime, const struct shm_owner *writer,
                         bool ended, struct emitter *out) {
    if (file->use.source != SOURCE_SHARED_FILE)
        file->use.source = choose_source(file, runtime, writer, ended);
    struct origin origin = {standby_origin_id(file), writer && writer->baselined};
    if (file->use.source == SOURCE_NONE || (file->use.source == SOURCE_COUNTER_FILE && !writer))
        return;
    if (file->use.source == SOURCE_COUNTER_FILE) {
        out->retire(out, origin);
        origin.predates = true;
    }
    FOREACH (entry, file->use.content.series.items, file->use.content.series.count)
        if (entry->series->standby && entry->series->kind == SHM_COUNTER)
            out->counter(out, origin, entry->key, value_integer(entry->series->count));
}

static bool is_in_use(const struct shm_file *file, const struct shm_series *series) {
    return !series->standby || file->use.source == SOURCE_SHARED_FILE;
}

void shm_emit_counts(struct shm_file *file, bool ended, struct lasting_reasons *reasons,
                     struct emitter *out) {
    assert(file);
    assert(reasons);
    assert(out);
    const struct shm_content *content = &file->use.content;
    const struct shm_owner *writer = shm_scan_writer(file);
    const struct runtime *runtime = runtime_with_counter_file(file);
    if (has_standby(file, runtime))
        emit_standby(file, runtime, writer, ended, out);
    else if (writer && runtime)
        runtime->offer_probe(writer->origin_id,
                             ended); /* so that the lack of a counter file is not reported */
    FOREACH (entry, content->series.items, content->series.count) {
        struct shm_series *series = entry->series;
        if (series->fell && is_in_use(file, series))
            lasting_reasons_approximate(reasons, entry->key,
                                        "something overwrote a process's shared file in " SHM_DIRECTORY
                                        ", so some of its counts are lost",
                                        out);
        if (series->standby || (series->inherited && series->count == 0))
            continue;
        if (series->kind == SHM_COUNTER)
            out->counter(out, origin_of_file(file), entry->key, value_integer(series->count));
        if (series->kind == SHM_SUMMARY && series->sketch.total == series->count)
            out->summary(out, origin_of_file(file), entry->key, &series->sketch);
        if (series->overflowed)
            lasting_reasons_approximate(
                reasons, entry->key,
                "its values span too many orders of magnitude, so the quantiles leave some out", out);
        sketch_done(&series->sketch);
    }
    if (file->use.helps_sent != content->help.count)
        FOREACH (help, content->help.items, content->help.count)
            out->help(out, help->key, help->value);
    file->use.helps_sent = content->help.count;
    if (content->complaint) {
        CLEANUP_FREE char *warning = xasprintf("the worker library: %s", content->complaint);
        out->warn(out, warning);
    }
}

void shm_emit_gauges(struct shm_file *file, struct process *process, struct emitter *out) {
    assert(file);
    assert(out);
    FOREACH (entry, file->use.content.series.items, file->use.content.series.count) {
        double level = entry->series->level;
        if (entry->series->kind != SHM_GAUGE || !isfinite(level) || !is_in_use(file, entry->series))
            continue;
        if (entry->series->heap && level == SHM_NATIVE_HEAP) {
            if (!process)
                continue;
            bool used = key_has_name(entry->key, "heap_used_bytes");
            level = (double)(used ? process->anonymous_bytes : process->data_bytes);
        }
        if (entry->series->heap && process) {
            source_claim(&process->heap_source, SOURCE_SHARED_FILE);
            file->use.gave_heap = true;
        }
        out->gauge(out, entry->key, value_exact(level));
    }
}

static double heap_level(const struct shm_file *file, const char *name, const struct runtime *runtime) {
    CLEANUP_FREE char *key = xasprintf("%s{runtime=\"%s\"}", name, runtime->name);
    const struct shm_entry *entry = MAP_FIND(&file->use.content.series, key);
    return entry && entry->series->kind == SHM_GAUGE ? entry->series->level : NAN;
}

void shm_emit_full_heap(const struct shm_file *file, struct emitter *out) {
    assert(file);
    assert(out);
    FOREACH (runtime, runtimes, RUNTIMES) {
        if (!(*runtime)->is_heap_full)
            continue;
        double used = heap_level(file, "heap_used_bytes", *runtime);
        double limit = heap_level(file, "heap_max_bytes", *runtime);
        if (!(used > 0 && isfinite(used) && (*runtime)->is_heap_full(used, limit)))
            continue;
        CLEANUP_FREE char *key = xasprintf("heap_full_bytes{runtime=\"%s\"}", (*runtime)->name);
        out->peak(out, key, value_exact(used));
    }
}

void shm_emit_lost(const struct shm_file *file, struct lasting_reasons *reasons, struct emitter *out) {
    assert(file);
    assert(reasons);
    assert(out);
    FOREACH (entry, file->use.content.series.items, file->use.content.series.count) {
        const struct shm_series *series = entry->series;
        if ((series->kind != SHM_COUNTER && series->kind != SHM_SUMMARY) || !is_in_use(file, series))
            continue;
        /* A worker's own series can have thousands of label values, and one mark on the name covers them. */
        CLEANUP_FREE char *name = text_after(entry->key, KEY_APP_PREFIX) ? key_name(entry->key) : NULL;
        lasting_reasons_approximate(reasons, name ?: entry->key, file->use.fault, out);
    }
}

void shm_emit_retirement(const struct shm_file *file, struct emitter *out) {
    assert(file);
    assert(out);
    out->retire(out, origin_of_file(file));
    out->retire(out, (struct origin){standby_origin_id(file)});
}
