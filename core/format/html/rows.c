#include "core/format/html/rows.h"

#include <assert.h>

#include "core/analysis/gpus.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/model/standing.h"

#define EARLIER_OUTCOMES_MAX 3

/* With the series that each rests on. That of the memory figures is the row's own. */
static const struct {
    const char *name, *series;
} figures[ROW_FIGURES] = {
    [ROW_ELAPSED_MS] = {"elapsed_ms"},
    [ROW_AGE_MS] = {"age_ms"},
    [ROW_CPU_NS] = {"cpu_ns", "cpu_ns"},
    [ROW_CORES] = {"cores", "cpu_ns"},
    [ROW_GC_PAUSE_NS] = {"gc_pause_ns", "gc_pause_ns"},
    [ROW_GC_SHARE] = {"gc_share", "gc_pause_ns"},
    [ROW_MEMORY_BYTES] = {"memory_bytes"},
    [ROW_MEMORY_PEAK_BYTES] = {"memory_peak_bytes"},
    [ROW_HEAP_USED_BYTES] = {"heap_used_bytes", "heap_used_bytes"},
    [ROW_READ_BYTES] = {"read_bytes", "io_read_bytes"},
    [ROW_WRITE_BYTES] = {"write_bytes", "io_write_bytes"},
    [ROW_READ_BYTES_PER_SECOND] = {"read_bytes_per_second"},
    [ROW_WRITE_BYTES_PER_SECOND] = {"write_bytes_per_second"},
    [ROW_GPU_SHARE] = {"gpu_share", "gpu_busy_ns"},
    [ROW_GPU_PEAK_BYTES] = {"gpu_peak_bytes", "gpu_memory_peak_bytes"},
};

const char *view_row_memory_gauge(const struct view_row *row) {
    assert(row);
    static const char *const gauges[] = {
        [MEMORY_FOOTPRINT] = "footprint_bytes", [MEMORY_PSS] = "pss_bytes", [MEMORY_RSS] = "rss_bytes"};
    return gauges[row->memory.basis];
}

static const char *series_of(const struct view_row *row, enum row_figure figure) {
    if (figure == ROW_MEMORY_BYTES)
        return view_row_memory_gauge(row);
    return figure == ROW_MEMORY_PEAK_BYTES ? row->memory.series : figures[figure].series;
}

/* `sum` has the counters, the peaks and the time of all the attempts. Gauges are those of the latest. */
static void fill(struct view_row *row, const struct report *sum) {
    struct worker_row means = worker_row_compute(sum, NULL, clock_wall_ms());
    const struct series_map *gauges = &row->latest->measures.gauges, *counters = &sum->measures.counters;
    row->memory = figure_memory_peak(&sum->measures);
    if (isnan(row->memory.bytes))
        row->memory.basis = figure_memory_now(&row->latest->measures).basis;
    const double of[ROW_FIGURES] = {
        [ROW_ELAPSED_MS] = means.elapsed_ms,
        [ROW_AGE_MS] = means.age_ms,
        [ROW_CPU_NS] = means.cpu_ns,
        [ROW_CORES] = means.cores,
        [ROW_GC_PAUSE_NS] = figure_of(counters, "gc_pause_ns"),
        [ROW_GC_SHARE] = means.gc_share,
        [ROW_MEMORY_BYTES] = figure_of(gauges, view_row_memory_gauge(row)),
        [ROW_MEMORY_PEAK_BYTES] = row->memory.bytes,
        [ROW_HEAP_USED_BYTES] = figure_of(gauges, "heap_used_bytes"),
        [ROW_READ_BYTES] = means.read_bytes,
        [ROW_WRITE_BYTES] = means.write_bytes,
        [ROW_READ_BYTES_PER_SECOND] = means.read_bytes_per_second,
        [ROW_WRITE_BYTES_PER_SECOND] = means.write_bytes_per_second,
        [ROW_GPU_SHARE] = gpu_busy_share(counters, NULL),
        [ROW_GPU_PEAK_BYTES] = figure_of(&sum->measures.peaks, "gpu_memory_peak_bytes"),
    };
    memcpy(row->of, of, sizeof(of));
}

