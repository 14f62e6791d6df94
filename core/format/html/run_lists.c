#include "core/format/html/run_lists.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

#include "core/format/json/parts.h"
#include "core/format/text/runs_table.h"
#include "core/query/run_baseline.h"
#include "core/query/run_search.h"

#define RECENT_RUNS 20

/* A trend spells out the changes of this many runs: those that rose most. */
#define REGRESSIONS_MAX 20

/* The records of some rows, by position. */
static struct run_record_list load(struct row_finder *finder, const struct run_filter *filter,
                                   const struct run_rows *rows) {
    return (struct run_record_list){run_search_load(finder, filter, rows, true), rows->count, rows->count};
}

static bool is_loaded(const struct run_record *record) {
    return record->outline.place.job != NULL;
}

/* How far the run is above its spread, as a part of the usual figure, or 0. A step counts by its part of the
 * whole run, so that a short one that doubled does not outrank a run that took half as long again. */
static double rise_of(const struct run_record *record) {
    double rise = 0;
    FOREACH (change, record->changes.items, record->changes.count) {
        double whole =
            change->step ? run_figure_get(&record->outline.figures, change->figure) : change->spread.median;
        rise = fmax(rise, (change->value - change->spread.median) / fmax(whole, 1));
    }
    return rise;
}

static void open_item(struct buffer *out) {
    json_put_comma(out);
    buffer_putc(out, '{');
}

static void open_member(const char *name, char bracket, struct buffer *out) {
    json_put_name(name, out);
    buffer_putc(out, bracket);
}

/* Leaves out an empty list. `figures` has a bit for each. */
static void put_figure_names(const char *name, unsigned figures, struct buffer *out) {
    if (figures == 0)
        return;
    open_member(name, '[', out);
    for (enum run_figure figure = 0; figure < RUN_FIGURES; figure++) {
        if (figures & 1U << figure) {
            json_put_comma(out);
            json_put_text(run_figure_names[figure], out);
        }
    }
    buffer_putc(out, ']');
}

/* What a link to the run needs. */
static void put_identity(const struct run_row *row, struct buffer *out) {
    CLEANUP_FREE char *name = run_row_name(row);
    json_put_text_member("name", name, out);
    json_put_text_member("array", run_row_array_id(row), out);
    if (!row->array && !*row->place.run_id)
        json_put_flag_member("unnamed", true, out);
    json_put_integer_member("started_ms", run_row_started_ms(row), out);
}

static void put_outline(const struct run_row *row, const struct run_record *record, struct buffer *out) {
    put_identity(row, out);
    json_put_text_member("state", standing_name(row->figures.state), out);
    for (enum run_figure figure = 0; figure < RUN_FIGURES; figure++)
        json_put_figure_member(run_figure_names[figure], run_figure_get(&row->figures, figure), out);
    unsigned approximate = 0, changed = 0;
    for (enum run_figure figure = 0; figure < RUN_FIGURES; figure++)
        approximate |= *run_figure_mark(record, figure) ? 1U << figure : 0;
    FOREACH (change, record->changes.items, record->changes.count)
        changed |= 1U << change->figure;
    put_figure_names("approximate", approximate, out);
    put_figure_names("changed", changed, out);
    if (record->summary_only)
        json_put_flag_member("summary_only", true, out);
    if (record->changes.count > 0) {
        CLEANUP_FREE char *mark = run_changes_describe(&record->changes);
        json_put_text_member("mark", mark, out);
        json_put_flag_member("worse", rise_of(record) > 0, out);
    }
}

static void put_run(const struct run_row *row, const struct run_record *record, struct buffer *out) {
    json_put_text_member("job", row->place.job, out);
    put_outline(row, record, out);
    json_put_integer_member("time_ms", row->figures.time_ms, out);
    json_put_integer_member("attempts", record->attempts, out);
    json_put_integer_member("workers", run_record_worker_count(record), out);
    json_put_integer_member("workers_in_state", record->workers[row->figures.state], out);
}

void run_lists_put_run(const char *name, const struct run_row *row, const struct run_record *record,
                       struct buffer *out) {
    assert(name && row && record && out);
    open_member(name, '{', out);
    put_run(row, record, out);
    buffer_putc(out, '}');
}

struct recent {
    size_t count;
    struct buffer *out;
};

static bool put_recent_run(struct run_row *row, void *context) {
    struct recent *recent = context;
    json_put_comma(recent->out);
    buffer_printf(recent->out, "[%" PRId64 ",\"%s\"]", row->figures.of[RUN_ELAPSED_MS],
                  standing_name(row->figures.state));
    return ++recent->count < RECENT_RUNS;
}

