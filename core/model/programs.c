#include "core/model/programs.h"

#include <assert.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"

/* Of the rows that are kept, one in this many goes by memory, and as many by I/O. */
#define MINOR_SHARE 5

const char *const program_field_names[PROGRAM_FIELDS] = {
    [PROGRAM_PROCESSES] = "processes",           [PROGRAM_CPU_NS] = "cpu_ns",
    [PROGRAM_RSS_PEAK_BYTES] = "rss_peak_bytes", [PROGRAM_READ_BYTES] = "io_read_bytes",
    [PROGRAM_WRITE_BYTES] = "io_write_bytes",    [PROGRAM_RUNNING] = "running",
    [PROGRAM_RSS_BYTES] = "rss_bytes",
};

struct program program_named(const char *name) {
    struct program program = {(char *)name};
    FOREACH (figure, program.of, PROGRAM_FIELDS)
        *figure = FIGURE_ABSENT;
    return program;
}

void program_add(struct program *to, const struct program *from) {
    assert(to && from);
    for (int field = 0; field < PROGRAM_FIELDS; field++) {
        int64_t a = to->of[field], b = from->of[field];
        to->of[field] = field == PROGRAM_RSS_PEAK_BYTES || a < 0 || b < 0 ? MAX(a, b) : saturating_add(a, b);
    }
}

bool program_is_remainder(const struct program *program) {
    assert(program);
    return program->key[0] == '(' && text_ends_with(program->key, ")");
}

void program_map_done(struct program_map *map) {
    assert(map);
    FOREACH (program, map->items, map->count)
        intern_release(program->key);
    free(map->items);
    *map = (struct program_map){0};
}

void program_map_add(struct program_map *map, const struct program *from) {
    assert(map && from);
    size_t before = map->count;
    struct program *row = MAP_ENSURE(map, from->key);
    if (map->count > before)
        *row = program_named(row->key);
    program_add(row, from);
}

void program_map_merge(struct program_map *map, const struct program_map *from) {
    assert(map && from);
    /* A copy gets no spare room, since an agent holds a few for each of its workers. */
    if (!map->items && from->count > 0)
        map->items = xcalloc(map->capacity = from->count, sizeof(*map->items));
    FOREACH (program, from->items, from->count)
        program_map_add(map, program);
}

static int64_t weight(const struct program *program, enum program_field field, bool both_ways) {
    return both_ways ? saturating_add(program->of[PROGRAM_READ_BYTES], program->of[PROGRAM_WRITE_BYTES])
                     : program->of[field];
}

struct order {
    enum program_field field;
    bool both_ways; /* by reads and writes together */
};

static int compare_rows(const void *a, const void *b, void *context) {
    const struct order *order = context;
    const struct program *left = *(const struct program *const *)a,
                         *right = *(const struct program *const *)b;
    int64_t x = weight(left, order->field, order->both_ways),
            y = weight(right, order->field, order->both_ways);
    return x != y ? (x < y) - (x > y) : strcmp(left->key, right->key);
}

static const struct program **rank(const struct program_map *map, struct order order) {
    const struct program **rows = xcalloc(map->count + 1, sizeof(*rows));
    for (size_t i = 0; i < map->count; i++)
        rows[i] = &map->items[i];
    qsort_r(rows, map->count, sizeof(*rows), compare_rows, &order);
    return rows;
}

const struct program **program_map_rank(const struct program_map *map, enum program_field field) {
    assert(map);
    return rank(map, (struct order){field});
}

/* Marks the first `count` rows in this order that are not marked yet. */
static void choose(const struct program_map *map, struct order order, size_t count, bool *chosen) {
    CLEANUP_FREE const struct program **rows = rank(map, order);
    for (size_t i = 0; i < map->count && count > 0; i++)
        if (!text_equal(rows[i]->key, PROGRAM_OTHERS) && !TAKE_VALUE(chosen[rows[i] - map->items], true))
            count--;
}

void program_map_trim(struct program_map *map, size_t count) {
    assert(map);
    if (map->count <= count + (MAP_FIND(map, PROGRAM_OTHERS) != NULL))
        return;
    CLEANUP_FREE bool *chosen = xcalloc(map->count, sizeof(bool));
    size_t minor = count / MINOR_SHARE, kept = 0;
    choose(map, (struct order){PROGRAM_CPU_NS}, count - 2 * minor, chosen);
    choose(map, (struct order){PROGRAM_RSS_PEAK_BYTES}, minor, chosen);
    choose(map, (struct order){.both_ways = true}, minor, chosen);

    struct program others = program_named(PROGRAM_OTHERS);
    for (size_t i = 0; i < map->count; i++) {
        if (chosen[i]) {
            map->items[kept++] = map->items[i];
        } else {
            program_add(&others, &map->items[i]);
            intern_release(map->items[i].key);
        }
    }
    map->count = kept;
    program_map_add(map, &others);
}