struct view_row view_row_of_attempt(struct report **attempt) {
    assert(attempt);
    struct view_row row = {{attempt, 1}, *attempt, &(*attempt)->measures};
    fill(&row, *attempt);
    return row;
}

static struct view_row row_of_sum(const struct report_list *attempts, const struct worker_sum *sum) {
    struct view_row row = {*attempts, sum->latest, &sum->totals, sum->enclosed};
    fill(&row, &(struct report){
                   .time_ms = sum->latest->time_ms, .elapsed_ms = sum->elapsed_ms, .measures = sum->totals});
    return row;
}

struct view_row view_row_of_run(const struct report_list *run, const struct report *whole,
                                const struct view_row *largest) {
    assert(run && whole);
    struct view_row row = {*run, whole, &whole->measures};
    fill(&row, whole);
    row.of[ROW_MEMORY_BYTES] = NAN;
    if (run->count > 1)
        row.of[ROW_GC_SHARE] = NAN;
    if (largest) {
        row.memory = largest->memory;
        row.of[ROW_MEMORY_PEAK_BYTES] = largest->memory.bytes;
    }
    return row;
}

/* Summing costs more than all the rest, so a worker of one attempt is spared it, unless runs are nested. */
void view_rows_compute(const struct report_list *run, struct view_rows *ret) {
    assert(run && ret);
    bool nested = false;
    FOREACH (report, run->items, run->count)
        nested |= (*report)->within != NULL;
    group_reports(run, GROUP_BY_WORKER, &ret->workers);
    CLEANUP(report_view_done) struct report_list summed = {0};
    FOREACH (attempts, ret->workers.items, ret->workers.count)
        FOREACH (report, attempts->items, nested || attempts->count > 1 ? attempts->count : 0)
            APPEND(&summed, *report);
    worker_sums_compute(&summed, &ret->sums);
    const struct worker_sum *sum = ret->sums.items;
    FOREACH (attempts, ret->workers.items, ret->workers.count) {
        struct view_row row = nested || attempts->count > 1 ? row_of_sum(attempts, sum++)
                                                            : view_row_of_attempt(attempts->items);
        APPEND(ret, row);
    }
}

void view_rows_done(struct view_rows *rows) {
    worker_sum_list_done(&rows->sums);
    group_list_done(&rows->workers);
    free(rows->items);
}

static int compare_name(const void *name, const void *row) {
    return strverscmp(name, ((const struct view_row *)row)->latest->worker);
}

const struct view_row *view_rows_find(const struct view_rows *rows, const char *worker) {
    assert(rows && worker);
    return bsearch(worker, rows->items, rows->count, sizeof(*rows->items), compare_name);
}

void row_choice_done(struct row_choice *choice) {
    free(choice->items);
}

static bool is_chosen(const struct row_choice *choice, const struct view_row *row) {
    FOREACH (chosen, choice->items, choice->count)
        if (*chosen == row)
            return true;
    return false;
}

static bool is_higher(const struct view_row *a, const struct view_row *b, enum row_figure figure) {
    return a->enclosed == b->enclosed ? a->of[figure] > b->of[figure] : b->enclosed;
}

void view_rows_add_highest(const struct view_rows *rows, enum row_figure figure, size_t count,
                           struct row_choice *choice) {
    assert(rows && choice);
    while (choice->count < count) {
        const struct view_row *highest = NULL;
        FOREACH (row, rows->items, rows->count)
            if (!isnan(row->of[figure]) && (!highest || is_higher(row, highest, figure)) &&
                !is_chosen(choice, row))
                highest = row;
        if (!highest)
            return;
        APPEND(choice, highest);
    }
}

struct outcome_text view_outcome(const struct report *report) {
    assert(report);
    return report->state == REPORT_LOST ? (struct outcome_text){"not heard from"} : figure_outcome(report);
}

static bool matches(const struct report *report, const char *search) {
    return strcasestr(report->worker, search) || strcasestr(report->host ?: "", search) ||
           strcasestr(standing_name(standing_of(report)), search) ||
           strcasestr(view_outcome(report).text, search);
}

struct order {
    const char *column;
    enum row_figure figure; /* ROW_FIGURES for a column of text */
    int sign;
};

