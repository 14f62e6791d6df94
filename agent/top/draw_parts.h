/* What the lists and a worker's own view are both drawn with. */
#pragma once

#include "agent/top/screen.h"

#define BODY_TOP 2
#define LABEL_WIDTH 11

/* An attempt that never used this much has low bars, not tall ones of noise. */
#define BARS_LEAST_CORES 0.1F

/* Is this line between the title and the footer? */
bool draw_in_body(int y);

/* A label, and text that wraps beside it. Returns the next line. */
int draw_entry(int y, const char *label, attr_t style, const char *text);

attr_t draw_finding_style(const struct finding *finding);
