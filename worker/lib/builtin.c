/* Caches, schemes and runtimes: each handle is a bundle of series that the agent knows by name. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "worker/lib/for_probes.h"
#include "worker/lib/series.h"
#include "worker/proctally.h"

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct proctally_cache {
    proctally_counter *hits, *misses, *evicted_hits, *writes, *evictions;
    proctally_counter *saved_ns, *missed_ns, *spill_read_ns, *spill_write_ns;
    proctally_gauge *size_bytes;
};

struct proctally_scheme {
    proctally_counter *read_bytes, *write_bytes, *read_ops, *write_ops, *large_read_ops;
};

struct proctally_runtime {
    proctally_counter *pauses, *pause_ns;
    proctally_gauge *used_bytes, *committed_bytes, *max_bytes;
};

static proctally_counter *counter(const char *name, const char *const *labels) {
    return series_get(SHM_COUNTER, "", name, labels);
}

static proctally_gauge *gauge(const char *name, const char *const *labels) {
    return series_get(SHM_GAUGE, "", name, labels);
}

proctally_cache *proctally_cache_get(const char *name, const char *tier, const char *level) {
    if (!name || !*name)
        return series_refuse(EINVAL, __func__, "a cache needs a name");
    tier = tier && *tier ? tier : "memory";
    const char *const *of_cache = LABELS("cache", name);
    const char *const *of_tier = LABELS("cache", name, "tier", tier);
    proctally_cache cache = {
        .hits = counter("cache_hits", LABELS("cache", name, "tier", tier, "level", level ? level : "")),
        .misses = counter("cache_misses", of_cache),
        .evicted_hits = counter("cache_evicted_hits", of_cache),
        .writes = counter("cache_writes", of_tier),
        .evictions = counter("cache_evictions", of_tier),
        .saved_ns = counter("cache_saved_ns", of_cache),
        .missed_ns = counter("cache_missed_ns", of_cache),
        .spill_read_ns = counter("cache_spill_read_ns", of_cache),
        .spill_write_ns = counter("cache_spill_write_ns", of_cache),
        .size_bytes = gauge("cache_size_bytes", of_tier),
    };
    return cache.hits ? series_bundle(&cache, sizeof(cache)) : NULL;
}

void proctally_cache_hit(proctally_cache *cache, uint64_t saved_ns) {
    if (!cache)
        return;
    proctally_counter_add(cache->hits, 1);
    proctally_counter_add(cache->saved_ns, saved_ns);
}

void proctally_cache_miss(proctally_cache *cache) {
    if (cache)
        proctally_counter_add(cache->misses, 1);
}

void proctally_cache_evicted_hit(proctally_cache *cache, uint64_t missed_ns) {
    if (!cache)
        return;
    proctally_counter_add(cache->misses, 1);
    proctally_counter_add(cache->evicted_hits, 1);
    proctally_counter_add(cache->missed_ns, missed_ns);
}

void proctally_cache_write(proctally_cache *cache) {
    if (cache)
        proctally_counter_add(cache->writes, 1);
}

void proctally_cache_evict(proctally_cache *cache) {
    if (cache)
        proctally_counter_add(cache->evictions, 1);
}

void proctally_cache_size(proctally_cache *cache, uint64_t bytes) {
    if (cache)
        proctally_gauge_set(cache->size_bytes, (double)bytes);
}

void proctally_cache_spill_read(proctally_cache *cache, uint64_t time_ns) {
    if (cache)
        proctally_counter_add(cache->spill_read_ns, time_ns);
}

void proctally_cache_spill_write(proctally_cache *cache, uint64_t time_ns) {
    if (cache)
        proctally_counter_add(cache->spill_write_ns, time_ns);
}

proctally_scheme *proctally_scheme_get(const char *scheme) {
    return proctally_scheme_get_from(scheme, "app");
}

proctally_scheme *proctally_scheme_get_from(const char *scheme, const char *source) {
    if (!scheme || !*scheme || !source || !*source || strcmp(source, "kernel") == 0)
        return series_refuse(EINVAL, __func__, "a scheme needs a name, and a source other than \"kernel\"");
    const char *const *labels = LABELS("scheme", scheme, "source", source);
    proctally_scheme handles = {
        .read_bytes = counter("fs_read_bytes", labels),
        .write_bytes = counter("fs_write_bytes", labels),
        .read_ops = counter("fs_read_ops", labels),
        .write_ops = counter("fs_write_ops", labels),
        .large_read_ops = counter("fs_large_read_ops", labels),
    };
    return handles.read_bytes ? series_bundle(&handles, sizeof(handles)) : NULL;
}

void proctally_scheme_read(proctally_scheme *scheme, uint64_t bytes, uint64_t ops) {
    if (!scheme)
        return;
    proctally_counter_add(scheme->read_bytes, bytes);
    proctally_counter_add(scheme->read_ops, ops);
}

void proctally_scheme_write(proctally_scheme *scheme, uint64_t bytes, uint64_t ops) {
    if (!scheme)
        return;
    proctally_counter_add(scheme->write_bytes, bytes);
    proctally_counter_add(scheme->write_ops, ops);
}

void proctally_scheme_large_read(proctally_scheme *scheme, uint64_t ops) {
    if (scheme)
        proctally_counter_add(scheme->large_read_ops, ops);
}

static proctally_runtime *runtime_get(const char *name, enum shm_kind counter_kind,
                                      enum shm_kind gauge_kind) {
    const char *const *labels = LABELS("runtime", name);
    proctally_runtime runtime = {
        .pauses = series_get(counter_kind, "", "gc_pauses", labels),
        .pause_ns = series_get(counter_kind, "", "gc_pause_ns", labels),
        .used_bytes = series_get(gauge_kind, "", "heap_used_bytes", labels),
        .committed_bytes = series_get(gauge_kind, "", "heap_committed_bytes", labels),
        .max_bytes = series_get(gauge_kind, "", "heap_max_bytes", labels),
    };
    return runtime.pauses ? series_bundle(&runtime, sizeof(runtime)) : NULL;
}

proctally_runtime *proctally_runtime_get(const char *name) {
    if (!name || !*name)
        return series_refuse(EINVAL, __func__, "a runtime needs a name");
    return runtime_get(name, SHM_COUNTER, SHM_GAUGE);
}

proctally_runtime *probe_standby_jvm_get(void) {
    return runtime_get("jvm", SHM_STANDBY_COUNTER, SHM_STANDBY_GAUGE);
}

proctally_gauge *probe_undercount_get(const char *name) {
    return series_get(SHM_UNDERCOUNT, "", name, NULL);
}

void proctally_runtime_pause(proctally_runtime *runtime, uint64_t time_ns, uint64_t pauses) {
    if (!runtime)
        return;
    proctally_counter_add(runtime->pause_ns, time_ns);
    proctally_counter_add(runtime->pauses, pauses);
}

static void set_if_known(proctally_gauge *figure, int64_t bytes) {
    proctally_gauge_set(figure, bytes < 0 ? NAN : (double)bytes);
}

void proctally_runtime_heap(proctally_runtime *runtime, int64_t used_bytes, int64_t committed_bytes,
                            int64_t max_bytes) {
    if (!runtime)
        return;
    set_if_known(runtime->used_bytes, used_bytes);
    set_if_known(runtime->committed_bytes, committed_bytes);
    set_if_known(runtime->max_bytes, max_bytes);
}

void proctally_runtime_native_heap(proctally_runtime *runtime) {
    if (!runtime)
        return;
    proctally_gauge_set(runtime->used_bytes, SHM_NATIVE_HEAP);
    proctally_gauge_set(runtime->committed_bytes, SHM_NATIVE_HEAP);
}
