#include "core/format/text/sparkline.h"

#include <assert.h>
#include <math.h>

#include "core/base/buffer.h"

char *sparkline_draw(const double *values, size_t count) {
    assert(values || count == 0);
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    /* In halves, since the difference of two doubles can be too large for one. */
    double bottom = 0, top = 0;
    FOREACH (value, values, count) {
        bottom = isfinite(*value) ? fmin(bottom, *value / 2) : bottom;
        top = isfinite(*value) ? fmax(top, *value / 2) : top;
    }
    const size_t last_bar = ELEMENTSOF(bars) - 1;
    struct buffer text = {0};
    FOREACH (value, values, count) {
        double height = top > bottom ? (*value / 2 - bottom) / (top - bottom) : 0;
        buffer_puts(&text, isfinite(*value) ? bars[lround(height * (double)last_bar)] : " ");
    }
    return buffer_take(&text);
}