static int compare_texts(const struct report *a, const struct report *b, const char *column) {
    if (text_equal(column, "host"))
        return strverscmp(a->host ?: "", b->host ?: "");
    if (text_equal(column, "state"))
        return strcmp(standing_name(standing_of(a)), standing_name(standing_of(b)))
                   ?: strverscmp(view_outcome(a).text, view_outcome(b).text);
    return text_equal(column, "worker") ? strverscmp(a->worker, b->worker) : 0;
}

/* Absent figures come last in either direction, and equal ones stay by name. */
static int compare_rows(const void *left, const void *right, void *context) {
    const struct view_row *a = *(const struct view_row *const *)left;
    const struct view_row *b = *(const struct view_row *const *)right;
    const struct order *order = context;
    int by_name = (a > b) - (a < b);
    if (order->figure == ROW_FIGURES)
        return order->sign * compare_texts(a->latest, b->latest, order->column) ?: by_name;
    double x = a->of[order->figure], y = b->of[order->figure];
    if (isnan(x) != isnan(y))
        return isnan(x) ? 1 : -1;
    return order->sign * ((x > y) - (x < y)) ?: by_name;
}

void view_rows_search(const struct view_rows *rows, const char *search, const char *order,
                      struct row_choice *ret) {
    assert(rows && ret);
    FOREACH (row, rows->items, rows->count)
        if (text_is_empty(search) || matches(row->latest, search))
            APPEND(ret, row);
    if (text_is_empty(order) || ret->count == 0)
        return;
    struct order by = {order + (*order == '-'), 0, *order == '-' ? -1 : 1};
    while (by.figure < ROW_FIGURES && !text_equal(figures[by.figure].name, by.column))
        by.figure++;
    qsort_r(ret->items, ret->count, sizeof(const struct view_row *), compare_rows, &by);
}

const struct report *view_row_peak_attempt(const struct view_row *row) {
    assert(row);
    FOREACH (report, row->attempts.items, row->attempts.count)
        if (figure_memory_peak(&(*report)->measures).bytes == row->memory.bytes)
            return *report;
    return row->latest;
}

static void put_earlier_outcomes(const struct view_row *row, struct buffer *out) {
    size_t count = MIN(row->attempts.count, EARLIER_OUTCOMES_MAX + 1);
    buffer_puts(out, ",\"earlier\":[");
    FOREACH (report, row->attempts.items + row->attempts.count - count, count) {
        if (*report == row->latest)
            continue;
        json_put_comma(out);
        json_put_text(view_outcome(*report).text, out);
    }
    buffer_putc(out, ']');
}

static void put_figures(const struct view_row *row, struct buffer *out) {
    for (enum row_figure figure = 0; figure < ROW_FIGURES; figure++)
        json_put_figure_member(figures[figure].name, row->of[figure], out);
    buffer_puts(out, ",\"approximate\":[");
    for (enum row_figure figure = 0; figure < ROW_FIGURES; figure++) {
        if (series_of(row, figure) && *figure_mark(row->measures, series_of(row, figure))) {
            json_put_comma(out);
            json_put_text(figures[figure].name, out);
        }
    }
    buffer_putc(out, ']');
}

void view_row_write(const struct view_row *row, struct buffer *out) {
    assert(row && out);
    const struct report *report = row->latest;
    int64_t started_ms = report->started_ms;
    FOREACH (attempt, row->attempts.items, row->attempts.count)
        started_ms = MIN(started_ms, (*attempt)->started_ms);
    buffer_putc(out, '{');
    json_put_text_member("worker", report->worker, out);
    json_put_integer_member("attempts", (int64_t)row->attempts.count, out);
    json_put_text_member("host", report->host, out);
    json_put_text_member("standing", standing_name(standing_of(report)), out);
    json_put_text_member("outcome", view_outcome(report).text, out);
    if (row->attempts.count > 1)
        put_earlier_outcomes(row, out);
    json_put_flag_member("over_request", report->exceeded.count > 0, out);
    json_put_integer_member("started_ms", started_ms, out);
    json_put_text_member("measure", memory_basis_name(row->memory.basis), out);
    put_figures(row, out);
    buffer_putc(out, '}');
}
