#include "core/format/text/scheme_table.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/format/text/cells.h"
#include "core/format/text/names.h"
#include "core/format/text/quantity.h"

#define DESCRIBED_OF_A_SOURCE_MAX 3
#define DESCRIBED_SHARE_MIN 0.01

/* The loader's reads are always unknown, and reach a few percent in a build. */
#define UNKNOWN_SHARE_MIN 0.1

/* Every program maps its libraries and looks for a few files, so less than this says nothing. */
#define NOTABLE_MAPPED_BYTES (256 << 20)
#define NOTABLE_METADATA_OPS 1000
#define NOTABLE_NS (10 * NS_PER_MS)

static const struct column {
    enum scheme_field field;
    const char *heading;
} columns[] = {
    {SCHEME_READ_BYTES, ">READ"},       {SCHEME_READ_OPS, ">READS"},
    {SCHEME_READ_NS, ">READ TIME"},     {SCHEME_WRITE_BYTES, ">WRITTEN"},
    {SCHEME_WRITE_OPS, ">WRITES"},      {SCHEME_WRITE_NS, ">WRITE TIME"},
    {SCHEME_METADATA_OPS, ">METADATA"}, {SCHEME_METADATA_NS, ">META TIME"},
    {SCHEME_MAPPED_BYTES, ">MAPPED"},   {SCHEME_LARGE_READ_OPS, ">LARGE READS"},
};

static const char *reason_of(const struct measures *measures, const struct scheme *row,
                             enum scheme_field field) {
    CLEANUP_FREE char *key = xasprintf("%s%s", scheme_field_names[field], row->key);
    return figure_note(&measures->approximate, key);
}

static void add_amount(struct grid *grid, const struct measures *measures, const struct scheme *row,
                       enum scheme_field field, double divisor) {
    CLEANUP_FREE char *key = xasprintf("%s%s", scheme_field_names[field], row->key);
    cell_add_amount(grid, measures, key, (double)row->of[field] / divisor);
}

/* The rows of one source stand together. */
struct source_sum {
    const struct scheme *end;
    double bytes, ns;
};

static struct source_sum sum_source(const struct scheme_list *rows, const struct scheme *first) {
    struct source_sum sum = {first};
    for (; sum.end < rows->items + rows->count && text_equal(sum.end->source, first->source); sum.end++) {
        sum.bytes += scheme_bytes(sum.end);
        sum.ns += scheme_ns(sum.end);
    }
    return sum;
}

static void add_names(struct grid *grid, const struct scheme *row) {
    grid_add(grid, "%s", *row->scheme ? row->scheme : GRID_ABSENT);
    grid_add(grid, "%s", *row->source ? row->source : GRID_ABSENT);
}

void scheme_table_write(const struct measures *measures, struct buffer *out) {
    assert(measures && out);
    CLEANUP(scheme_list_done) struct scheme_list rows = {0};
    scheme_list_compute(&measures->counters, NULL, &rows);
    bool used[SCHEME_FIELDS] = {0};
    FOREACH (row, rows.items, rows.count)
        for (enum scheme_field field = 0; field < SCHEME_FIELDS; field++)
            used[field] |= row->of[field] != FIGURE_ABSENT;
    const char *headings[ELEMENTSOF(columns) + 4] = {"SCHEME", "SOURCE", ">SHARE"}, **heading = headings + 3;
    FOREACH (column, columns, ELEMENTSOF(columns))
        if (used[column->field])
            *heading++ = column->heading;

    CLEANUP(grid_freep) struct grid *grid = grid_new(headings);
    struct source_sum source = {rows.items};
    FOREACH (row, rows.items, rows.count) {
        if (row == source.end)
            source = sum_source(&rows, row);
        add_names(grid, row);
        cell_add_share(grid, scheme_bytes(row), source.bytes);
        FOREACH (column, columns, ELEMENTSOF(columns))
            if (used[column->field])
                add_amount(grid, measures, row, column->field, 1);
    }
    grid_write(grid, out);
}

void scheme_table_write_live(const struct report *report, const struct report *earlier, struct buffer *out) {
    assert(report && earlier && out);
    double seconds = (figure_elapsed_ms(report) - figure_elapsed_ms(earlier)) / 1000;
    CLEANUP(scheme_list_done) struct scheme_list rows = {0};
    scheme_list_compute(&report->measures.counters, &earlier->measures.counters, &rows);
    CLEANUP(grid_freep)
    struct grid *grid = grid_new(
        (const char *const[]){"SCHEME", "SOURCE", ">READ/S", ">WRITE/S", ">METADATA/S", ">IN CALLS", NULL});
    bool any = false;
    FOREACH (row, rows.items, seconds > 0 ? rows.count : 0) {
        if (scheme_bytes(row) + scheme_ns(row) == 0 && row->of[SCHEME_METADATA_OPS] <= 0)
            continue;
        bool timed =
            MAX(MAX(row->of[SCHEME_READ_NS], row->of[SCHEME_WRITE_NS]), row->of[SCHEME_METADATA_NS]) >= 0;
        add_names(grid, row);
        add_amount(grid, &report->measures, row, SCHEME_READ_BYTES, seconds);
        add_amount(grid, &report->measures, row, SCHEME_WRITE_BYTES, seconds);
        add_amount(grid, &report->measures, row, SCHEME_METADATA_OPS, seconds);
        cell_add_share(grid, timed ? scheme_ns(row) : NAN, seconds * NS_PER_S);
        any = true;
    }
    if (any)
        grid_write(grid, out);
}

