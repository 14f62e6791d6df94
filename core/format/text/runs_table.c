#include "core/format/text/runs_table.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/analysis/figures.h"
#include "core/base/text.h"
#include "core/format/text/csv.h"
#include "core/format/text/grid.h"
#include "core/format/text/local_time.h"
#include "core/format/text/quantity.h"
#include "core/format/text/sparkline.h"
#include "core/model/run_address.h"
#include "core/query/run_baseline.h"

#define TREND_RUNS_MIN 3
#define TREND_RUNS_MAX 30

struct units_text run_change_show(const struct run_change *change, double value) {
    return quantity_show(run_change_key(change), value_real(value * run_change_scale(change)));
}

struct units_text run_change_growth(const struct run_change *change) {
    assert(change);
    struct units_text shown;
    double median = change->spread.median;
    if (median > 0)
        snprintf(shown.text, sizeof(shown.text), "%+.0f%%", (change->value / median - 1) * 100);
    else
        snprintf(shown.text, sizeof(shown.text), "+%.24s", run_change_show(change, change->value).text);
    return shown;
}

char *run_changes_describe(const struct run_changes *changes) {
    assert(changes);
    struct buffer text = {0};
    const char *cause = NULL;
    FOREACH (change, changes->items, changes->count)
        cause = cause ?: change->cause;
    FOREACH (change, changes->items, changes->count) {
        CLEANUP_FREE char *subject = run_change_subject(change), *named = xasprintf("%s ", subject);
        if (!change->step || !cause || !strstr(cause, named))
            buffer_printf(&text, "%s%s%s", text.length > 0 ? ", " : "", named,
                          run_change_growth(change).text);
    }
    if (cause)
        buffer_printf(&text, ": %s", cause);
    return buffer_take(&text);
}

const char *run_figure_mark(const struct run_record *run, enum run_figure figure) {
    assert(run);
    if (figure == RUN_ELAPSED_MS)
        return "";
    return figure_mark(&run->totals,
                       figure == RUN_CPU_NS ? "cpu_ns" : figure_memory_peak(&run->totals).series);
}

static void add_figure(struct grid *grid, const char *mark, enum run_figure figure, double value) {
    if (isnan(value))
        grid_add(grid, GRID_ABSENT);
    else
        grid_add(grid, "%s%s", mark, run_change_show(&(struct run_change){figure}, value).text);
}

static void add_run(struct grid *grid, const struct run_record *run, const char *name) {
    const struct run_figures *figures = &run->outline.figures;
    int64_t workers = run_record_worker_count(run);
    grid_add(grid, "%s", name);
    grid_add(grid, "%s", local_time_show(run->outline.place.started_ms, LOCAL_TIME_MINUTES).text);
    if (figures->state != STANDING_EXITED && run->workers[figures->state] < workers)
        grid_add(grid, "%" PRId64 " %s", run->workers[figures->state], standing_name(figures->state));
    else
        grid_add(grid, "%s%s", standing_name(figures->state), run_record_was_retried(run) ? ", retried" : "");
    grid_add(grid, "%" PRId64, workers);
    for (enum run_figure figure = 0; figure < RUN_FIGURES; figure++)
        add_figure(grid, run_figure_mark(run, figure), figure, run_figure_get(figures, figure));
    CLEANUP_FREE char *changes = run_changes_describe(&run->changes);
    grid_add(grid, "%s%s", *changes ? "! " : "", changes);
}

/* The listed runs of each job. Starts as {0}. */
struct job_map {
    struct job_runs {
        char *key;
        size_t listed, ended;
        const struct run_record *newest_ended[TREND_RUNS_MAX];
    } * items;
    size_t count, capacity;
};

static void add_trend(struct grid *grid, const struct job_runs *job, enum run_figure figure) {
    double values[TREND_RUNS_MAX];
    for (size_t i = 0; i < job->ended; i++)
        values[i] = run_figure_get(&job->newest_ended[job->ended - 1 - i]->outline.figures, figure);
    CLEANUP_FREE char *bars = sparkline_draw(values, job->ended);
    double median = figure_median(values, job->ended);
    grid_add(grid, "%s %s", bars,
             isnan(median) ? GRID_ABSENT : run_change_show(&(struct run_change){figure}, median).text);
}

static void write_trends(const struct job_map *jobs, struct buffer *out) {
    CLEANUP(grid_freep)
    struct grid *grid = grid_new((const char *const[]){"JOB", "ELAPSED", "CPU", "PEAK MEM", NULL});
    bool any = false;
    FOREACH (job, jobs->items, jobs->count) {
        if (job->ended < TREND_RUNS_MIN)
            continue;
        any = true;
        grid_add(grid, "%s", job->key);
        for (enum run_figure figure = 0; figure < RUN_FIGURES; figure++)
            add_trend(grid, job, figure);
    }
    if (!any)
        return;
    buffer_puts(out, "\nThe runs that exited well, oldest first, and their median\n");
    grid_write(grid, out);
}

