#include "core/analysis/sizing_memory.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/units.h"

#define MIB 0x1p20
#define HEAP_MIN_BYTES (16 * MIB)
#define USABLE_HEAP_SHARE (8.0 / 9) /* of -Xmx, under the Parallel collector; others leave more */
#define RELIEF 1.5                  /* for a limit that was too small, since no report shows the true need */
#define UNEVEN_RATIO 2

/* For stacks, descriptors, pipes, and file pages that are being read or written. */
#define KERNEL_BYTES (4 * MIB)

/* A thread's kernel stack, its task, and a page table for its own stack. KERNEL_BYTES has the first few. */
#define THREAD_BYTES (32 * 1024.0)
#define FEW_THREADS 64

/* Mapped files beyond this are taken to be data, which can be read again. */
#define CODE_MAX_BYTES (20 * MIB)

/* 8 bytes for each page that a process maps, doubled for sparse tables. */
#define PAGE_TABLE_SHARE (1.0 / 256)

/* To a whole MiB, and to a round number that is at most 3% larger. */
static double round_bytes(double bytes) {
    double step = bytes >= 32 * MIB ? ldexp(1, ilogb(bytes) - 5) : MIB;
    return ceil(bytes / step) * step;
}

/* A memory limit also covers what the footprint leaves out: the program's code, and what the kernel holds
 * for it. RSS and PSS have the code in them already, and in all but a small worker that leaves enough slack.
 */
static double room_bytes(const struct measures *measures, struct memory_figure peak) {
    if (peak.basis != MEMORY_FOOTPRINT)
        return peak.bytes < 8 * KERNEL_BYTES ? KERNEL_BYTES : 0;
    double rss = fmax(figure_of(&measures->peaks, "rss_peak_bytes"), peak.bytes);
    double mapped = fmax(figure_of(&measures->gauges, "memory_bytes{kind=\"file\"}"), rss - peak.bytes);
    double more_threads = fmax(figure_of(&measures->gauges, "threads") - FEW_THREADS, 0);
    return KERNEL_BYTES + fmin(mapped, CODE_MAX_BYTES) + rss * PAGE_TABLE_SHARE + more_threads * THREAD_BYTES;
}

static void note_basis(const struct report *report, struct memory_figure peak, struct sizing *sizing) {
    const struct measures *measures = &report->measures;
    const char *reason = figure_note(&measures->approximate, peak.series);
    if (reason)
        sizing_add_note(sizing, "the memory peak is approximate: %s", reason);
    double largest = figure_of(&measures->peaks, "process_rss_peak_bytes");
    if (peak.basis == MEMORY_RSS && peak.bytes > largest * 1.25)
        sizing_add_note(sizing,
                        "RSS counts a shared page once for each process, so the need may be as low as %s",
                        units_bytes(largest).text);
}

/* For the caller to free. The tasks of an array have the same workers, so there it names the task. */
static char *name_worker(const struct report *report) {
    const char *task = text_map_get(&report->scheduler, "array_task");
    return task ? xasprintf("task %s", task)
                : xasprintf("%s%s", figure_worker_prefix(report), report->worker);
}

static void size_footprint(const struct report_list *attempts, struct sizing *sizing) {
    CLEANUP_FREE double *peaks = xcalloc(attempts->count, sizeof(*peaks));
    const struct report *hungriest = NULL;
    struct memory_figure highest = {NAN};
    size_t without_footprint = 0;
    for (size_t i = 0; i < attempts->count; i++) {
        const struct measures *measures = &attempts->items[i]->measures;
        struct memory_figure peak = figure_memory_peak(measures);
        peaks[i] = peak.bytes;
        if (!(peak.bytes > 0))
            continue;
        without_footprint += peak.basis != MEMORY_FOOTPRINT;
        sizing->room_bytes = fmax(sizing->room_bytes, room_bytes(measures, peak));
        if (!hungriest || peak.bytes > highest.bytes) {
            highest = peak;
            hungriest = attempts->items[i];
        }
    }
    sizing->memory.used = highest.bytes;
    sizing->memory.request = round_bytes(highest.bytes * (1 + sizing->headroom) + sizing->room_bytes);
    if (!hungriest) {
        sizing_add_doubt(sizing, "memory was not measured; `proctally dump` says why");
        return;
    }
    const char *basis = memory_basis_name(highest.basis), *prefix = figure_worker_prefix(hungriest);
    CLEANUP_FREE char *name = name_worker(hungriest);
    sizing->memory.basis = attempts->count == 1 && !*prefix
                               ? xasprintf("the peak %s", basis)
                               : xasprintf("the highest peak %s, of %s", basis, name);
    if (without_footprint > 0)
        sizing_add_note(
            sizing,
            "%zu %s no footprint, as from an older agent, so swap and files on tmpfs are not counted; "
            "add them, or run with a newer agent",
            without_footprint, without_footprint == 1 ? "report has" : "reports have");
    note_basis(hungriest, highest, sizing);
    double median = figure_median(peaks, attempts->count);
    if (sizing->workers > 1 && highest.bytes > median * UNEVEN_RATIO)
        sizing_add_note(sizing, "%s needs over twice the median of %s; %s", name, units_bytes(median).text,
                        text_map_get(&hungriest->scheduler, "array_task")
                            ? "the others could ask for less in an array of their own"
                            : "--worker PATTERN sizes one kind of worker");
}

