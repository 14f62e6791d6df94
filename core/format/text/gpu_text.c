#include "core/format/text/gpu_text.h"

#include <assert.h>
#include <math.h>

#include "core/analysis/gpus.h"
#include "core/base/units.h"

static void describe_time(const struct gpu_figures *gpu, struct buffer *text) {
    if (gpu->held_ns > 0 && !isnan(gpu->busy_ns))
        buffer_printf(text, "busy %s%.0f%% of the %s held", gpu->busy_approximate ? "~" : "",
                      100 * fmin(gpu->busy_ns / gpu->held_ns, 1), units_duration(gpu->held_ns).text);
    else if (gpu->held_ns > 0)
        buffer_printf(text, "held for %s, busy time not measured", units_duration(gpu->held_ns).text);
    else
        buffer_puts(text, "seen once");
}

static void describe_memory(const struct gpu_figures *gpu, struct buffer *text) {
    if (isnan(gpu->peak_bytes)) {
        buffer_puts(text, "; memory not measured");
        return;
    }
    buffer_printf(text, "; peak memory %s%s", gpu->peak_approximate ? "~" : "",
                  units_bytes(gpu->peak_bytes).text);
    if (gpu->requested_bytes > 0)
        buffer_printf(text, ", %.0f%% of the %s requested", 100 * gpu->peak_bytes / gpu->requested_bytes,
                      units_bytes(gpu->requested_bytes).text);
}

void gpu_text_describe(const struct report *report, struct text_list *lines) {
    assert(report && lines);
    CLEANUP(gpu_list_done) struct gpu_list gpus = {0};
    gpu_list_of(report, &gpus);
    FOREACH (gpu, gpus.items, gpus.count) {
        struct buffer text = {0};
        buffer_printf(&text, "%d: ", gpu->index);
        describe_time(gpu, &text);
        describe_memory(gpu, &text);
        APPEND(lines, buffer_take(&text));
    }
}
