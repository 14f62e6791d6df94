#include "core/format/text/advice.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

#include "core/analysis/gpus.h"
#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/format/json/parts.h"
#include "core/format/text/grid.h"
#include "core/format/text/sections_text.h"
#include "core/model/run_address.h"
#include "core/resource/spec.h"

/* Spark refuses under 450 MiB of usable heap, which this much gives under every collector. */
#define SPARK_HEAP_MIN_MIB 512

/* The least overhead that Spark gives an executor by default. */
#define SPARK_OVERHEAD_MIN_MIB 384

/* A container's runtime starts inside its limit. CRI-O refuses one under 12 MiB, and Docker one under 6. */
#define CONTAINER_MIN_MIB 16

static double in_mib(double bytes) {
    return ceil(bytes / 0x1p20);
}

/* As --request takes it. */
static char *request_spec(const struct sizing *sizing) {
    struct buffer spec = {0};
    if (!isnan(sizing->cores.request))
        buffer_printf(&spec, "cpu=%.0fm", sizing->cores.request);
    if (!isnan(sizing->memory.request))
        buffer_printf(&spec, "%smemory=%.0fMiB", spec.length > 0 ? "," : "", in_mib(sizing->memory.request));
    if (sizing->gpu_memory.basis)
        buffer_printf(&spec, "%s" RESOURCE_GPU_MEMORY "=%.0fMiB", spec.length > 0 ? "," : "",
                      in_mib(sizing->gpu_memory.request));
    return buffer_take(&spec);
}

/* Returns NULL if there is no JVM, or if it is Spark's, which sets its own -Xmx. */
static char *jvm_options(const struct sizing *sizing) {
    if (sizing->spark || !sizing->jvm_heap.basis)
        return NULL;
    struct buffer options = {0};
    buffer_printf(&options, "-Xmx%.0fm", in_mib(sizing->jvm_heap.request));
    if (sizing->jvm_direct_bytes > 0)
        buffer_printf(&options, " -XX:MaxDirectMemorySize=%.0fm", in_mib(sizing->jvm_direct_bytes));
    return buffer_take(&options);
}

static struct units_text show_cores(double millicores) {
    struct units_text text;
    snprintf(text.text, sizeof(text.text), "%.2f", millicores / 1000);
    return text;
}

static void add_row(struct grid *grid, const char *name, const struct sized *sized, size_t workers,
                    struct units_text (*show)(double)) {
    const double figures[] = {sized->used, sized->request, sized->request * (double)workers,
                              sized->requested};
    grid_add(grid, "%s", name);
    FOREACH (figure, figures, ELEMENTSOF(figures))
        grid_add(grid, "%s", isnan(*figure) ? GRID_ABSENT : show(*figure).text);
    grid_add(grid, "%s", sized->basis ?: "not measured");
}

static void write_costs(const struct sizing *sizing, struct buffer *out) {
    bool cores = !isnan(sizing->unused_core_seconds), memory = !isnan(sizing->unused_bytes);
    if (cores)
        sections_write_line(out, "Unused", "%s of the %s of CPU time requested (%.0f%%)",
                            units_duration(sizing->unused_core_seconds * NS_PER_S).text,
                            units_duration(sizing->requested_core_seconds * NS_PER_S).text,
                            100 * sizing->unused_core_seconds / sizing->requested_core_seconds);
    if (memory)
        sections_write_line(out, cores ? "" : "Unused", "%s of the %s of memory requested (%.0f%%)",
                            units_bytes(sizing->unused_bytes).text, units_bytes(sizing->requested_bytes).text,
                            100 * sizing->unused_bytes / sizing->requested_bytes);
    if (sizing->retries > 0)
        sections_write_line(
            out, "Retries", "%zu; the attempts before them ran for %s and used %s of CPU time",
            sizing->retries, units_duration(sizing->retry_elapsed_ms * NS_PER_MS).text,
            isnan(sizing->retry_cpu_ns) ? "an unknown amount" : units_duration(sizing->retry_cpu_ns).text);
}