/* For `unknown`, this names the programs that the library could not see into. */
static const char *why_unseen(const struct measures *measures, const struct scheme *row) {
    return reason_of(measures, row, SCHEME_READ_BYTES) ?: reason_of(measures, row, SCHEME_WRITE_BYTES);
}

static char *describe_row(const struct measures *measures, const struct scheme *row, bool with_source) {
    static const struct {
        enum scheme_field amount, time; /* SCHEME_FIELDS for none */
        int64_t least;
        const char *before, *after;
    } phrases[] = {
        {SCHEME_READ_BYTES, SCHEME_READ_NS, 1, "read ", ""},
        {SCHEME_WRITE_BYTES, SCHEME_WRITE_NS, 1, "wrote ", ""},
        {SCHEME_METADATA_OPS, SCHEME_METADATA_NS, NOTABLE_METADATA_OPS, "", " metadata call"},
        {SCHEME_MAPPED_BYTES, SCHEME_FIELDS, NOTABLE_MAPPED_BYTES, "mapped ", ""},
    };
    struct buffer text = {0};
    buffer_puts(&text, name_shorten(row->scheme).text);
    if (with_source)
        buffer_printf(&text, " (%s)", name_shorten(row->source).text);
    const char *separator = ": ";
    FOREACH (phrase, phrases, ELEMENTSOF(phrases)) {
        int64_t amount = row->of[phrase->amount],
                ns = phrase->time < SCHEME_FIELDS ? row->of[phrase->time] : 0;
        if (amount < 0 || (amount < phrase->least && ns < NOTABLE_NS))
            continue;
        buffer_printf(&text, "%s%s%s%s%s", TAKE_VALUE(separator, ", "), phrase->before,
                      reason_of(measures, row, phrase->amount) ? "~" : "",
                      quantity_show(scheme_field_names[phrase->amount], value_integer(amount)).text,
                      phrase->after);
        if (*phrase->after && amount != 1)
            buffer_putc(&text, 's');
        if (ns >= NOTABLE_NS)
            buffer_printf(&text, " in %s", units_duration((double)ns).text);
    }
    if (*separator == ':') {
        buffer_done(&text);
        return NULL;
    }
    const char *unseen = text_equal(row->scheme, SCHEME_UNKNOWN) ? why_unseen(measures, row) : NULL;
    if (unseen)
        buffer_printf(&text, "; %s", unseen);
    return text_make_printable(buffer_take(&text));
}

static bool matters(const struct measures *measures, const struct scheme *row,
                    const struct source_sum *source) {
    if (text_equal(row->scheme, SCHEME_UNKNOWN))
        return why_unseen(measures, row) || scheme_bytes(row) > source->bytes * UNKNOWN_SHARE_MIN;
    return scheme_bytes(row) > source->bytes * DESCRIBED_SHARE_MIN ||
           scheme_ns(row) > fmax(source->ns * DESCRIBED_SHARE_MIN, NOTABLE_NS) ||
           row->of[SCHEME_METADATA_OPS] >= NOTABLE_METADATA_OPS ||
           row->of[SCHEME_MAPPED_BYTES] >= NOTABLE_MAPPED_BYTES;
}

void scheme_table_describe(const struct measures *measures, struct text_list *lines) {
    assert(measures && lines);
    CLEANUP(scheme_list_done) struct scheme_list rows = {0};
    scheme_list_compute(&measures->counters, NULL, &rows);
    bool several = rows.count > 0 && !text_equal(rows.items[0].source, rows.items[rows.count - 1].source);
    struct source_sum source = {rows.items};
    size_t shown = 0, left_out = 0;
    FOREACH (row, rows.items, rows.count) {
        if (row == source.end) {
            source = sum_source(&rows, row);
            shown = 0;
        }
        if (!matters(measures, row, &source))
            continue;
        /* What was not seen has no time, so it would always be the first to go. */
        bool fits = shown++ < DESCRIBED_OF_A_SOURCE_MAX || text_equal(row->scheme, SCHEME_UNKNOWN);
        char *line = fits ? describe_row(measures, row, several) : NULL;
        if (line)
            APPEND(lines, line);
        left_out += !fits;
    }
    if (left_out > 0)
        APPEND(lines, xasprintf("and %zu more, which `proctally dump --by scheme` lists", left_out));
}
