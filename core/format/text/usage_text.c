#include "core/format/text/usage_text.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/format/text/csv.h"
#include "core/format/text/grid.h"
#include "core/format/text/local_time.h"
#include "core/format/text/sparkline.h"

#define HOUR_S 3600.0
#define TREND_PERIODS_MIN 3

/* Long times are in core-hours, as clusters account them. */
static void put_amount(enum run_usage_field field, double amount, struct buffer *out) {
    double hours = amount / NS_PER_S / HOUR_S;
    if (text_ends_with(run_usage_field_names[field], "_byte_seconds"))
        buffer_printf(out, "%s·h", units_bytes(amount / HOUR_S).text);
    else if (hours >= 100)
        buffer_printf(out, "%s h", units_count(value_to_integer(value_real(round(hours)))).text);
    else if (hours >= 1)
        buffer_printf(out, "%.1f h", hours);
    else
        buffer_puts(out, units_duration(amount).text);
}

static void add_amount(struct grid *grid, const struct run_usage *usage, enum run_usage_field field) {
    CLEANUP(buffer_done) struct buffer text = {0};
    double amount = run_usage_get(usage, field);
    buffer_puts(&text, isnan(amount) ? GRID_ABSENT : usage->approximate & 1U << field ? "~" : "");
    if (!isnan(amount))
        put_amount(field, amount, &text);
    bool unused = field % 3 == UNUSED_CPU_NS;
    double share = unused ? amount / run_usage_get(usage, field - 1) : NAN;
    if (isfinite(share))
        buffer_printf(&text, " %3.0f%%", share * 100);
    grid_add(grid, "%s", text.data);
}

/* The host's resources have one table, and GPUs another. */
struct columns {
    enum run_usage_field first;
    const char *headings[6];
    const char *trend; /* the heading of a last column with a sparkline, or NULL for none */
};

static const struct columns host_columns = {
    USED_CPU_NS, {">CPU USED", ">REQUESTED", ">UNUSED", ">MEMORY USED", ">REQUESTED", ">UNUSED"}};
static const struct columns gpu_columns = {
    USED_GPU_NS, {">GPU BUSY", ">HELD", ">IDLE", ">GPU MEMORY USED", ">REQUESTED", ">UNUSED"}};

static void add_amounts(struct grid *grid, const struct columns *columns, const struct run_usage *usage) {
    for (unsigned i = 0; i < ELEMENTSOF(columns->headings); i++)
        add_amount(grid, usage, columns->first + i);
}

static bool shows_trends(const struct usage_table *table) {
    FOREACH (row, table->rows.items, table->rows.count)
        if (row->trend.count >= TREND_PERIODS_MIN && row->runs > 1)
            return true;
    return false;
}

/* A period in which no run started is blank. */
static void add_trend(struct grid *grid, const struct usage_trend *trend, bool shown) {
    double values[TREND_PERIODS_MAX];
    size_t count = shown ? trend->count : 0;
    for (size_t i = 0; i < count; i++)
        values[count - 1 - i] = trend->cpu_ns[i] > 0 ? trend->cpu_ns[i] : NAN;
    CLEANUP_FREE char *bars = count > 0 ? sparkline_draw(values, count) : NULL;
    grid_add(grid, "%s", bars ?: "");
}

static void add_row(struct grid *grid, const struct columns *columns, const struct usage_row *row) {
    grid_add(grid, "%s", *row->name ? row->name : "(none)");
    grid_add(grid, "%s", units_count(row->runs).text);
    add_amounts(grid, columns, &row->usage);
    add_trend(grid, &row->trend, columns->trend != NULL);
}