static void write_answer(const struct sizing *sizing, struct buffer *out) {
    CLEANUP_FREE char *run = text_make_printable(group_run_name(sizing->of_run)),
                      *spec = request_spec(sizing), *options = jvm_options(sizing);
    const char *array_id = text_map_get(&sizing->of_run->scheduler, "array_id");
    CLEANUP_FREE char *array =
        array_id ? text_make_printable(run_address_of_array(sizing->of_run->job, array_id)) : NULL;
    if (array && sizing->workers > sizing->at_once)
        buffer_printf(out, "Each %s of %s needs: --request %s\n", sizing->at_once == 1 ? "task" : "worker",
                      array, spec);
    else if (sizing->workers == 1)
        buffer_printf(out, "Job %s needs: --request %s\n", run, spec);
    else
        buffer_printf(out, "Each of the %zu workers of job %s needs: --request %s\n", sizing->workers, run,
                      spec);
    if (sizing->spark)
        buffer_printf(out, "Give Spark: %.0fm, as spark.driver.memory or spark.executor.memory\n",
                      in_mib(sizing->jvm_heap.request));
    else if (options)
        buffer_printf(out, "Give its JVM: %s, in place of any other -Xmx or a larger -Xms\n", options);
    if (sizing->runs > 1)
        buffer_printf(out, "That covers its last %zu runs. What it had and left unused is of the newest.\n",
                      sizing->runs);
    if (sizing->thin)
        buffer_puts(out, "The data is thin, so this is a first guess. The notes say what to do.\n");
}

void advice_write_table(const struct sizing *sizing, struct buffer *out) {
    assert(sizing && out);
    write_answer(sizing, out);
    buffer_putc(out, '\n');
    CLEANUP(grid_freep)
    struct grid *grid = grid_new(
        (const char *const[]){"A WORKER'S", ">USED", ">REQUEST", ">JOB TOTAL", ">HAD", "BASIS", NULL});
    add_row(grid, "cores", &sizing->cores, sizing->at_once, show_cores);
    add_row(grid, "memory", &sizing->memory, sizing->at_once, units_bytes);
    if (sizing->jvm_heap.basis)
        add_row(grid, "JVM heap", &sizing->jvm_heap, sizing->at_once, units_bytes);
    if (sizing->gpu_memory.basis)
        add_row(grid, "GPU memory", &sizing->gpu_memory, sizing->at_once * sizing->gpus, units_bytes);
    grid_write(grid, out);

    buffer_putc(out, '\n');
    if (sizing->room_bytes > 0)
        sections_write_line(out, "Added", "%g%% headroom, and %s of memory for code and the kernel",
                            sizing->headroom * 100, units_bytes(sizing->room_bytes).text);
    else
        sections_write_line(out, "Added", "%g%% headroom", sizing->headroom * 100);
    write_costs(sizing, out);
    FOREACH (note, sizing->notes.items, sizing->notes.count)
        sections_write_line(out, note == sizing->notes.items ? "Notes" : "", "%s", *note);
}

static void open_member(const char *name, struct buffer *out) {
    json_put_name(name, out);
    buffer_putc(out, '{');
}

static void put_sized(const char *name, const struct sized *sized, size_t workers, double unit,
                      struct buffer *out) {
    if (!sized->basis)
        return;
    open_member(name, out);
    json_put_figure_member("used", sized->used / unit, out);
    json_put_figure_member("request", sized->request / unit, out);
    json_put_figure_member("job_total", sized->request * (double)workers / unit, out);
    json_put_figure_member("had", sized->requested / unit, out);
    json_put_text_member("basis", sized->basis, out);
    buffer_putc(out, '}');
}

void advice_write_json(const struct sizing *sizing, struct buffer *out) {
    assert(sizing && out);
    CLEANUP_FREE char *spec = request_spec(sizing);
    buffer_putc(out, '{');
    json_put_text_member("job", sizing->of_run->job, out);
    json_put_text_member("run_id", sizing->of_run->run_id, out);
    json_put_integer_member("workers", (int64_t)sizing->workers, out);
    json_put_integer_member("workers_at_once", (int64_t)sizing->at_once, out);
    json_put_integer_member("attempts", (int64_t)sizing->attempts, out);
    if (sizing->runs > 0)
        json_put_integer_member("runs", (int64_t)sizing->runs, out);
    json_put_figure_member("headroom", sizing->headroom, out);
    json_put_text_member("spec", spec, out);
    open_member("request", out);
    json_put_figure_member(RESOURCE_CPU, sizing->cores.request, out);
    json_put_figure_member(RESOURCE_MEMORY, sizing->memory.request, out);
    if (sizing->gpu_memory.basis)
        json_put_figure_member(RESOURCE_GPU_MEMORY, sizing->gpu_memory.request, out);
    buffer_putc(out, '}');
    put_sized("cores", &sizing->cores, sizing->at_once, 1000, out);
    put_sized("memory_bytes", &sizing->memory, sizing->at_once, 1, out);
    put_sized("jvm_heap_bytes", &sizing->jvm_heap, sizing->at_once, 1, out);
    put_sized("gpu_memory_bytes", &sizing->gpu_memory, sizing->at_once * sizing->gpus, 1, out);
    if (sizing->gpus > 0)
        json_put_integer_member("gpus", (int64_t)sizing->gpus, out);
    open_member("unused", out);
    json_put_figure_member("core_seconds", sizing->unused_core_seconds, out);
    json_put_figure_member("memory_bytes", sizing->unused_bytes, out);
    buffer_putc(out, '}');
    open_member("retries", out);
    json_put_integer_member("count", (int64_t)sizing->retries, out);
    json_put_figure_member("cpu_ns", sizing->retries > 0 ? sizing->retry_cpu_ns : 0, out);
    json_put_figure_member("elapsed_ms", sizing->retry_elapsed_ms, out);
    buffer_putc(out, '}');
    json_put_flag_member("thin", sizing->thin, out);
    json_put_name("notes", out);
    buffer_putc(out, '[');
    FOREACH (note, sizing->notes.items, sizing->notes.count) {
        json_put_comma(out);
        json_put_text(*note, out);
    }
    buffer_puts(out, "]}\n");
}

