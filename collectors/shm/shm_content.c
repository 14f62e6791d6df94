#include "collectors/shm/shm_content.h"

#include <assert.h>
#include <float.h>
#include <math.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "core/model/value.h"

#define COUNTER_SPAN ((SHM_STRIPES - 1) * SHM_STRIPE_BYTES + sizeof(uint64_t))
#define HEAD_SIGN 0x800
#define HEAD_NOT_FINITE 0x7ff

const char *const shm_catalog_series[] = {
    "gc_pause_ns",    "gc_pauses",       "heap_used_bytes",   "heap_committed_bytes",
    "heap_max_bytes", "heap_full_bytes", "fs_read_bytes",     "fs_write_bytes",
    "fs_read_ops",    "fs_write_ops",    "fs_large_read_ops", NULL,
};

const struct series_desc shm_cache_series[] = {
    {"cache_hits", SERIES_COUNTER, UNIT_COUNT, "cache,level,tier", "Lookups that a cache answered."},
    {"cache_misses", SERIES_COUNTER, UNIT_COUNT, "cache", "Lookups that a cache could not answer."},
    {"cache_evicted_hits", SERIES_COUNTER, UNIT_COUNT, "cache", "Misses of an entry that had been evicted."},
    {"cache_writes", SERIES_COUNTER, UNIT_COUNT, "cache,tier", "Entries put into a cache."},
    {"cache_evictions", SERIES_COUNTER, UNIT_COUNT, "cache,tier", "Entries pushed out of a cache."},
    {"cache_size_bytes", SERIES_GAUGE, UNIT_BYTES, "cache,tier", "What a cache holds."},
    {"cache_saved_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "cache", "Compute time that hits saved."},
    {"cache_missed_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "cache", "Compute time lost through eviction."},
    {"cache_spill_read_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "cache", "Time spent reading spilled entries."},
    {"cache_spill_write_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "cache", "Time spent spilling entries."},
    {0},
};

void shm_content_done(struct shm_content *content) {
    assert(content);
    FOREACH (entry, content->series.items, content->series.count) {
        sketch_done(&entry->series->sketch);
        free(entry->series);
        intern_release(entry->key);
    }
    free(content->series.items);
    free(content->words.items);
    free(content->summaries.items);
    free(content->complaint);
    text_map_done(&content->help);
    *content = (struct shm_content){0};
}

static void complain(struct shm_content *content, const char *subject, const char *cause) {
    if (!content->complaint)
        content->complaint = text_make_utf8(xasprintf("%.200s%s%s", subject, *subject ? ": " : "", cause));
}

/* A shared file may not feed a series that the kernel counts, such as cpu_ns. */
static bool may_feed(const char *key, enum shm_kind kind) {
    if (kind == SHM_UNDERCOUNT || text_after(key, KEY_APP_PREFIX))
        return true;
    const struct series_desc *found = NULL;
    for (const char *const *name = shm_catalog_series; *name; name++)
        if (key_has_name(key, *name))
            found = catalog_find(key);
    for (const struct series_desc *desc = shm_cache_series; desc->name; desc++)
        if (key_has_name(key, desc->name))
            found = desc;
    return found && kind == (found->kind == SERIES_COUNTER ? SHM_COUNTER : SHM_GAUGE);
}

/* Records can share a series, when their labels differ only in bytes that are not UTF-8. */
static struct shm_series *series_for(struct shm_content *content, struct shm_record *record, bool inherited,
                                     bool standby) {
    struct error error;
    CLEANUP_FREE char *key = NULL;
    if (key_normalize(record->text, &key, &error) < 0) {
        complain(content, record->text, error.text);
        return NULL;
    }
    if (!may_feed(key, record->kind)) {
        complain(content, key, "this agent knows no such series");
        return NULL;
    }
    struct shm_entry *entry = MAP_ENSURE(&content->series, key);
    if (!entry->series) {
        entry->series = NEW(struct shm_series);
        *entry->series =
            (struct shm_series){record->kind, inherited, text_after(key, "heap_") != NULL, standby};
    }
    return entry->series->kind == record->kind && entry->series->standby == standby ? entry->series : NULL;
}

static void add_help(struct shm_content *content, char *text) {
    const char *name = strsep(&text, " ");
    CLEANUP_FREE char *key = NULL;
    if (text && text_after(name, KEY_APP_PREFIX) && !strchr(name, '{') &&
        key_normalize(name, &key, NULL) == 0)
        text_map_set(&content->help, key, text);
}

static bool add_record(struct shm_content *content, const struct shm_header *header,
                       struct shm_record *record) {
    text_make_utf8(record->text);
    if (record->kind == SHM_HELP)
        add_help(content, record->text);
    bool standby = record->kind == SHM_STANDBY_COUNTER || record->kind == SHM_STANDBY_GAUGE;
    if (standby)
        record->kind = record->kind == SHM_STANDBY_COUNTER ? SHM_COUNTER : SHM_GAUGE;
    if ((record->kind < SHM_COUNTER || record->kind > SHM_SUMMARY) && record->kind != SHM_UNDERCOUNT)
        return true;

    struct shm_cells *cells = record->kind == SHM_SUMMARY ? &content->summaries : &content->words;
    size_t span = record->kind == SHM_COUNTER ? COUNTER_SPAN : sizeof(struct shm_overflow);
    if (record->cell % sizeof(uint64_t) != 0 || (uint64_t)record->cell + span > SHM_CELLS_BYTES)
        return false;
    if (record->kind == SHM_SUMMARY && cells->count > 0 &&
        cells->items[cells->count - 1].offset >= record->cell)
        return false;
    struct shm_series *series =
        series_for(content, record, content->records_bytes < header->inherited_bytes, standby);
    if (series)
        APPEND(cells, (struct shm_cell){record->cell, series});
    return true;
}

/* Returns memory for the caller to free, or NULL if the file ends too soon. */
static void *read_region(int fd, size_t start, size_t length) {
    CLEANUP_FREE void *bytes = xreallocarray(NULL, length + 1, 1);
    bool whole = length == 0 || pread(fd, bytes, length, (off_t)start) == (ssize_t)length;
    return whole ? TAKE_POINTER(bytes) : NULL;
}

static bool read_records(struct shm_content *content, const struct shm_header *header, int fd) {
    if (header->records_bytes <= content->records_bytes)
        return header->records_bytes == content->records_bytes;
    size_t length = header->records_bytes - content->records_bytes;
    CLEANUP_FREE char *bytes = read_region(fd, SHM_RECORDS_START + content->records_bytes, length);
    for (size_t at = 0; bytes && length - at >= sizeof(struct shm_record);) {
        struct shm_record *record = (void *)(bytes + at);
        if (content->records == SHM_RECORDS_MAX || record->bytes <= sizeof(*record) ||
            record->bytes % 8 != 0 || record->bytes > length - at ||
            !memchr(record->text, '\0', MIN(record->bytes - sizeof(*record), SHM_TEXT_MAX + 1)) ||
            !add_record(content, header, record))
            return false;
        at += record->bytes;
        content->records_bytes += record->bytes;
        content->records++;
    }
    return content->records_bytes == header->records_bytes;
}

static int64_t clamp_count(uint64_t word) {
    return (int64_t)MIN(word, INT64_MAX);
}

static void add_observations(struct sketch *sketch, int64_t count, uint64_t sum_word) {
    double sum = shm_double(sum_word);
    sketch->total = saturating_add(sketch->total, count);
    if (!isnan(sum))
        sketch->sum = value_add(value_real(sketch->sum), value_real(fmax(fmin(sum, DBL_MAX), -DBL_MAX))).real;
}

static bool read_cells(struct shm_content *content, const struct shm_header *header, int fd) {
    CLEANUP_FREE uint64_t *words = read_region(fd, SHM_CELLS_START, header->cells_bytes);
    if (!words)
        return false;
    FOREACH (cell, content->words.items, content->words.count) {
        struct shm_series *series = cell->series;
        size_t span = series->kind == SHM_COUNTER ? COUNTER_SPAN : sizeof(uint64_t);
        if (cell->offset + span > header->cells_bytes)
            return false;
        const uint64_t *word = words + cell->offset / sizeof(uint64_t);
        if (series->kind != SHM_COUNTER) {
            series->level = shm_gauge_value(*word) + (isfinite(series->level) ? series->level : 0);
            continue;
        }
        for (size_t at = 0; at < span; at += SHM_STRIPE_BYTES)
            series->next_count = saturating_add(series->next_count, clamp_count(word[at / sizeof(uint64_t)]));
    }
    FOREACH (cell, content->summaries.items, content->summaries.count) {
        if (cell->offset + sizeof(struct shm_overflow) > header->cells_bytes)
            return false;
        const struct shm_overflow *overflow = (void *)(words + cell->offset / sizeof(uint64_t));
        add_observations(&cell->series->sketch, clamp_count(overflow->count), overflow->sum);
    }
    return true;
}

static int compare_cells(const void *offset, const void *cell) {
    uint32_t a = *(const uint32_t *)offset, b = ((const struct shm_cell *)cell)->offset;
    return (a > b) - (a < b);
}

/* Orders blocks as their values are ordered: among negative ones, the larger exponent comes first. */
static int block_rank(const void *pointer) {
    int head = (int)shm_block_head((*(const struct shm_block *const *)pointer)->tag);
    return head & HEAD_SIGN ? HEAD_SIGN - 1 - head : head;
}

static int compare_blocks(const void *a, const void *b) {
    return block_rank(a) - block_rank(b);
}

static void add_block(const struct shm_content *content, const struct shm_block *block) {
    uint32_t offset = shm_block_cell(block->tag);
    uint64_t head = shm_block_head(block->tag);
    const struct shm_cell *cell =
        bsearch(&offset, content->summaries.items, content->summaries.count, sizeof(*cell), compare_cells);
    if (!cell || block->tag == 0 || (head & HEAD_NOT_FINITE) == HEAD_NOT_FINITE)
        return;
    int64_t total = 0;
    for (uint64_t i = 0; i < SHM_BLOCK_BUCKETS; i++) {
        int64_t count = clamp_count(block->counts[i]);
        sketch_add_bucket(&cell->series->sketch, bucket_of(shm_double(head << 52 | i << BUCKET_SHIFT)),
                          count);
        total = saturating_add(total, count);
    }
    add_observations(&cell->series->sketch, total, block->sum);
}

static bool read_blocks(const struct shm_content *content, const struct shm_header *header, int fd) {
    if (content->summaries.count == 0)
        return true;
    CLEANUP_FREE struct shm_block *blocks =
        read_region(fd, SHM_BLOCKS_START, header->blocks * sizeof(*blocks));
    if (!blocks)
        return false;
    /* A sketch takes buckets cheaply only in rising order. */
    CLEANUP_FREE const struct shm_block **sorted = xcalloc(header->blocks + 1, sizeof(*sorted));
    for (size_t i = 0; i < header->blocks; i++)
        sorted[i] = blocks + i;
    qsort(sorted, header->blocks, sizeof(*sorted), compare_blocks);
    for (size_t i = 0; i < header->blocks; i++)
        add_block(content, sorted[i]);
    return true;
}

static bool read_values(struct shm_content *content, const struct shm_header *header, int fd) {
    FOREACH (entry, content->series.items, content->series.count) {
        struct shm_series *series = entry->series;
        series->next_count = 0;
        series->level = NAN;
        sketch_done(&series->sketch);
    }
    if (!read_cells(content, header, fd))
        return false;
    /* So far the sketches hold only what found no block. */
    FOREACH (cell, content->summaries.items, content->summaries.count)
        cell->series->overflowed = cell->series->sketch.total > 0;
    if (!read_blocks(content, header, fd))
        return false;

    FOREACH (entry, content->series.items, content->series.count) {
        struct shm_series *series = entry->series;
        int64_t count = MAX(series->next_count, series->sketch.total);
        series->fell = count < series->count;
        /* To the engine, a count that fell would pass for a restart. */
        series->count = MAX(series->count, count);
    }
    return true;
}

static bool any_fell(const struct shm_content *content) {
    FOREACH (entry, content->series.items, content->series.count)
        if (entry->series->fell)
            return true;
    return false;
}

int shm_content_update(struct shm_content *content, int fd, struct error *error) {
    assert(content);
    struct shm_header header;
    int r = shm_read_header(fd, &header);
    if (r == -EPROTONOSUPPORT)
        return error_set(error, r, "it has format %u, and this agent reads %d; upgrade the agent",
                         header.format, SHM_FORMAT);
    if (r == 0 && content->writer_key == 0)
        content->writer_key = header.lineage.keys[0];
    if (r == 0 && content->writer_key != header.lineage.keys[0])
        return error_set(error, -EBADMSG, "it was overwritten with another process's file");

    bool whole = r == 0 && read_records(content, &header, fd) && read_values(content, &header, fd);
    /* The kernel does not promise to copy a word whole, so one low reading proves nothing. */
    if (whole && any_fell(content))
        whole = read_values(content, &header, fd);
    if (!whole)
        return error_set(error, -EBADMSG, "it is damaged or cut short");
    if (header.complained)
        complain(content, "", header.complaint);
    return 0;
}
