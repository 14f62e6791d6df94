#include "core/format/html/usage_view.h"

#include <assert.h>
#include <math.h>

#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/format/json/reply_parts.h"
#include "core/query/run_ranking.h"

/* The columns that come after the fields of run_usage. */
enum {
    COLUMN_NAME = RUN_USAGE_FIELDS,
    COLUMN_RUNS,
};

struct order {
    unsigned column;
    bool falling;
};

static int parse_order(const char *text, struct order *ret, struct error *error) {
    *ret = (struct order){.falling = *text == '-'};
    for (; ret->column <= COLUMN_RUNS; ret->column++) {
        const char *id = ret->column == COLUMN_NAME   ? "name"
                         : ret->column == COLUMN_RUNS ? "runs"
                                                      : run_usage_field_names[ret->column];
        if (text_equal(text + ret->falling, id))
            return 0;
    }
    return error_set(error, -EINVAL, "usage cannot be sorted by \"%.64s\"", text);
}

static double figure_in(const struct usage_row *row, unsigned column) {
    return column == COLUMN_RUNS ? (double)row->runs : run_usage_get(&row->usage, column);
}

/* An absent figure comes last in either direction, and rows that tie keep their order. */
static int compare_rows(const void *left, const void *right, void *context) {
    const struct usage_row *a = *(const struct usage_row *const *)left,
                           *b = *(const struct usage_row *const *)right;
    const struct order *order = context;
    int sign = order->falling ? -1 : 1;
    if (order->column == COLUMN_NAME)
        return sign * strverscmp(a->name, b->name);
    double x = figure_in(a, order->column), y = figure_in(b, order->column);
    if (!isnan(x) != !isnan(y))
        return isnan(x) ? 1 : -1;
    return sign * ((x > y) - (x < y)) ?: (a > b) - (a < b);
}

static void put_row(const struct usage_row *row, struct buffer *out) {
    json_put_comma(out);
    buffer_putc(out, '{');
    json_put_text_member("name", row->name, out);
    json_put_integer_member("runs", row->runs, out);
    json_put_usage_members(&row->usage, out);
    json_put_name("trend", out);
    buffer_putc(out, '[');
    for (size_t i = row->trend.count; i-- > 0;)
        buffer_printf(out, "%.0f%s", row->trend.cpu_ns[i], i > 0 ? "," : "");
    buffer_puts(out, "]}");
}

int usage_view_put(const struct usage_table *table, const struct usage_view *view, struct buffer *out,
                   struct error *error) {
    assert(table && view && out);
    struct order order;
    int r = view->order ? parse_order(view->order, &order, error) : 0;
    if (r < 0)
        return r;
    CLEANUP_FREE const struct usage_row **rows = xcalloc(table->rows.count + 1, sizeof(*rows));
    size_t matched = 0;
    struct run_usage total = {0};
    bool partly_requested = false;
    FOREACH (row, table->rows.items, table->rows.count) {
        if (view->search && !strcasestr(row->name, view->search))
            continue;
        rows[matched++] = row;
        run_usage_add(&total, &row->usage);
        partly_requested |= row->requested_runs < row->runs;
    }
    if (table->nested_runs > 0 && matched > 1)
        total.approximate = total.known;
    if (view->order)
        qsort_r(rows, matched, sizeof(*rows), compare_rows, &order);

    size_t page = ranking_clamp_page(view->page, matched), first = (page - 1) * RANKING_PAGE_ROWS;
    json_put_integer_member("page", (int64_t)page, out);
    json_put_integer_member("matched", (int64_t)matched, out);
    json_put_integer_member("period_ms", table->trend_period_ms, out);
    json_put_flag_member("partly_requested", partly_requested, out);
    buffer_puts(out, ",\"total\":{");
    json_put_usage_members(&total, out);
    buffer_puts(out, "},\"rows\":[");
    FOREACH (row, rows + first, MIN(matched - first, RANKING_PAGE_ROWS))
        put_row(*row, out);
    buffer_puts(out, "],\"wasteful_jobs\":[");
    FOREACH (row, table->wasteful_jobs.items, table->wasteful_jobs.count)
        put_row(row, out);
    buffer_putc(out, ']');
    return 0;
}
