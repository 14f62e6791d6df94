#include "core/model/growth.h"

#include <assert.h>
#include <string.h>

#include "core/base/clock.h"

#define SLICES_MIN 10
#define SLICE_MAX_NS (3600 * NS_PER_S)
#define STRETCHES 3
#define RISE_MIN_BYTES (16 << 20)
#define RISE_MIN_SHARE 0.1

static struct growth_point lower(struct growth_point a, struct growth_point b) {
    return a.bytes <= b.bytes ? a : b;
}

static void make_room(struct growth *growth, int64_t slice_ns) {
    if (slice_ns >= SLICE_MAX_NS) {
        memmove(growth->floors, growth->floors + 1, --growth->count * sizeof(*growth->floors));
        return;
    }
    growth->count /= 2;
    growth->doublings++;
    for (size_t i = 0; i < growth->count; i++)
        growth->floors[i] = lower(growth->floors[2 * i], growth->floors[2 * i + 1]);
}

/* A slice closes only when the reading after it arrives. So the last reading, which may catch a worker as it
 * frees its memory, is in none. */
void growth_observe(struct growth *growth, int64_t now_ns, int64_t bytes) {
    assert(growth);
    struct growth_point point = {now_ns, bytes};
    if (growth->readings >> growth->doublings) {
        growth->floors[growth->count++] = growth->open;
        growth->readings = 0;
        if (growth->count == GROWTH_SLICES)
            make_room(growth, now_ns - growth->open_since_ns);
    }
    if (growth->readings++ == 0) {
        growth->open = point;
        growth->open_since_ns = now_ns;
    }
    growth->open = lower(growth->open, point);
}

/* Leaves out the first quarter, as warm-up. Each third of the rest must rise at half the overall rate or
 * more. */
bool growth_rate(const struct growth *growth, int64_t *ret_bytes_per_second) {
    assert(growth && ret_bytes_per_second);
    *ret_bytes_per_second = 0;
    if (growth->count < SLICES_MIN)
        return false;
    const struct growth_point *first = growth->floors + growth->count / 4,
                              *last = growth->floors + growth->count - 1;
    double rise = (double)(last->bytes - first->bytes), span_ns = (double)(last->time_ns - first->time_ns);
    if (rise < RISE_MIN_BYTES || rise < (double)first->bytes * RISE_MIN_SHARE || span_ns <= 0)
        return true;
    for (int i = 0; i < STRETCHES; i++) {
        const struct growth_point *from = first + (last - first) * i / STRETCHES;
        const struct growth_point *to = first + (last - first) * (i + 1) / STRETCHES;
        if ((double)(to->bytes - from->bytes) < rise / span_ns * (double)(to->time_ns - from->time_ns) / 2)
            return true;
    }
    *ret_bytes_per_second = (int64_t)(rise / span_ns * NS_PER_S);
    return true;
}
