#pragma once

#include "core/model/report.h"

/* Appends NAME=VALUE lines under Hadoop's counter names, for the reports of one run taken together. A counter
 * that was not measured has no line. */
void hadoop_write(const struct report_list *reports, struct buffer *out);