void runs_write_table(const struct run_record_list *runs, bool from_latest, struct buffer *out) {
    assert(runs && out);
    bool marked = false;
    FOREACH (run, runs->items, runs->count)
        marked |= run->changes.count > 0;
    CLEANUP(grid_freep)
    struct grid *grid =
        grid_new((const char *const[]){"RUN", "STARTED", "STATE", ">WORKERS", ">ELAPSED", ">CPU", ">PEAK MEM",
                                       marked ? "UNLIKE EARLIER RUNS" : "", NULL});
    struct job_map jobs = {0};
    FOREACH (run, runs->items, runs->count) {
        const struct run_place *place = &run->outline.place;
        struct job_runs *job = MAP_ENSURE(&jobs, place->job);
        CLEANUP_FREE char *address = run_address(place->job, NULL);
        CLEANUP_FREE char *name =
            from_latest && !*place->run_id ? xasprintf("%s~%zu", address, job->listed) : run_record_ref(run);
        add_run(grid, run, name);
        job->listed++;
        if (run->outline.figures.state == STANDING_EXITED && job->ended < TREND_RUNS_MAX)
            job->newest_ended[job->ended++] = run;
    }
    grid_write(grid, out);
    write_trends(&jobs, out);
    FOREACH (job, jobs.items, jobs.count)
        intern_release(job->key);
    free(jobs.items);
}

static const char *const csv_columns[] = {
    "job",
    "run_id",
    "ref",
    "state",
    "started",
    "started_ms",
    "elapsed_ms",
    "tasks",
    "workers",
    "attempts",
    "memory_peak_bytes",
    "io_read_bytes",
    "io_write_bytes",
    "approximate",
    "changes",
};

static bool is_column(const char *name) {
    FOREACH (column, csv_columns, ELEMENTSOF(csv_columns))
        if (text_equal(name, *column))
            return true;
    FOREACH (field, run_usage_field_names, RUN_USAGE_FIELDS)
        if (text_equal(name, *field))
            return true;
    return false;
}

static void put_csv_header(const struct text_map *tags, struct buffer *out) {
    FOREACH (column, csv_columns, ELEMENTSOF(csv_columns))
        csv_put_text(*column, ',', out);
    FOREACH (field, run_usage_field_names, RUN_USAGE_FIELDS)
        csv_put_text(*field, ',', out);
    FOREACH (tag, tags->items, tags->count) {
        CLEANUP_FREE char *column = xasprintf("%s%s", is_column(tag->key) ? "label_" : "", tag->key);
        csv_put_text(column, ',', out);
    }
    out->data[out->length - 1] = '\n';
}

static void put_value(const struct value *value, struct buffer *out) {
    if (value)
        value_format(*value, out);
    buffer_putc(out, ',');
}

static void put_count(int64_t count, struct buffer *out) {
    put_value(count < 0 ? NULL : &(struct value){.integer = count}, out);
}

/* The columns whose figures are only bounds. */
static void put_approximate(const struct run_record *run, struct buffer *out) {
    CLEANUP(buffer_done) struct buffer names = {0};
    if (*run_figure_mark(run, RUN_MEMORY_PEAK_BYTES))
        buffer_puts(&names, " memory_peak_bytes");
    const char *const counters[] = {"io_read_bytes", "io_write_bytes"};
    FOREACH (name, counters, ELEMENTSOF(counters))
        if (*figure_mark(&run->totals, *name))
            buffer_printf(&names, " %s", *name);
    for (enum run_usage_field field = 0; field < RUN_USAGE_FIELDS; field++)
        if (run->usage.approximate & 1U << field)
            buffer_printf(&names, " %s", run_usage_field_names[field]);
    csv_put_text(names.data ? names.data + 1 : NULL, ',', out);
}

static void put_csv_row(const struct run_record *run, const struct text_map *tags, struct buffer *out) {
    const struct run_outline *outline = &run->outline;
    CLEANUP_FREE char *ref = run_record_ref(run), *changes = run_changes_describe(&run->changes);
    struct local_time_text started = local_time_show(outline->place.started_ms, LOCAL_TIME_SECONDS);
    const char *const texts[] = {outline->place.job, outline->place.run_id, ref,
                                 standing_name(outline->figures.state), started.text};
    FOREACH (text, texts, ELEMENTSOF(texts))
        csv_put_text(*text, ',', out);
    const int64_t counts[] = {outline->place.started_ms,
                              outline->figures.of[RUN_ELAPSED_MS],
                              run->tasks ?: -1,
                              run_record_worker_count(run),
                              run->attempts,
                              outline->figures.of[RUN_MEMORY_PEAK_BYTES]};
    FOREACH (count, counts, ELEMENTSOF(counts))
        put_count(*count, out);
    put_value(series_map_get(&run->totals.counters, "io_read_bytes"), out);
    put_value(series_map_get(&run->totals.counters, "io_write_bytes"), out);
    put_approximate(run, out);
    csv_put_text(changes, ',', out);
    for (enum run_usage_field field = 0; field < RUN_USAGE_FIELDS; field++)
        put_value(run->usage.known & 1U << field ? &run->usage.of[field] : NULL, out);
    FOREACH (tag, tags->items, tags->count)
        csv_put_text(text_map_get(&run->labels, tag->key) ?: text_map_get(&run->scheduler, tag->key), ',',
                     out);
    out->data[out->length - 1] = '\n';
}

void runs_write_csv(const struct run_record_list *runs, struct buffer *out) {
    assert(runs && out);
    CLEANUP(text_map_done) struct text_map tags = {0};
    FOREACH (run, runs->items, runs->count) {
        text_map_update(&tags, &run->labels);
        text_map_update(&tags, &run->scheduler);
    }
    put_csv_header(&tags, out);
    FOREACH (run, runs->items, runs->count)
        put_csv_row(run, &tags, out);
}
