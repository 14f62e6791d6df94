#include <assert.h>

#include "core/base/text.h"
#include "core/query/key_filter.h"
#include "sink/store/pack.h"

/* Large enough that malloc maps each chunk, so the memory of a large read goes back to the system. */
#define ARENA_CHUNK_BYTES (256 << 10)
#define SMALL_CHUNK_BYTES (32 << 10)

static void *allocate_chunk(long size) {
    return xreallocarray(NULL, (size_t)size, 1);
}

void arena_init(struct obstack *arena) {
    assert(arena);
    obstack_specify_allocation(arena, ARENA_CHUNK_BYTES, 0, allocate_chunk, free);
}

void arena_init_small(struct obstack *arena) {
    assert(arena);
    obstack_specify_allocation(arena, SMALL_CHUNK_BYTES, 0, allocate_chunk, free);
}

void arena_done(struct obstack *arena) {
    assert(arena);
    obstack_free(arena, NULL);
}

/* glibc's macro aligns an address by adding it to a null pointer, which clang's sanitizer reports. */
__attribute__((no_sanitize("pointer-overflow"))) void *arena_allocate(struct obstack *arena, size_t size) {
    return obstack_alloc(arena, (int)size);
}

static void *allocate(struct obstack *arena, size_t count, size_t size) {
    return arena_allocate(arena, count * size);
}

void *arena_copy(struct obstack *arena, const void *bytes, size_t size) {
    assert(arena);
    return memcpy(allocate(arena, size, 1), bytes, size);
}

