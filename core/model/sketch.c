#include "core/model/sketch.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "core/model/value.h"

const struct sketch_quantile sketch_quantiles[SKETCH_QUANTILES] = {
    {"0.5", 0.5}, {"0.9", 0.9}, {"0.99", 0.99}};

void sketch_done(struct sketch *sketch) {
    assert(sketch);
    free(sketch->items);
    *sketch = (struct sketch){0};
}

static void add_to_sum(struct sketch *sketch, double amount) {
    sketch->sum = value_add(value_real(sketch->sum), value_real(amount)).real;
}

void sketch_observe(struct sketch *sketch, double value) {
    assert(sketch);
    if (!isfinite(value))
        return;
    sketch_add_bucket(sketch, bucket_of(value), 1);
    sketch->total = saturating_add(sketch->total, 1);
    add_to_sum(sketch, value);
}

void sketch_add_bucket(struct sketch *sketch, int32_t bucket, int64_t count) {
    assert(sketch);
    if (count <= 0)
        return;
    size_t low = 0, high = sketch->count;
    for (size_t middle = high - 1; low < high; middle = low + (high - low) / 2) {
        if (sketch->items[middle].bucket < bucket)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == sketch->count || sketch->items[low].bucket != bucket) {
        RESERVE(sketch->items, sketch->capacity, sketch->count + 1);
        memmove(sketch->items + low + 1, sketch->items + low, (sketch->count - low) * sizeof(*sketch->items));
        sketch->items[low] = (struct sketch_bucket){bucket, 0};
        sketch->count++;
    }
    sketch->items[low].count = saturating_add(sketch->items[low].count, count);
}

/* One pass over both lists of buckets. `sign` is 1 or -1. */
static void combine(struct sketch *sketch, const struct sketch *other, int sign) {
    struct sketch result = {.total = MAX(saturating_add(sketch->total, sign * other->total), 0),
                            .sum = sketch->sum};
    add_to_sum(&result, sign * other->sum);
    for (size_t i = 0, j = 0; i < sketch->count || j < other->count;) {
        int32_t mine = i < sketch->count ? sketch->items[i].bucket : INT32_MAX;
        int32_t theirs = j < other->count ? other->items[j].bucket : INT32_MAX;
        int64_t count = i < sketch->count && mine <= theirs ? sketch->items[i++].count : 0;
        if (j < other->count && theirs <= mine)
            count = saturating_add(count, sign * other->items[j++].count);
        if (count > 0)
            APPEND(&result, (struct sketch_bucket){MIN(mine, theirs), count});
    }
    sketch_done(sketch);
    *sketch = result;
}

void sketch_merge(struct sketch *sketch, const struct sketch *from) {
    assert(sketch && from);
    combine(sketch, from, 1);
}

void sketch_subtract(struct sketch *sketch, const struct sketch *earlier) {
    assert(sketch && earlier);
    combine(sketch, earlier, -1);
}

void sketch_raise(struct sketch *sketch, const struct sketch *floor) {
    assert(sketch && floor);
    struct sketch extra = {0};
    sketch_merge(&extra, floor);
    sketch_subtract(&extra, sketch);
    int64_t total = sketch->total;
    FOREACH (item, extra.items, extra.count)
        total = saturating_add(total, item->count);
    double sum = fabs(floor->sum) > fabs(sketch->sum) ? floor->sum : sketch->sum;
    sketch_merge(sketch, &extra);
    sketch->total = MAX(total, floor->total);
    sketch->sum = sum;
    sketch_done(&extra);
}

bool sketch_quantile(const struct sketch *sketch, double rank, double *ret) {
    assert(sketch && ret);
    double held = 0, passed = 0;
    FOREACH (item, sketch->items, sketch->count)
        held += (double)item->count;
    FOREACH (item, sketch->items, sketch->count) {
        passed += (double)item->count;
        if (passed >= rank * held) {
            *ret = bucket_middle(item->bucket);
            return true;
        }
    }
    return false;
}

void summary_map_done(struct summary_map *map) {
    assert(map);
    FOREACH (summary, map->items, map->count) {
        intern_release(summary->key);
        sketch_done(&summary->sketch);
    }
    free(map->items);
    *map = (struct summary_map){0};
}

void summary_map_merge(struct summary_map *map, const struct summary_map *from) {
    assert(map && from);
    FOREACH (summary, from->items, from->count)
        sketch_merge(&MAP_ENSURE(map, summary->key)->sketch, &summary->sketch);
}
