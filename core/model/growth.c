#include "core/model/growth.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"

#define SLICES_MIN 10
#define SLICE_MAX_NS (3600 * NS_PER_S)
#define EXIT_SLICES_MAX 2
#define RISE_MIN_BYTES (16 << 20)
#define RISE_MIN_SHARE 0.1

/* As shares of the rise. They are tuned on the workloads in tests/findings. */
#define SCATTER_MAX 0.05
#define LONG_SCATTER_MAX 0.07 /* over hours, a service's load changes, and the pace of its leak with it */
#define SHORTFALL_MAX 0.1
#define LONG_SPAN_NS (3600 * NS_PER_S)

/* The floor of a slice that is shorter than a tooth may lie anywhere on that tooth. */
#define SCATTER_PER_TOOTH 0.4

struct line {
    double time_ns, bytes; /* a point on it */
    double bytes_per_ns;
};

static struct growth_slice join(struct growth_slice a, struct growth_slice b) {
    struct growth_slice joined = a.bytes <= b.bytes ? a : b;
    joined.fall_bytes = MAX(a.fall_bytes, b.fall_bytes);
    return joined;
}

static void make_room(struct growth *growth, int64_t slice_ns) {
    if (slice_ns >= SLICE_MAX_NS) {
        growth->count--;
        growth->level_since_ns += slice_ns;
        if (growth->slices)
            memmove(growth->slices, growth->slices + 1, growth->count * sizeof(*growth->slices));
        return;
    }
    growth->count /= 2;
    growth->doublings++;
    for (size_t i = 0; growth->slices && i < growth->count; i++)
        growth->slices[i] = join(growth->slices[2 * i], growth->slices[2 * i + 1]);
}

/* Writes out the equal slices that were only counted so far. */
static void make_slices(struct growth *growth) {
    growth->slices = xcalloc(GROWTH_SLICES, sizeof(*growth->slices));
    int64_t span_ns = growth->open_since_ns - growth->level_since_ns, count = (int64_t)growth->count;
    for (int64_t i = 0; i < count; i++)
        growth->slices[i] =
            (struct growth_slice){growth->level_since_ns + span_ns * i / count, growth->last_bytes};
}

void growth_done(struct growth *growth) {
    assert(growth);
    free(growth->slices);
}

/* The last readings may catch a worker as it frees its memory to exit. Returns how many slices hold those. */
static size_t count_slices_after_fall(const struct growth *growth) {
    size_t count = 0;
    while (count < growth->count &&
           growth->slices[growth->count - 1 - count].time_ns > growth->before_fall_ns)
        count++;
    return count;
}

/* A worker that is exiting may still touch a few pages, so only a real rise ends a recent fall. */
static bool ends_fall(const struct growth *growth, int64_t bytes) {
    int64_t rise = bytes - growth->last_bytes;
    return rise > growth->before_fall_bytes / 100 ||
           (rise > 0 && count_slices_after_fall(growth) > EXIT_SLICES_MAX);
}

void growth_observe(struct growth *growth, int64_t now_ns, int64_t bytes) {
    assert(growth);
    if (growth->readings == 0)
        growth->level_since_ns = now_ns;
    else if (!growth->slices && bytes != growth->last_bytes)
        make_slices(growth);

    struct growth_slice reading = {now_ns, bytes, MAX(growth->last_bytes - bytes, 0)};
    if (growth->readings >> growth->doublings) {
        if (growth->slices)
            growth->slices[growth->count] = growth->open;
        growth->count++;
        growth->readings = 0;
        if (growth->count == GROWTH_SLICES)
            make_room(growth, now_ns - growth->open_since_ns);
    }
    if (growth->readings++ == 0) {
        growth->open = reading;
        growth->open_since_ns = now_ns;
    }
    growth->open = join(growth->open, reading);
    if (growth->falling && ends_fall(growth, bytes))
        growth->falling = false;
    else if (reading.fall_bytes > growth->last_bytes / 100)
        growth->falling = true;
    if (!growth->falling) {
        growth->before_fall_ns = now_ns;
        growth->before_fall_bytes = bytes;
    }
    growth->last_bytes = bytes;
}

/* By least squares. */
static struct line fit_line(const struct growth_slice *slices, size_t count) {
    struct line line = {0};
    FOREACH (slice, slices, count) {
        line.time_ns += (double)slice->time_ns / (double)count;
        line.bytes += (double)slice->bytes / (double)count;
    }
    double covariance = 0, variance = 0;
    FOREACH (slice, slices, count) {
        double offset_ns = (double)slice->time_ns - line.time_ns;
        covariance += offset_ns * ((double)slice->bytes - line.bytes);
        variance += offset_ns * offset_ns;
    }
    line.bytes_per_ns = variance > 0 ? covariance / variance : 0;
    return line;
}

static double line_at(struct line line, int64_t time_ns) {
    return line.bytes + line.bytes_per_ns * ((double)time_ns - line.time_ns);
}

/* The root mean square of the floors' distances from the line. */
static double scatter_bytes(const struct growth_slice *slices, size_t count, struct line line) {
    double sum = 0;
    FOREACH (slice, slices, count) {
        double distance = (double)slice->bytes - line_at(line, slice->time_ns);
        sum += distance * distance;
    }
    return sqrt(sum / (double)count);
}

/* The height of a sawtooth: the third largest fall, since one or two may just end a phase. */
static double tooth_bytes(const struct growth_slice *slices, size_t count) {
    int64_t first = 0, second = 0, third = 0;
    FOREACH (slice, slices, count) {
        third = MAX(third, MIN(second, slice->fall_bytes));
        second = MAX(second, MIN(first, slice->fall_bytes));
        first = MAX(first, slice->fall_bytes);
    }
    return (double)third;
}

bool growth_rate(const struct growth *growth, int64_t *ret_bytes_per_second) {
    assert(growth && ret_bytes_per_second);
    *ret_bytes_per_second = 0;
    if (growth->count < SLICES_MIN)
        return false;
    if (!growth->slices)
        return true;
    size_t warm_up = growth->count / 4, after_fall = count_slices_after_fall(growth);
    if (after_fall > EXIT_SLICES_MAX)
        return true;
    size_t count = growth->count - warm_up - after_fall;
    const struct growth_slice *slices = growth->slices + warm_up, *last = slices + count - 1;
    if (last->bytes <= slices->bytes)
        return true;

    struct line line = fit_line(slices, count);
    int64_t span_ns = last->time_ns - slices->time_ns;
    double rise = line.bytes_per_ns * (double)span_ns, tooth = tooth_bytes(slices, count);
    if (rise < RISE_MIN_BYTES || rise < (double)slices->bytes * RISE_MIN_SHARE || rise < 2 * tooth)
        return true;

    double scatter_max = span_ns >= LONG_SPAN_NS ? LONG_SCATTER_MAX : SCATTER_MAX;
    bool bends = scatter_bytes(slices, count, line) > rise * scatter_max + tooth * SCATTER_PER_TOOTH;
    double shortfall = line_at(line, growth->before_fall_ns) - (double)growth->before_fall_bytes;
    bool levels_off = shortfall > rise * SHORTFALL_MAX + tooth;
    if (!bends && !levels_off)
        *ret_bytes_per_second = (int64_t)(line.bytes_per_ns * NS_PER_S);
    return true;
}
