#pragma once

#include "core/analysis/findings.h"

/* Appends an array of {"kind", "cause", "job", "run_id", "worker", "attempt", "text"}, with "seconds_left"
 * where it is known. */
void json_write_findings(const struct finding_list *findings, struct buffer *out);
