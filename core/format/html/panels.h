/* What the views of a run and of a worker have in common, apart from rows and charts. Each function appends
 * members to an object that is open; web/view.d.ts gives their shapes. */
#pragma once

#include "core/format/html/rows.h"
#include "core/format/text/sections.h"

/* Where the time went, the programs and the schemes, as `dump --by` has them. */
void html_put_breakdowns(const struct measures *measures, struct buffer *out);

/* When these workers' attempts ran, with their steps. The longest and the largest steps are kept. */
void html_put_timeline(const struct row_choice *workers, struct buffer *out);

/* The worker's peak, when it came, and what it had asked for. */
void html_put_peak(const struct view_row *worker, struct buffer *out);

/* A row for each GPU of these workers' latest attempts. */
void html_put_gpus(const struct row_choice *workers, struct buffer *out);

/* What `size` advises for these attempts by default. */
void html_put_advice(const struct report_list *attempts, struct buffer *out);

void html_put_sections(const struct section_list *sections, struct buffer *out);