static struct grid *new_grid(const char *by, const struct columns *columns) {
    /* A heading that starts with '>' would be taken for a mark of alignment. */
    CLEANUP_FREE char *heading = text_make_printable(xstrdup(by + strspn(by, ">")));
    for (char *at = heading; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    const char *headings[ELEMENTSOF(columns->headings) + 4] = {heading, ">RUNS"};
    memcpy(headings + 2, columns->headings, sizeof(columns->headings));
    headings[ELEMENTSOF(columns->headings) + 2] = columns->trend ?: "";
    return grid_new(headings);
}

/* Writes nothing unless one of the rows has a GPU. */
static void write_gpus(const struct usage_rows *rows, const char *by, size_t rows_max, struct buffer *out) {
    CLEANUP(grid_freep) struct grid *grid = new_grid(by, &gpu_columns);
    size_t shown = 0;
    FOREACH (row, rows->items, rows->count)
        if (row->usage.known >> USED_GPU_NS && shown++ < rows_max)
            add_row(grid, &gpu_columns, row);
    if (shown == 0)
        return;
    buffer_putc(out, '\n');
    grid_write(grid, out);
}

static void write_period(const struct run_filter *filter, struct buffer *out) {
    if (filter->since_ms == 0 && filter->until_ms == 0)
        return;
    buffer_puts(out, "Runs");
    if (filter->since_ms > 0)
        buffer_printf(out, " since %s", local_time_show(filter->since_ms, LOCAL_TIME_MINUTES).text);
    if (filter->until_ms > 0)
        buffer_printf(out, " until %s", local_time_show(filter->until_ms, LOCAL_TIME_MINUTES).text);
    buffer_puts(out, "\n\n");
}

static void write_wasteful_jobs(const struct usage_rows *jobs, struct buffer *out) {
    CLEANUP(grid_freep) struct grid *grid = new_grid(USAGE_BY_JOB, &host_columns);
    FOREACH (job, jobs->items, jobs->count)
        add_row(grid, &host_columns, job);
    buffer_puts(out, "\nThe jobs that leave most unused\n");
    grid_write(grid, out);
    write_gpus(jobs, USAGE_BY_JOB, SIZE_MAX, out);
}

void usage_write_table(const struct usage_table *table, const struct usage_query *query, size_t rows_max,
                       struct buffer *out) {
    assert(table && query && out);
    write_period(&query->filter, out);
    struct columns columns = host_columns;
    columns.trend = shows_trends(table) ? "CPU TREND" : NULL;
    CLEANUP(grid_freep) struct grid *grid = new_grid(query->by, &columns);
    struct run_usage total = {0};
    bool partly_requested = false;
    FOREACH (row, table->rows.items, table->rows.count) {
        if ((size_t)(row - table->rows.items) < rows_max)
            add_row(grid, &columns, row);
        run_usage_add(&total, &row->usage);
        partly_requested |= row->requested_runs < row->runs;
    }
    if (table->nested_runs > 0)
        total.approximate = total.known;
    /* A run can be in several rows, so the total has no count of runs. */
    if (table->rows.count > 1) {
        grid_add(grid, "(total)");
        grid_add(grid, "%s", "");
        add_amounts(grid, &host_columns, &total);
        grid_add(grid, "%s", "");
    }
    grid_write(grid, out);
    if (columns.trend)
        buffer_printf(out, "Each bar is the runs that started in %s, up to %s.\n",
                      units_duration((double)table->trend_period_ms * NS_PER_MS).text,
                      local_time_show(table->trend_end_ms, LOCAL_TIME_MINUTES).text);
    write_gpus(&table->rows, query->by, rows_max, out);

    bool ranked_above = text_equal(query->by, USAGE_BY_JOB) && query->order == USAGE_ORDER_WASTE;
    if (table->wasteful_jobs.count > 0 && !ranked_above && !query->filter.job)
        write_wasteful_jobs(&table->wasteful_jobs, out);
    bool requested = total.known & (1U << REQUESTED_CPU_NS | 1U << REQUESTED_MEMORY_BYTE_SECONDS);
    if (!requested && isnan(run_usage_waste(&total)))
        buffer_puts(out,
                    "\nNo run has a request, so waste is unknown. A scheduler, a cgroup limit or --request "
                    "gives one.\n");
    else if (requested && partly_requested)
        buffer_puts(out,
                    "\nSome runs have no request. They count as used, but not as requested or unused.\n");
}

void usage_write_csv(const struct usage_table *table, struct buffer *out) {
    assert(table && out);
    buffer_puts(out, "name,runs,runs_with_request,");
    FOREACH (name, run_usage_field_names, RUN_USAGE_FIELDS)
        csv_put_text(*name, ',', out);
    buffer_puts(out, "approximate\n");
    FOREACH (row, table->rows.items, table->rows.count) {
        csv_put_text(row->name, ',', out);
        buffer_printf(out, "%" PRId64 ",%" PRId64 ",", row->runs, row->requested_runs);
        CLEANUP(buffer_done) struct buffer approximate = {0};
        for (enum run_usage_field field = 0; field < RUN_USAGE_FIELDS; field++) {
            if (row->usage.known & 1U << field)
                value_format(row->usage.of[field], out);
            buffer_putc(out, ',');
            if (row->usage.approximate & 1U << field)
                buffer_printf(&approximate, "%s%s", approximate.length > 0 ? " " : "",
                              run_usage_field_names[field]);
        }
        csv_put_text(approximate.data, '\n', out);
    }
}
