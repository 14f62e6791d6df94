/* The Node probe. It hooks the same two V8 callbacks as v8.GCProfiler, but publishes at each collection:
 * the profiler keeps a growing list until JavaScript asks for it, which a synchronous or killed script never
 * does. V8 is found by symbol, so that one binary serves every Node. */
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#include "worker/clock.h"
#include "worker/lib/for_probes.h"

#define UNUSED __attribute__((unused))
#define GC_HOOK_TYPES "EPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_"

/* Scavenges, and minor and major mark-and-sweep: not the steps of incremental marking. */
#define GC_PAUSES (1 | 2 | 4)

enum {
    USED,
    COMMITTED,
    LIMIT,
    FIGURES,
};

/* v8::HeapStatistics, which has only ever grown at its end. */
struct heap_statistics {
    size_t total, executable, physical, available, used, limit;
    size_t rest[58];
};

/* One for the main thread, and one for each worker thread. */
struct heap {
    void *isolate;
    unsigned depth;
    uint64_t started_ns;
    int64_t figures[FIGURES];
};

typedef void gc_callback(void *isolate, int type, int flags, void *heap);

static struct {
    void *(*current_isolate)(void);
    void (*add_prologue)(void *isolate, gc_callback *callback, void *heap, int types);
    void (*add_epilogue)(void *isolate, gc_callback *callback, void *heap, int types);
    void (*heap_statistics)(void *isolate, struct heap_statistics *ret);
    int (*add_cleanup)(void *env, void (*hook)(void *), void *heap);
    int (*create_function)(void *env, const char *name, size_t length, void *(*call)(void *env, void *info),
                           void *data, void **ret);
} node;

static proctally_runtime *runtime;
static int64_t totals[FIGURES];

PROCTALLY_PUBLIC void *napi_register_module_v1(void *env, void *exports);

static void publish(struct heap *heap, const struct heap_statistics *statistics) {
    const size_t figures[FIGURES] = {statistics->used, statistics->total, statistics->limit};
    int64_t sums[FIGURES];
    for (int i = 0; i < FIGURES; i++) {
        sums[i] = __atomic_add_fetch(&totals[i], (int64_t)figures[i] - heap->figures[i], __ATOMIC_RELAXED);
        heap->figures[i] = (int64_t)figures[i];
    }
    if (sums[LIMIT] > 0)
        proctally_runtime_heap(runtime, sums[USED], sums[COMMITTED], sums[LIMIT]);
}

static void measure(struct heap *heap) {
    struct heap_statistics statistics = {0};
    if (heap->isolate)
        node.heap_statistics(heap->isolate, &statistics);
    publish(heap, &statistics);
}

static void on_start(UNUSED void *isolate, UNUSED int type, UNUSED int flags, void *data) {
    struct heap *heap = data;
    if (heap->depth++ == 0)
        heap->started_ns = worker_clock_ns(CLOCK_MONOTONIC);
}

static void on_end(UNUSED void *isolate, UNUSED int type, UNUSED int flags, void *data) {
    struct heap *heap = data;
    if (heap->depth == 0 || --heap->depth > 0)
        return;
    proctally_runtime_pause(runtime, worker_clock_ns(CLOCK_MONOTONIC) - heap->started_ns, 1);
    measure(heap);
}

static void on_thread_end(void *data) {
    struct heap *heap = data;
    heap->isolate = NULL;
    measure(heap);
}

/* A worker thread that is given an environment without NODE_OPTIONS never loads the probe. */
static void count_unprobed_threads(int change) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int unprobed = 1; /* the main thread, until it has loaded the probe */
    pthread_mutex_lock(&lock);
    unprobed += change;
    proctally_gauge_set(probe_undercount_get(SHM_UNDERCOUNT_NODE_THREAD), unprobed > 0 ? 1.0 : NAN);
    pthread_mutex_unlock(&lock);
}

static void *expect_thread(UNUSED void *env, UNUSED void *info) {
    count_unprobed_threads(1);
    return NULL;
}

__attribute__((constructor)) static void find_node(void) {
    node.current_isolate = dlsym(RTLD_DEFAULT, "_ZN2v87Isolate10GetCurrentEv");
    node.add_prologue = dlsym(RTLD_DEFAULT, "_ZN2v87Isolate21AddGCPrologueCallback" GC_HOOK_TYPES);
    node.add_epilogue = dlsym(RTLD_DEFAULT, "_ZN2v87Isolate21AddGCEpilogueCallback" GC_HOOK_TYPES);
    node.heap_statistics = dlsym(RTLD_DEFAULT, "_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE");
    node.add_cleanup = dlsym(RTLD_DEFAULT, "napi_add_env_cleanup_hook");
    node.create_function = dlsym(RTLD_DEFAULT, "napi_create_function");
    if (node.current_isolate && node.add_prologue && node.add_epilogue && node.heap_statistics &&
        node.add_cleanup && node.create_function)
        runtime = proctally_runtime_get("node");
}

void *napi_register_module_v1(void *env, void *exports) {
    /* An isolate stays on its thread, and is gone before that ends. */
    static __thread struct heap heap;
    if (!runtime || heap.isolate)
        return exports;
    heap.isolate = node.current_isolate();
    node.add_prologue(heap.isolate, on_start, &heap, GC_PAUSES);
    node.add_epilogue(heap.isolate, on_end, &heap, GC_PAUSES);
    node.add_cleanup(env, on_thread_end, &heap);
    measure(&heap);
    count_unprobed_threads(-1);
    node.create_function(env, "expectThread", SIZE_MAX, expect_thread, NULL, &exports);
    return exports;
}
