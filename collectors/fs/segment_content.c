#include "collectors/fs/segment_content.h"

#include <assert.h>

#include "core/base/cleanup.h"
#include "core/base/map.h"
#include "core/base/text.h"

#define NAMES_SHOWN 4

/* These two are not gaps that a program reports of itself. */
#define NOT_LOADED (1u << 31)
#define LOADED (1u << 30)

/* More than the loader and libc itself read for a large program. They write next to nothing. */
#define START_READ_BYTES (512 << 10)
#define NEGLIGIBLE_BYTES (1 << 20)

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

static const char *const fixed_names[IO_FIXED_ROWS] = {
    [IO_ROW_UNKNOWN] = "unknown",
    [IO_ROW_PIPE] = "pipe",
    [IO_ROW_SOCKET] = "socket",
    [IO_ROW_DEVICE] = "device",
};

static const struct {
    unsigned gap;
    const char *text;
} causes[] = {
    {NOT_LOADED, "static, setuid, 32-bit or started without the library"},
    {IO_GAP_GO, "Go"},
    {IO_GAP_SANDBOX, "under seccomp"},
    {IO_GAP_STDIO, "stdio of an unfamiliar libc"},
};

/* Both arrays have `size` bytes. */
static char *copy_name(char *into, const char *shared, size_t size) {
    for (size_t i = 0; i < size; i++)
        into[i] = (char)(i < size - 1 ? LOAD(shared[i]) : '\0');
    return text_make_printable(into);
}

static void add(int64_t *sum, const uint64_t *shared) {
    uint64_t count = LOAD(*shared);
    *sum = saturating_add(*sum, (int64_t)MIN(count, INT64_MAX));
}

static void raise_to(int64_t *count, int64_t reading) {
    *count = MAX(*count, reading);
}

/* A writer adds to `beyond_totals` last, so reading it first never finds it ahead of the rest. */
static void update_row(struct segment_row *row, const struct io_segment *segment, size_t stripe_count,
                       size_t index) {
    struct segment_row sum = {0};
    for (size_t stripe = 0; stripe < stripe_count; stripe++) {
        const struct io_cell *cell = &segment->stripes[stripe][index];
        for (int direction = IO_READ; direction <= IO_WRITE; direction++) {
            add(&sum.beyond_totals[direction].bytes, &cell->beyond_totals[direction].bytes);
            add(&sum.beyond_totals[direction].ops, &cell->beyond_totals[direction].ops);
        }
        for (int kind = 0; kind < IO_KINDS; kind++) {
            add(&sum.of[kind].bytes, &cell->of[kind].bytes);
            add(&sum.of[kind].ops, &cell->of[kind].ops);
            add(&sum.of[kind].ticks, &cell->of[kind].ticks);
        }
    }
    for (int direction = IO_READ; direction <= IO_WRITE; direction++) {
        raise_to(&row->beyond_totals[direction].bytes, sum.beyond_totals[direction].bytes);
        raise_to(&row->beyond_totals[direction].ops, sum.beyond_totals[direction].ops);
    }
    for (int kind = 0; kind < IO_KINDS; kind++) {
        raise_to(&row->of[kind].bytes, sum.of[kind].bytes);
        raise_to(&row->of[kind].ops, sum.of[kind].ops);
        raise_to(&row->of[kind].ticks, sum.of[kind].ticks);
    }
}

int segment_content_update(struct segment_content *content, const struct io_segment *segment,
                           size_t stripe_count, struct error *error) {
    assert(content && segment);
    if (LOAD(segment->magic) != IO_SEGMENT_MAGIC || LOAD(segment->format) != IO_SEGMENT_FORMAT)
        return error_set(error, -EBADMSG, "the worker has overwritten the preloaded library's counts");
    for (size_t index = 0; index < IO_ROWS; index++) {
        struct segment_row *row = &content->rows[index];
        if (index < IO_FIXED_ROWS)
            strncpy(row->name, fixed_names[index], sizeof(row->name) - 1);
        else if (!*row->name && LOAD(segment->schemes[index].ready))
            copy_name(row->name, segment->schemes[index].name, sizeof(row->name));
        if (*row->name)
            update_row(row, segment, stripe_count, index);
    }
    return 0;
}

/* Returns how many programs have this gap. `gaps` has a word for each entry of the table. */
static size_t list_programs(const struct io_segment *segment, const unsigned *gaps, unsigned gap,
                            struct buffer *out) {
    CLEANUP(text_map_done) struct text_map names = {0};
    for (size_t i = 0; i < IO_PROGRAMS; i++) {
        char name[sizeof(segment->programs[i].name)];
        if (gaps[i] & gap && *copy_name(name, segment->programs[i].name, sizeof(name)))
            text_map_set(&names, name, "");
    }
    FOREACH (name, names.items, MIN(names.count, NAMES_SHOWN))
        buffer_printf(out, "%s%s", name == names.items ? "" : ", ", name->key);
    if (names.count > NAMES_SHOWN)
        buffer_printf(out, " and %zu more", names.count - NAMES_SHOWN);
    return names.count;
}

void segment_describe_unseen(struct segment_content *content, const struct io_segment *segment, bool last,
                             struct buffer *out) {
    assert(content && segment && out);
    unsigned gaps[IO_PROGRAMS];
    for (size_t i = 0; i < IO_PROGRAMS; i++) {
        const struct io_program *program = &segment->programs[i];
        uint64_t started = LOAD(program->started);
        bool awaited = started > LOAD(program->loaded);
        gaps[i] =
            (LOAD(program->gaps) & ~NOT_LOADED) | (awaited && (last || content->awaited[i]) ? NOT_LOADED : 0);
        content->awaited[i] = awaited;
    }
    const char *lead = "the library cannot see the I/O of ";
    FOREACH (cause, causes, ELEMENTSOF(causes)) {
        CLEANUP(buffer_done) struct buffer names = {0};
        if (list_programs(segment, gaps, cause->gap, &names) > 0)
            buffer_printf(out, "%s%s (%s)", TAKE_VALUE(lead, ", or of "), names.data, cause->text);
    }
}

void segment_describe_suspects(const struct io_segment *segment, int64_t read_bytes, int64_t written_bytes,
                               struct buffer *out) {
    assert(segment && out);
    unsigned gaps[IO_PROGRAMS];
    int64_t starts = 0;
    for (size_t i = 0; i < IO_PROGRAMS; i++) {
        gaps[i] = LOAD(segment->programs[i].loaded) ? LOADED : 0;
        add(&starts, &segment->programs[i].loaded);
    }
    if (written_bytes < NEGLIGIBLE_BYTES && (read_bytes - NEGLIGIBLE_BYTES) / START_READ_BYTES < starts)
        return;
    CLEANUP(buffer_done) struct buffer names = {0};
    size_t count = list_programs(segment, gaps, LOADED, &names);
    const char *lead = count == 1 ? "" : "one of ";
    if (count > 0 && count <= NAMES_SHOWN)
        buffer_printf(out, "%s%s", lead, names.data);
    else
        buffer_puts(out, "a program");
    buffer_puts(out, " makes system calls that the library cannot see");
}

void segment_describe_async(const struct io_segment *segment, struct buffer *out) {
    assert(segment && out);
    unsigned gaps[IO_PROGRAMS];
    for (size_t i = 0; i < IO_PROGRAMS; i++)
        gaps[i] = LOAD(segment->programs[i].gaps);
    if (list_programs(segment, gaps, IO_GAP_ASYNC, out) > 0)
        buffer_puts(out, " used io_uring or Linux AIO, whose bytes the library cannot see");
}
