/* A row of values as a row of bars: ▁▂▂▅█▃ */
#pragma once

#include <stddef.h>

/* Returns one UTF-8 character for each value, for the caller to free. The bars rise from 0, or from the
 * lowest value if that is negative, to the highest, so noise looks flat. A value that is not finite is a
 * blank. */
char *sparkline_draw(const double *values, size_t count);
