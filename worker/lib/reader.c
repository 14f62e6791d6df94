/* Readers keep baselines of their own, and never write to the shared file. */
#include <errno.h>
#include <stdlib.h>

#include "worker/lib/series.h"
#include "worker/lib/shm_writer.h"
#include "worker/proctally.h"

struct reading {
    uint64_t count;
    double level; /* of a gauge */
};

struct proctally_reader {
    struct series_key own, builtin;
    unsigned generation;
    uint64_t count_at_reset;
    struct reading last;
};

static uint64_t load(const void *word) {
    return __atomic_load_n((const uint64_t *)word, __ATOMIC_RELAXED);
}

static uint64_t counter_total(const char *cell) {
    uint64_t total = 0;
    for (size_t stripe = 0; stripe < SHM_STRIPES; stripe++)
        if (__builtin_add_overflow(total, load(cell + stripe * SHM_STRIPE_BYTES), &total) ||
            total > INT64_MAX)
            return INT64_MAX;
    return total;
}

static uint64_t summary_count(const struct shm_overflow *cell) {
    uint64_t total = load(&cell->count);
    const struct shm_block *block = shm_writer_blocks();
    for (uint32_t left = __atomic_load_n(&shm_writer_header()->blocks, __ATOMIC_RELAXED); left > 0;
         left--, block++)
        if (shm_block_cell(load(&block->tag)) == shm_writer_cell_offset(cell))
            for (size_t i = 0; i < SHM_BLOCK_BUCKETS; i++)
                total += load(&block->counts[i]);
    return total;
}

static struct reading read_series(const proctally_reader *reader) {
    enum shm_kind kind;
    const void *cell = series_find(&reader->own, &kind);
    if (!cell)
        cell = series_find(&reader->builtin, &kind);
    if (!cell)
        return (struct reading){0};
    if (kind != SHM_GAUGE)
        return (struct reading){.count = kind == SHM_COUNTER ? counter_total(cell) : summary_count(cell)};
    uint64_t word = load(cell);
    return (struct reading){.level = word ? shm_gauge_value(word) : 0};
}

/* Takes a new reading, and returns the one before. */
static struct reading advance(proctally_reader *reader) {
    struct reading before = reader->last;
    if (reader->generation != shm_writer.generation) {
        reader->generation = shm_writer.generation;
        reader->count_at_reset = 0;
        before = (struct reading){0};
    }
    reader->last = read_series(reader);
    return before;
}

proctally_reader *proctally_reader_new(const char *name, const char *const *labels) {
    proctally_reader *reader = calloc(1, sizeof(*reader));
    if (!reader)
        return NULL;
    if (series_key_build(SERIES_OWN_PREFIX, name, labels, &reader->own) ||
        series_key_build("", name, labels, &reader->builtin)) {
        free(reader);
        errno = EINVAL;
        return NULL;
    }
    advance(reader);
    return reader;
}

void proctally_reader_free(proctally_reader *reader) {
    free(reader);
}

double proctally_reader_value(proctally_reader *reader) {
    if (!reader)
        return 0;
    advance(reader);
    return (double)(reader->last.count - reader->count_at_reset) + reader->last.level;
}

double proctally_reader_change(proctally_reader *reader) {
    if (!reader)
        return 0;
    struct reading before = advance(reader);
    return (double)(reader->last.count - before.count) + (reader->last.level - before.level);
}

void proctally_reader_reset(proctally_reader *reader) {
    if (!reader)
        return;
    advance(reader);
    reader->count_at_reset = reader->last.count;
}
