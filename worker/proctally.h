/* Counters from inside a worker, for the proctally agent to report.
 *
 * No set-up call is needed, and nothing changes when no agent runs. Each _get call finds or makes a
 * series, takes a lock, and returns a handle that lasts as long as the process, forks included. Keep it.
 * On failure it returns NULL and sets errno, and the agent logs the cause. Every call accepts a NULL handle
 * and ignores it.
 *
 * The calls that update take no lock, make no system call and allocate nothing. They are safe from any
 * thread, under any mutex and in a signal handler. A forked child starts with its counters at 0 and its
 * gauges unset. */
#ifndef PROCTALLY_H
#define PROCTALLY_H

#include <stddef.h> /* NULL, which ends a list of labels */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PROCTALLY_PUBLIC __attribute__((visibility("default")))

/* A worker's own series, reported as app:NAME. Names are as in Prometheus. `labels` is name, value, ...,
 * NULL in any order, or NULL for none. All the series of one name are of one kind. */

typedef struct proctally_counter proctally_counter;
typedef struct proctally_gauge proctally_gauge;
typedef struct proctally_summary proctally_summary;

PROCTALLY_PUBLIC proctally_counter *proctally_counter_get(const char *name, const char *const *labels);
PROCTALLY_PUBLIC proctally_gauge *proctally_gauge_get(const char *name, const char *const *labels);
PROCTALLY_PUBLIC proctally_summary *proctally_summary_get(const char *name, const char *const *labels);

/* Gives the series of one name their help text. The first text stays. */
PROCTALLY_PUBLIC void proctally_describe(const char *name, const char *help);

/* Stops at 2^63-1. */
PROCTALLY_PUBLIC void proctally_counter_add(proctally_counter *counter, uint64_t amount);

/* A gauge is left out of reports until it is set, and while it is NaN or infinite. */
PROCTALLY_PUBLIC void proctally_gauge_set(proctally_gauge *gauge, double value);
PROCTALLY_PUBLIC void proctally_gauge_add(proctally_gauge *gauge, double amount);

/* Ignores NaN and the infinities. */
PROCTALLY_PUBLIC void proctally_summary_observe(proctally_summary *summary, double value);

/* Cache statistics. A handle stands for one tier of one cache ("memory" if NULL). `level` divides its
 * hits further, for a cache that is asked at several grains ("row", "query"); it may be NULL. */

typedef struct proctally_cache proctally_cache;

PROCTALLY_PUBLIC proctally_cache *proctally_cache_get(const char *name, const char *tier, const char *level);

/* Call one of these three for each lookup. `saved_ns` is what the entry took to compute. An evicted hit is
 * a miss that the cache once had the entry for, and `missed_ns` is what computing it again takes. */
PROCTALLY_PUBLIC void proctally_cache_hit(proctally_cache *cache, uint64_t saved_ns);
PROCTALLY_PUBLIC void proctally_cache_miss(proctally_cache *cache);
PROCTALLY_PUBLIC void proctally_cache_evicted_hit(proctally_cache *cache, uint64_t missed_ns);

PROCTALLY_PUBLIC void proctally_cache_write(proctally_cache *cache);
PROCTALLY_PUBLIC void proctally_cache_evict(proctally_cache *cache);
PROCTALLY_PUBLIC void proctally_cache_size(proctally_cache *cache, uint64_t bytes);
PROCTALLY_PUBLIC void proctally_cache_spill_read(proctally_cache *cache, uint64_t time_ns);
PROCTALLY_PUBLIC void proctally_cache_spill_write(proctally_cache *cache, uint64_t time_ns);

/* I/O by filesystem scheme ("s3", "hdfs"), for storage clients. The source is "app", unless the figures are
 * another layer's own and may overlap with the application's, as "hadoop" does. */

typedef struct proctally_scheme proctally_scheme;

PROCTALLY_PUBLIC proctally_scheme *proctally_scheme_get(const char *scheme);
PROCTALLY_PUBLIC proctally_scheme *proctally_scheme_get_from(const char *scheme, const char *source);
PROCTALLY_PUBLIC void proctally_scheme_read(proctally_scheme *scheme, uint64_t bytes, uint64_t ops);
PROCTALLY_PUBLIC void proctally_scheme_write(proctally_scheme *scheme, uint64_t bytes, uint64_t ops);

/* Says how many of the reads, already counted as such, were batches of a paged listing. */
PROCTALLY_PUBLIC void proctally_scheme_large_read(proctally_scheme *scheme, uint64_t ops);

/* Garbage collection and heap, for language runtimes ("lua"). */

typedef struct proctally_runtime proctally_runtime;

PROCTALLY_PUBLIC proctally_runtime *proctally_runtime_get(const char *name);

/* Adds stop-the-world pauses, and the time that they took together. */
PROCTALLY_PUBLIC void proctally_runtime_pause(proctally_runtime *runtime, uint64_t time_ns, uint64_t pauses);

/* A negative figure is unknown. These take the place of the process's native heap in reports. */
PROCTALLY_PUBLIC void proctally_runtime_heap(proctally_runtime *runtime, int64_t used_bytes,
                                             int64_t committed_bytes, int64_t max_bytes);

/* For a runtime that allocates with malloc: reports the process's native heap under the runtime's name. */
PROCTALLY_PUBLIC void proctally_runtime_native_heap(proctally_runtime *runtime);

/* A reader lets a test see one series of its own process: a counter, a gauge, or a summary's count. The name
 * is the worker's own ("requests") or else a built-in one ("cache_misses"), with all its labels. A series
 * that does not exist yet reads as 0. A reader is for one thread at a time. */

typedef struct proctally_reader proctally_reader;

PROCTALLY_PUBLIC proctally_reader *proctally_reader_new(const char *name, const char *const *labels);
PROCTALLY_PUBLIC void proctally_reader_free(proctally_reader *reader);
PROCTALLY_PUBLIC double proctally_reader_value(proctally_reader *reader);

/* The change since this reader was made, last read or reset. */
PROCTALLY_PUBLIC double proctally_reader_change(proctally_reader *reader);

/* Makes this reader count from 0 again. What the agent reports is untouched, and so is a gauge's value. */
PROCTALLY_PUBLIC void proctally_reader_reset(proctally_reader *reader);

#ifdef __cplusplus
}
#endif

#endif
