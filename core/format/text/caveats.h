/* What is approximate or was not measured, briefly or in full. */
#pragma once

#include "core/model/report.h"

/* Appends "approximate: memory; not measured: I/O", or nothing. It leaves out what `run`'s summary would not
 * show anyway, and what is absent only because nobody asked for it. */
void caveats_describe(const struct measures *measures, struct buffer *out);

/* Is I/O by scheme absent only because --trace-fs was not given? */
bool caveats_offer_tracing(const struct measures *measures);

/* Appends lines for every reason that any attempt of the run gives: the reason, the figures that it is about,
 * and the workers that give it unless all do. Safe to print on a terminal. */
void caveats_write(const struct report_list *run, struct buffer *out);