/* `format` takes the figure. */
#define put_known(out, format, figure) (isnan(figure) ? (void)0 : buffer_printf((out), format, (figure)))

/* An executor's container is its heap and its overhead together. */
void advice_write_spark(const struct sizing *sizing, struct buffer *out) {
    assert(sizing && out);
    double heap_mib = fmax(in_mib(sizing->jvm_heap.request), 0);
    double overhead_mib = in_mib(sizing->memory.request) - heap_mib;
    put_known(out, "--conf spark.executor.cores=%.0f \\\n", sizing->whole_cores);
    if (!isnan(overhead_mib))
        buffer_printf(
            out, "--conf spark.executor.memory=%.0fm \\\n--conf spark.executor.memoryOverhead=%.0fm \\\n",
            fmax(heap_mib, SPARK_HEAP_MIN_MIB), fmax(overhead_mib, SPARK_OVERHEAD_MIN_MIB));
    if (sizing->gpus > 0)
        buffer_printf(out, "--conf spark.executor.resource.gpu.amount=%zu \\\n", sizing->gpus);
    buffer_printf(out, "--conf spark.executor.instances=%zu\n", sizing->at_once);
}

/* No CPU limit: throttling slows a worker and protects nobody whom the request does not. */
void advice_write_kubernetes(const struct sizing *sizing, struct buffer *out) {
    assert(sizing && out);
    buffer_puts(out, "resources:\n  requests:\n");
    put_known(out, "    cpu: %.0fm\n", sizing->cores.request);
    double memory_mib = fmax(in_mib(sizing->memory.request), CONTAINER_MIN_MIB);
    if (sizing->memory.basis)
        buffer_printf(out, "    memory: %.0fMi\n  limits:\n    memory: %.0fMi\n", memory_mib, memory_mib);
    if (sizing->gpus > 0)
        buffer_printf(out, "%s    nvidia.com/gpu: %zu\n", sizing->memory.basis ? "" : "  limits:\n",
                      sizing->gpus);
    CLEANUP_FREE char *options = jvm_options(sizing);
    if (options)
        buffer_printf(out, "env:\n  - name: JAVA_TOOL_OPTIONS\n    value: %s\n", options);
}

/* --mem is for a node, which several tasks may share. */
void advice_write_slurm(const struct sizing *sizing, struct buffer *out) {
    assert(sizing && out);
    buffer_printf(out, "#SBATCH --ntasks=%zu\n", sizing->at_once);
    put_known(out, "#SBATCH --cpus-per-task=%.0f\n", sizing->whole_cores);
    if (sizing->gpus > 0)
        buffer_printf(out, "#SBATCH --gpus-per-task=%zu\n", sizing->gpus);
    if (sizing->at_once == 1)
        put_known(out, "#SBATCH --mem=%.0fM\n", in_mib(sizing->memory.request));
    else
        put_known(out, "#SBATCH --mem-per-cpu=%.0fM\n",
                  in_mib(sizing->memory.request / fmax(sizing->whole_cores, 1)));
    CLEANUP_FREE char *options = jvm_options(sizing);
    const char *quote = sizing->jvm_direct_bytes > 0 ? "'" : "";
    if (options)
        buffer_printf(out, "export JAVA_TOOL_OPTIONS=%s%s%s\n", quote, options, quote);
}
