/* A distribution that can be merged, with quantiles within 1% of the true value. */
#pragma once

#include "core/base/map.h"
#include "core/model/bucket.h"

/* The quantiles that every format shows. */
#define SKETCH_QUANTILES 3
extern const struct sketch_quantile {
    const char *label;
    double rank;
} sketch_quantiles[SKETCH_QUANTILES];

/* Starts as {0}. `total` can exceed what the buckets hold: a client may push a count and a sum alone. */
struct sketch {
    int64_t total;
    double sum;
    struct sketch_bucket {
        int32_t bucket;
        int64_t count;
    } * items; /* sorted by bucket */
    size_t count, capacity;
};

void sketch_done(struct sketch *sketch);

/* Ignores NaN and the infinities. */
void sketch_observe(struct sketch *sketch, double value);

/* Adds to one bucket, and leaves `total` and `sum` to the caller. Cheapest in rising order of bucket. */
void sketch_add_bucket(struct sketch *sketch, int32_t bucket, int64_t count);

void sketch_merge(struct sketch *sketch, const struct sketch *from);

/* Takes an earlier state of the same distribution out of `sketch`. No count goes below zero. */
void sketch_subtract(struct sketch *sketch, const struct sketch *earlier);

/* Both are parts of one distribution. Makes `sketch` the smallest part that holds them both. */
void sketch_raise(struct sketch *sketch, const struct sketch *floor);

/* The nearest-rank quantile. Returns false when the buckets are empty. */
bool sketch_quantile(const struct sketch *sketch, double rank, double *ret);

/* Sorted by key. Starts as {0}. */
struct summary_map {
    struct summary {
        char *key;
        struct sketch sketch;
    } * items;
    size_t count, capacity;
};

void summary_map_done(struct summary_map *map);
void summary_map_merge(struct summary_map *map, const struct summary_map *from);