/* Unless told otherwise, a JVM allows as much in direct buffers as in its heap. So a smaller heap can end it
 * with "Cannot reserve direct buffer memory". No counter says how much of the memory outside they are. */
static void size_direct_buffers(double outside_bytes, struct sizing *sizing) {
    const struct sized *heap = &sizing->jvm_heap;
    if (!(heap->request < heap->requested) || outside_bytes <= heap->request * USABLE_HEAP_SHARE)
        return;
    sizing->jvm_direct_bytes = round_bytes(fmin(outside_bytes * (1 + sizing->headroom), heap->requested));
    sizing_add_note(sizing,
                    "a smaller heap also limits direct buffers, and %s was used outside the heap; "
                    "-XX:MaxDirectMemorySize=%.0fm allows for that",
                    units_bytes(outside_bytes).text, sizing->jvm_direct_bytes / MIB);
}

/* A JVM spreads over whatever heap it is given, so the memory must hold all of that, and the rest of the
 * tree. */
static void size_heap(const struct report_list *attempts, double crowded_bytes, struct sizing *sizing) {
    struct sized *heap = &sizing->jvm_heap;
    *heap = (struct sized){NAN, NAN, NAN};
    double outside = 0, least = NAN;
    FOREACH (report, attempts->items, attempts->count) {
        const struct measures *measures = &(*report)->measures;
        double used = figure_of(&measures->peaks, KEY_JVM_HEAP_PEAK);
        heap->used = fmax(heap->used, used);
        heap->requested = fmax(heap->requested, figure_of(&measures->gauges, KEY_JVM_HEAP_MAX));
        least = fmax(least, figure_of(&measures->peaks, "heap_min_bytes") / USABLE_HEAP_SHARE);
        outside = fmax(outside, figure_memory_peak(measures).bytes - used);
    }
    if (isnan(heap->used))
        return;
    heap->basis = xstrdup("the highest sampled use, garbage included");
    heap->request = round_bytes(fmax(heap->used * (1 + sizing->headroom), HEAP_MIN_BYTES));
    sizing->spark = least > 0;
    if (least > heap->request) {
        heap->request = round_bytes(least);
        xreplace(&heap->basis, "the least that Spark starts with");
    }
    if (crowded_bytes > 0) {
        heap->request = round_bytes(fmax(heap->request, crowded_bytes * RELIEF));
        sizing_add_doubt(
            sizing,
            "a JVM was short of heap at %s, so it gets half as much again at least; size the next run too",
            units_bytes(crowded_bytes).text);
    }
    size_direct_buffers(outside, sizing);
    double whole = round_bytes(heap->request + outside + sizing->room_bytes);
    if (whole > sizing->memory.request) {
        sizing->memory.request = whole;
        free(sizing->memory.basis);
        sizing->memory.basis =
            xasprintf("the whole heap, and the %s used outside it", units_bytes(outside).text);
    }
}

void sizing_compute_memory(const struct report_list *attempts, struct shortage shortage,
                           struct sizing *sizing) {
    assert(attempts && sizing);
    size_footprint(attempts, sizing);
    if (sizing->memory.basis)
        sizing->memory.request = fmax(sizing->memory.request, round_bytes(shortage.memory_bytes * RELIEF));
    size_heap(attempts, shortage.heap_bytes, sizing);
}