void run_lists_put_table(struct row_finder *finder, const struct run_filter *filter,
                         struct run_ranking *ranking, bool of_jobs, struct buffer *out) {
    assert(finder && filter && ranking && out);
    struct run_rows rows = run_ranking_finish(ranking);
    CLEANUP(run_record_list_done) struct run_record_list records = load(finder, filter, &rows);
    json_put_integer_member("page", (int64_t)ranking->page, out);
    json_put_integer_member("matched", (int64_t)ranking->matched, out);
    open_member("states", '{', out);
    for (enum standing state = 0; state < STANDINGS; state++)
        json_put_integer_member(standing_name(state), (int64_t)ranking->by_state[state], out);
    buffer_putc(out, '}');

    open_member("rows", '[', out);
    for (size_t i = 0; i < rows.count; i++) {
        if (!is_loaded(&records.items[i]))
            continue;
        open_item(out);
        put_run(&rows.items[i], &records.items[i], out);
        if (of_jobs) {
            open_member("recent", '[', out);
            row_finder_walk(finder, &(struct run_filter){rows.items[i].place.job, .labels = filter->labels},
                            NULL, put_recent_run, &(struct recent){0, out});
            buffer_putc(out, ']');
        }
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

static void put_changes(const struct run_changes *changes, struct buffer *out) {
    open_member("changes", '[', out);
    FOREACH (change, changes->items, changes->count) {
        CLEANUP_FREE char *subject = run_change_subject(change);
        open_item(out);
        json_put_text_member("subject", subject, out);
        json_put_text_member("growth", run_change_growth(change).text, out);
        json_put_text_member("value", run_change_show(change, change->value).text, out);
        json_put_text_member("median", run_change_show(change, change->spread.median).text, out);
        json_put_text_member("cause", change->cause, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

static int compare_rises(const void *left, const void *right) {
    const struct run_record *const *a = left, *const *b = right;
    return (rise_of(*a) < rise_of(*b)) - (rise_of(*a) > rise_of(*b)) ?: (*a > *b) - (*a < *b);
}

static bool keep_first(struct run_row *row, void *context) {
    run_rows_keep(context, row);
    return false;
}

static void put_link(const char *name, struct row_finder *finder, const struct run_rows *rows,
                     struct buffer *out) {
    CLEANUP(run_record_done) struct run_record record = {0};
    if (rows->count > 0 && row_finder_load(finder, rows->items, &record))
        run_lists_put_run(name, rows->items, &record, out);
}

/* A run to compare the marked one with: the nearest before it that exited well and is not marked. */
static void put_usual(const struct run_rows *rows, const struct run_record_list *records, size_t marked,
                      struct buffer *out) {
    for (size_t i = marked + 1; i < rows->count; i++) {
        const struct run_record *record = &records->items[i];
        if (is_loaded(record) && record->outline.figures.state == STANDING_EXITED &&
            record->changes.count == 0) {
            CLEANUP_FREE char *name = run_row_name(&rows->items[i]);
            json_put_text_member("usual", name, out);
            return;
        }
    }
}

static void put_regressions(const struct run_rows *rows, const struct run_record_list *records,
                            struct buffer *out) {
    CLEANUP_FREE const struct run_record **risen = xcalloc(rows->count + 1, sizeof(*risen));
    size_t count = 0;
    FOREACH (record, records->items, records->count)
        if (rise_of(record) > 0)
            risen[count++] = record;
    qsort(risen, count, sizeof(*risen), compare_rises);
    open_member("regressions", '[', out);
    FOREACH (record, risen, MIN(count, REGRESSIONS_MAX)) {
        size_t position = (size_t)(*record - records->items);
        open_item(out);
        put_outline(&rows->items[position], *record, out);
        put_changes(&(*record)->changes, out);
        put_usual(rows, records, position, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

void run_lists_put_trend(struct row_finder *finder, const struct run_filter *filter,
                         const struct run_rows *rows, struct buffer *out) {
    assert(finder && filter && rows && out);
    CLEANUP(run_record_list_done) struct run_record_list records = load(finder, filter, rows);
    open_member("trend", '[', out);
    for (size_t i = 0; i < rows->count; i++) {
        if (!is_loaded(&records.items[i]))
            continue;
        open_item(out);
        put_outline(&rows->items[i], &records.items[i], out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
    put_regressions(rows, &records, out);
}

void run_lists_put_neighbours(struct run_lookup *lookup, struct buffer *out) {
    assert(lookup && lookup->found.count == 1 && out);
    struct row_finder *finder = &lookup->finder;
    const struct run_row *row = lookup->found.items;
    struct run_filter filter = {row->place.job};
    CLEANUP(run_record_list_done) struct run_record_list records = load(finder, &filter, &lookup->found);
    run_lists_put_run("run", row, records.items, out);
    json_put_text_member("within_array", lookup->array_id, out);
    put_link("newer", finder, &lookup->newer, out);
    put_link("older", finder, &lookup->older, out);

    CLEANUP(run_rows_done) struct run_rows good = {0};
    filter.states = 1U << STANDING_EXITED;
    row_finder_walk(finder, &filter, &row->place, keep_first, &good);
    put_link("good", finder, &good, out);
}
