#include "core/format/text/quantity.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/model/key.h"

struct units_text quantity_show(const char *key, struct value value) {
    assert(key);
    CLEANUP_FREE char *name = key_name(key);
    double amount = value_to_double(value);
    if (text_ends_with(name, "_total"))
        name[strlen(name) - strlen("_total")] = '\0';
    if (text_ends_with(name, "_ns"))
        return units_duration(amount);
    struct units_text shown;
    if (text_ends_with(name, "_byte_seconds")) {
        snprintf(shown.text, sizeof(shown.text), "%.24s·s", units_bytes(amount).text);
        return shown;
    }
    if (text_ends_with(name, "_seconds") && fabs(amount) < 1e9) /* larger ones are dates */
        return units_duration(amount * NS_PER_S);
    if (text_ends_with(name, "_bytes"))
        return units_bytes(amount);

    if (text_ends_with(name, "_bytes_per_second"))
        snprintf(shown.text, sizeof(shown.text), "%.24s/s", units_bytes(amount).text);
    else if (value.fractional && (fabs(amount) < 1e4 || fabs(amount) > 1e15))
        snprintf(shown.text, sizeof(shown.text), "%.4g", amount);
    else
        shown = units_count(value_to_integer(value));
    return shown;
}
