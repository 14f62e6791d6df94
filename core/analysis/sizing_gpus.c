#include "core/analysis/sizing_gpus.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/gpus.h"
#include "core/base/units.h"

/* Drivers hand out memory in large blocks, so a finer figure would mean nothing. */
#define STEP_BYTES 0x1p26

void sizing_compute_gpus(const struct report_list *attempts, struct sizing *sizing) {
    assert(attempts && sizing);
    struct sized *memory = &sizing->gpu_memory;
    *memory = (struct sized){NAN, NAN, NAN};
    bool approximate = false;
    const char *missing = NULL;
    FOREACH (report, attempts->items, attempts->count) {
        CLEANUP(gpu_list_done) struct gpu_list gpus = {0};
        gpu_list_of(*report, &gpus);
        sizing->gpus = MAX(sizing->gpus, gpus.count);
        FOREACH (gpu, gpus.items, gpus.count) {
            memory->used = fmax(memory->used, gpu->peak_bytes);
            memory->requested = fmax(memory->requested, gpu->requested_bytes);
            approximate |= gpu->peak_approximate;
        }
        if (gpus.count == 0 && gpu_requested_bytes(*report) > 0)
            missing = text_map_get(&(*report)->measures.unavailable, "gpu") ?: "no process was seen on one";
    }
    if (missing && sizing->gpus == 0)
        sizing_add_note(sizing, "a GPU was requested, and is left out of the advice: %s", missing);
    if (!(memory->used > 0))
        return;
    memory->request = ceil(memory->used * (1 + sizing->headroom) / STEP_BYTES) * STEP_BYTES;
    memory->basis = sizing->gpus > 1 ? xasprintf("the highest peak on one of its %zu GPUs", sizing->gpus)
                                     : xstrdup("the highest sampled use");
    if (sizing->gpus > 1)
        sizing_add_note(sizing, "a worker uses %zu GPUs, and gpu:memory is for each of them", sizing->gpus);
    if (approximate)
        sizing_add_doubt(sizing, "the GPU's peak may be too low; `proctally dump --verbose` says why");
}
