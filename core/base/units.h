/* Quantities as people write and read them. */
#pragma once

#include "core/base/error.h"

/* Each takes the whole text, refuses negative values, and names the remedy in `error`.
 * A duration needs a unit ("250ms", "1.5h", "1m30s"); only "0" may go without.
 * In a size, "4Gi", "4GiB", "4G" and "4g" are binary, "4GB" is decimal, and a bare number, or "129e6", is
 * bytes. Cores are "2", "0.5" or "500m". A percentage is "20%", and gives 0.2. */
int units_parse_duration(const char *text, int64_t *ret_ns, struct error *error);
int units_parse_size(const char *text, int64_t *ret_bytes, struct error *error);
int units_parse_cores(const char *text, int64_t *ret_millicores, struct error *error);
int units_parse_percent(const char *text, double *ret_fraction, struct error *error);

/* Returned by value, so that units_bytes(n).text can be an argument of printf. */
struct units_text {
    char text[32];
};

struct units_text units_bytes(double bytes);  /* "846 MiB" */
struct units_text units_duration(double ns);  /* "12.3 ms", "50.9 s", "2h 05m" */
struct units_text units_count(int64_t count); /* "1,631,911" */