char *arena_text(struct obstack *arena, const char *text) {
    assert(arena);
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

#define ALLOCATE_ITEMS(arena, map, count) ((map)->items = allocate((arena), (count), sizeof(*(map)->items)))

const char *unpack_text(struct packed *packed) {
    assert(packed);
    const uint8_t *text = packed->at;
    const uint8_t *end = text < packed->end ? memchr(text, '\0', (size_t)(packed->end - text)) : NULL;
    packed->damaged |= !end;
    if (!end)
        return "";
    packed->at = end + 1;
    return (const char *)text;
}

static char *get_text(struct packed *packed, struct obstack *arena) {
    return arena_text(arena, unpack_text(packed));
}

/* NULL for an empty one. */
static char *get_optional_text(struct packed *packed, struct obstack *arena) {
    const char *text = unpack_text(packed);
    return text_is_empty(text) ? NULL : arena_text(arena, text);
}

/* With `keys`, keeps only the entries about them. */
static void get_texts(struct packed *packed, const struct text_list *keys, struct obstack *arena,
                      struct text_map *ret) {
    size_t count = get_count(packed);
    ALLOCATE_ITEMS(arena, ret, count);
    for (size_t i = 0; i < count; i++) {
        char *key = get_text(packed, arena), *value = get_text(packed, arena);
        if (!keys || key_filter_passes_note(keys, key))
            ret->items[ret->count++] = (struct text_entry){key, value};
    }
}

static struct series_map get_keys(struct packed *packed, const struct text_list *keys, struct obstack *arena,
                                  struct layout_part *part) {
    struct series_map map = {0};
    part->count = get_count(packed);
    part->wanted = allocate(arena, part->count, sizeof(bool));
    part->keys = allocate(arena, part->count, sizeof(char *));
    ALLOCATE_ITEMS(arena, &map, part->count);
    for (size_t i = 0; i < part->count; i++) {
        char *key = part->keys[i] = get_text(packed, arena);
        part->wanted[i] = key_filter_passes(keys, key);
        if (part->wanted[i])
            map.items[map.count++] = (struct series){key};
    }
    return map;
}

bool unpack_layout(struct packed packed, const struct text_list *keys, struct obstack *arena,
                   struct stored_layout *ret) {
    assert(keys && arena && ret);
    *ret = (struct stored_layout){.programs = key_filter_passes(keys, "programs"),
                                  .steps = key_filter_passes(keys, "steps")};
    struct measures *measures = &ret->measures;
    measures->counters = get_keys(&packed, keys, arena, &ret->counters);
    measures->gauges = get_keys(&packed, keys, arena, &ret->gauges);
    measures->peaks = get_keys(&packed, keys, arena, &ret->peaks);
    struct series_map summaries = get_keys(&packed, keys, arena, &ret->summaries);
    ALLOCATE_ITEMS(arena, &measures->summaries, summaries.count);
    FOREACH (summary, summaries.items, summaries.count)
        measures->summaries.items[measures->summaries.count++] = (struct summary){summary->key};
    get_texts(&packed, NULL, arena, &measures->unavailable);
    get_texts(&packed, keys, arena, &measures->approximate);
    get_texts(&packed, keys, arena, &measures->help);
    return !packed.damaged;
}

/* `map` comes as the layout's, and leaves with items of its own. */
static void get_values(struct packed *packed, const struct layout_part *part, struct obstack *arena,
                       struct series_map *map) {
    const struct series *named = map->items;
    struct series *series = ALLOCATE_ITEMS(arena, map, map->count);
    for (size_t i = 0; i < part->count; i++) {
        struct value value = get_value(packed);
        if (part->wanted[i])
            *series++ = (struct series){named++->key, value};
    }
}

void unpack_leading_numbers(struct packed *packed, const struct stored_layout *layout, struct obstack *arena,
                            struct measures *ret) {
    assert(layout && arena && ret);
    *ret = layout->measures;
    get_values(packed, &layout->counters, arena, &ret->counters);
    get_values(packed, &layout->gauges, arena, &ret->gauges);
    get_values(packed, &layout->peaks, arena, &ret->peaks);
}

bool unpack_numbers(struct packed packed, const struct stored_layout *layout, struct obstack *arena,
                    struct measures *ret) {
    unpack_leading_numbers(&packed, layout, arena, ret);
    return !packed.damaged;
}

struct sketch unpack_sketch(struct packed *packed, struct obstack *arena) {
    struct sketch sketch = {0};
    sketch.total = get_signed(packed);
    sketch.sum = get_real(packed);
    sketch.count = get_count(packed);
    if (arena)
        ALLOCATE_ITEMS(arena, &sketch, sketch.count);
    else
        RESERVE(sketch.items, sketch.capacity, sketch.count);
    int64_t bucket = 0;
    FOREACH (item, sketch.items, sketch.count) {
        bucket = saturating_add(bucket, get_signed(packed));
        packed->damaged |= bucket < -BUCKET_MAX || bucket > BUCKET_MAX;
        *item = (struct sketch_bucket){(int32_t)bucket, get_signed(packed)};
    }
    return sketch;
}

bool unpack_head(struct packed *packed, struct report *report) {
    assert(packed && report);
    report->state = (enum report_state)get_at_most(packed, REPORT_LOST);
    report->exit.kind = (unsigned)get_at_most(packed, EXIT_SIGNAL);
    report->exit.number = (int)get_signed(packed);
    report->started_ms = get_signed(packed);
    report->time_ms = get_signed(packed);
    report->elapsed_ms = get_signed(packed);
    report->report_interval_ms = get_signed(packed);
    return !packed->damaged;
}

static void get_figures(struct packed *packed, int64_t *figures, size_t count) {
    size_t stored = get_at_most(packed, count);
    for (size_t i = 0; i < count; i++)
        figures[i] = i < stored ? get_signed(packed) : FIGURE_ABSENT;
}

static void get_programs(struct packed *packed, bool wanted, struct obstack *arena, struct program_map *ret) {
    size_t count = get_count(packed);
    ALLOCATE_ITEMS(arena, ret, wanted ? count : 0);
    for (size_t i = 0; i < count; i++) {
        struct program program = {wanted ? get_text(packed, arena) : (char *)unpack_text(packed)};
        get_figures(packed, program.of, PROGRAM_FIELDS);
        if (wanted)
            ret->items[ret->count++] = program;
    }
}

static void get_steps(struct packed *packed, bool wanted, struct obstack *arena, struct step_list *ret) {
    size_t count = get_count(packed);
    ALLOCATE_ITEMS(arena, ret, wanted ? count : 0);
    for (size_t i = 0; i < count; i++) {
        struct step step = {wanted ? get_text(packed, arena) : (char *)unpack_text(packed)};
        get_figures(packed, step.of, STEP_FIELDS);
        step.exit.kind = (unsigned)get_at_most(packed, EXIT_SIGNAL);
        step.exit.number = (int)get_signed(packed);
        step.running = get_at_most(packed, 1);
        if (wanted)
            ret->items[ret->count++] = step;
    }
}

static void get_programs_and_steps(struct packed *packed, const struct stored_layout *layout,
                                   struct obstack *arena, struct report *report) {
    report->command = get_optional_text(packed, arena);
    get_texts(packed, NULL, arena, &report->scheduler);
    report->memory_peak.program = get_optional_text(packed, arena);
    report->memory_peak.at_ms = get_signed(packed);
    get_programs(packed, layout->programs, arena, &report->measures.programs);
    get_steps(packed, layout->steps, arena, &report->steps);
}

bool unpack_details(struct packed packed, const struct stored_layout *layout, struct obstack *arena,
                    struct report *report) {
    assert(layout && arena && report);
    unpack_head(&packed, report);
    report->host = get_optional_text(&packed, arena);
    get_texts(&packed, NULL, arena, &report->labels);
    get_texts(&packed, NULL, arena, &report->exceeded);
    report->request.count = get_count(&packed);
    ALLOCATE_ITEMS(arena, &report->request, report->request.count);
    FOREACH (entry, report->request.items, report->request.count) {
        entry->key = get_text(&packed, arena);
        entry->value = get_value(&packed);
    }

    const struct summary *named = layout->measures.summaries.items;
    struct summary *summary =
        ALLOCATE_ITEMS(arena, &report->measures.summaries, layout->measures.summaries.count);
    for (size_t i = 0; i < layout->summaries.count; i++) {
        struct sketch sketch = unpack_sketch(&packed, arena);
        if (layout->summaries.wanted[i])
            *summary++ = (struct summary){named++->key, sketch};
    }
    if (packed.at < packed.end)
        get_programs_and_steps(&packed, layout, arena, report);
    return !packed.damaged;
}
