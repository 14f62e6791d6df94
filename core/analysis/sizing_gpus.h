/* Within sizing.c: the GPUs that a worker should request. */
#pragma once

#include "core/analysis/sizing_result.h"

/* Sets `gpus` and `gpu_memory`. */
void sizing_compute_gpus(const struct report_list *attempts, struct sizing *sizing);
