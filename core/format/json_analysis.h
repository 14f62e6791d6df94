/* Findings and worker rows as JSON, for `dump`, the sink's page and the HTML report. */
#pragma once

#include "core/analysis/figures.h"
#include "core/analysis/findings.h"

/* Appends an array of {"kind", "cause", "job", "run_id", "worker", "attempt", "text"}, with "seconds_left"
 * where it is known. */
void json_write_findings(const struct finding_list *findings, struct buffer *out);

/* Appends an object: "worker", "attempt", "host", "state", "outcome", "failed", "over_request", "started_ms",
 * then the row's figures under their own names. An absent figure is left out. */
void json_write_worker_row(const struct worker_row *row, struct buffer *out);

/* These append a member, as in json_parts.h. A figure that is not finite is left out. */
void json_put_figure_member(const char *name, double figure, struct buffer *out);
void json_put_flag_member(const char *name, bool flag, struct buffer *out);
