/* A sizing, for people, for scripts, and to paste into a scheduler's configuration. */
#pragma once

#include "core/analysis/sizing.h"

void advice_write_table(const struct sizing *sizing, struct buffer *out);
void advice_write_json(const struct sizing *sizing, struct buffer *out);

/* These append settings alone, with nothing of the reports' text, and leave out what was not measured. */
void advice_write_spark(const struct sizing *sizing, struct buffer *out);
void advice_write_kubernetes(const struct sizing *sizing, struct buffer *out);
void advice_write_slurm(const struct sizing *sizing, struct buffer *out);
