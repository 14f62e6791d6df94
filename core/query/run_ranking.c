#include "core/query/run_ranking.h"

#include <assert.h>

#include "core/base/text.h"

static const char *const column_ids[RUN_COLUMN_FIGURE + RUN_FIGURES] = {
    [RUN_COLUMN_ACTIVITY] = "reported",
    [RUN_COLUMN_JOB] = "job",
    [RUN_COLUMN_RUN] = "run",
    [RUN_COLUMN_STARTED] = "started",
    [RUN_COLUMN_FIGURE + RUN_ELAPSED_MS] = "elapsed",
    [RUN_COLUMN_FIGURE + RUN_CPU_NS] = "cpu_ns",
    [RUN_COLUMN_FIGURE + RUN_MEMORY_PEAK_BYTES] = "memory_peak_bytes",
};

int run_ranking_init(struct run_ranking *ranking, const char *order, unsigned states, size_t page,
                     struct error *error) {
    assert(ranking);
    order = order ?: "-reported";
    *ranking = (struct run_ranking){.falling = *order == '-', .states = states, .page = MAX(page, 1)};
    for (; ranking->column < ELEMENTSOF(column_ids); ranking->column++)
        if (text_equal(order + ranking->falling, column_ids[ranking->column]))
            return 0;
    return error_set(error, -EINVAL, "runs cannot be sorted by \"%.64s\"", order);
}

void run_ranking_done(struct run_ranking *ranking) {
    assert(ranking);
    run_rows_done(&ranking->rows);
}

static int compare_integers(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

/* Running rows would change places with every report, just as someone is about to click on one. */
static int64_t activity_ms(const struct run_row *row) {
    return row->figures.state == STANDING_RUNNING ? run_row_started_ms(row) : row->figures.time_ms;
}

static int compare_rising(const struct run_row *a, const struct run_row *b, enum run_column column) {
    switch (column) {
    case RUN_COLUMN_ACTIVITY:
        return compare_integers(a->figures.state == STANDING_RUNNING, b->figures.state == STANDING_RUNNING)
                   ?: compare_integers(activity_ms(a), activity_ms(b));
    case RUN_COLUMN_JOB:
        return strverscmp(a->place.job, b->place.job);
    case RUN_COLUMN_RUN:
        return strverscmp(run_row_array_id(a) ?: a->place.run_id, run_row_array_id(b) ?: b->place.run_id)
                   ?: compare_integers(a->place.started_ms, b->place.started_ms);
    case RUN_COLUMN_STARTED:
        return compare_integers(run_row_started_ms(a), run_row_started_ms(b));
    default:
        return compare_integers(a->figures.of[column - RUN_COLUMN_FIGURE],
                                b->figures.of[column - RUN_COLUMN_FIGURE]);
    }
}

static bool is_absent(const struct run_row *row, enum run_column column) {
    return column >= RUN_COLUMN_FIGURE && row->figures.of[column - RUN_COLUMN_FIGURE] == FIGURE_ABSENT;
}

/* An absent figure comes last in either direction. No two rows tie, so pages neither overlap nor miss one. */
static int compare_rows(const void *left, const void *right, void *context) {
    const struct run_row *a = left, *b = right;
    const struct run_ranking *ranking = context;
    enum run_column column = ranking->column;
    int order = compare_integers(is_absent(a, column), is_absent(b, column));
    order = order ?: ranking->falling ? compare_rising(b, a, column) : compare_rising(a, b, column);
    return order ?: run_place_compare(&a->place, &b->place);
}

size_t run_ranking_rows_needed(const struct run_ranking *ranking) {
    assert(ranking);
    return ranking->page * RANKING_PAGE_ROWS;
}

static void trim(struct run_ranking *ranking) {
    struct run_rows *rows = &ranking->rows;
    if (rows->count > 0)
        qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, ranking);
    for (; rows->count > run_ranking_rows_needed(ranking); ranking->trimmed = true)
        run_place_done(&rows->items[--rows->count].place);
}

static bool is_wanted(const struct run_ranking *ranking, enum standing state) {
    return ranking->states == 0 || ranking->states & 1U << state;
}

void run_ranking_count(struct run_ranking *ranking, enum standing state, size_t rows) {
    assert(ranking);
    ranking->by_state[state] += rows;
    ranking->matched += is_wanted(ranking, state) ? rows : 0;
}

void run_ranking_offer(struct run_ranking *ranking, const struct run_row *row) {
    assert(ranking && row);
    run_ranking_count(ranking, row->figures.state, 1);
    if (!is_wanted(ranking, row->figures.state))
        return;
    if (ranking->trimmed &&
        compare_rows(row, &ranking->rows.items[run_ranking_rows_needed(ranking) - 1], ranking) > 0)
        return;
    run_rows_keep(&ranking->rows, row);
    if (ranking->rows.count >= 2 * run_ranking_rows_needed(ranking))
        trim(ranking);
}

size_t ranking_clamp_page(size_t page, size_t rows) {
    return MAX(MIN(page, howmany(rows, RANKING_PAGE_ROWS)), 1);
}

struct run_rows run_ranking_finish(struct run_ranking *ranking) {
    assert(ranking);
    ranking->page = ranking_clamp_page(ranking->page, ranking->matched);
    trim(ranking);
    /* A row that was only counted may turn out to be damaged. */
    size_t first = run_ranking_rows_needed(ranking) - RANKING_PAGE_ROWS;
    if (ranking->rows.count <= first)
        return (struct run_rows){0};
    return (struct run_rows){ranking->rows.items + first, ranking->rows.count - first};
}
