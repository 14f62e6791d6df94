#pragma once

#include "core/model/report.h"

/* Adds a line for each GPU that the attempt has used: "0: busy 85% of the 2.00 s held, peak 1.00 GiB". */
void gpu_text_describe(const struct report *report, struct text_list *lines);
