#include "core/format/breakdown.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/totals.h"
#include "core/analysis/worker_sums.h"
#include "core/format/text/cells.h"
#include "core/format/text/program_table.h"
#include "core/format/text/scheme_table.h"
#include "core/format/text/step_table.h"
#include "core/format/text/worker_table.h"
#include "core/model/wall_state.h"

/* The columns of each kind of row, in the order in which its function below fills them. Scripts rely on
 * these, so a new one goes last. */
static const char *const worker_columns[] = {"worker",           "host",
                                             "command",          "state",
                                             "exit.code",        "exit.signal",
                                             "attempts",         "enclosed",
                                             "elapsed_ms",       "cpu_ns",
                                             "gc_pause_ns",      "io_read_bytes",
                                             "io_write_bytes",   "footprint_peak_bytes",
                                             "rss_peak_bytes",   "wall_ns.running",
                                             "wall_ns.cpu_wait", "wall_ns.gc",
                                             "wall_ns.stopped",  "wall_ns.throttled",
                                             "wall_ns.disk",     "wall_ns.network",
                                             "wall_ns.pipe",     "wall_ns.lock",
                                             "wall_ns.sleep",    "wall_ns.other",
                                             "approximate",      NULL};
static const char *const program_columns[] = {
    "program",        "processes", "cpu_ns",    "rss_peak_bytes", "io_read_bytes",
    "io_write_bytes", "running",   "rss_bytes", "approximate",    NULL};
static const char *const step_columns[] = {
    "command",       "start_ms",       "elapsed_ms",  "cpu_ns",      "footprint_peak_bytes",
    "io_read_bytes", "io_write_bytes", "exit.code",   "exit.signal", "running",
    "worker",        "attempt",        "approximate", NULL};
static const char *const scheme_columns[] = {"scheme",
                                             "source",
                                             "fs_read_bytes",
                                             "fs_write_bytes",
                                             "fs_read_ops",
                                             "fs_write_ops",
                                             "fs_large_read_ops",
                                             "fs_read_ns",
                                             "fs_write_ns",
                                             "fs_metadata_ops",
                                             "fs_metadata_ns",
                                             "fs_mapped_bytes",
                                             "approximate",
                                             NULL};

static_assert(WALL_STATES == 11 && PROGRAM_FIELDS == 7 && STEP_FIELDS == 6 && SCHEME_FIELDS == 10,
              "each field needs a column");

/* Fills one row, and gathers the names of its approximate figures for the last column. */
struct row {
    struct records *records;
    const struct measures *measures;
    struct buffer approximate;
};

static void note_if(struct row *row, bool approximate, const char *name) {
    if (approximate)
        buffer_printf(&row->approximate, "%s%s", row->approximate.length > 0 ? " " : "", name);
}

static void add_figures(struct row *row, const char *list, const char *const *names, const int64_t *figures,
                        size_t count) {
    for (size_t i = 0; i < count; i++) {
        records_add_count(row->records, figures[i]);
        note_if(row, figures[i] >= 0 && cell_of_row_is_approximate(row->measures, list, names[i]), names[i]);
    }
}

static void add_series(struct row *row, const struct series_map *map, const char *name) {
    struct value sum;
    bool present = series_map_sum(map, name, &sum);
    records_add_count(row->records, present ? value_to_integer(sum) : FIGURE_ABSENT);
    note_if(row, present && *figure_mark(row->measures, name), name);
}

static void add_exit(const struct row *row, struct report_exit exit) {
    records_add_count(row->records, exit.kind == EXIT_CODE ? exit.number : FIGURE_ABSENT);
    records_add_count(row->records, exit.kind == EXIT_SIGNAL ? exit.number : FIGURE_ABSENT);
}

static void end_row(struct row *row) {
    records_add_text(row->records, row->approximate.data);
    buffer_done(&row->approximate);
}

/* A report leaves out a state that took no time. */
static void add_wall_states(struct row *row) {
    bool measured = !isnan(figure_of(&row->measures->counters, WALL_SERIES));
    for (enum wall_state state = 0; state < WALL_STATES; state++) {
        const struct value *ns = series_map_get(&row->measures->counters, wall_state_key(state));
        records_add_count(row->records, ns ? value_to_integer(*ns) : measured ? 0 : FIGURE_ABSENT);
    }
    note_if(row, measured && *figure_mark(row->measures, WALL_SERIES), WALL_SERIES);
}

static void add_workers(const struct report_list *run, struct records *records) {
    CLEANUP(worker_sum_list_done) struct worker_sum_list sums = {0};
    worker_sums_compute(run, &sums);
    FOREACH (sum, sums.items, sums.count) {
        struct row row = {records, &sum->totals};
        records_add_text(records, sum->latest->worker);
        records_add_text(records, sum->latest->host);
        records_add_text(records, sum->latest->command);
        records_add_text(records, report_state_name(sum->latest->state));
        add_exit(&row, sum->latest->exit);
        records_add_count(records, (int64_t)sum->attempts);
        records_add_flag(records, sum->enclosed);
        records_add_count(records, sum->elapsed_ms);
        add_series(&row, &sum->totals.counters, "cpu_ns");
        add_series(&row, &sum->totals.counters, "gc_pause_ns");
        add_series(&row, &sum->totals.counters, "io_read_bytes");
        add_series(&row, &sum->totals.counters, "io_write_bytes");
        add_series(&row, &sum->totals.peaks, "footprint_peak_bytes");
        add_series(&row, &sum->totals.peaks, "rss_peak_bytes");
        add_wall_states(&row);
        end_row(&row);
    }
}

static void add_programs(const struct report_list *run, struct records *records) {
    CLEANUP(measures_done) struct measures totals = {0};
    totals_compute(run, &totals);
    CLEANUP_FREE const struct program **programs = program_map_rank(&totals.programs, PROGRAM_CPU_NS);
    FOREACH (program, programs, totals.programs.count) {
        struct row row = {records, &totals};
        records_add_text(records, (*program)->key);
        add_figures(&row, "programs", program_field_names, (*program)->of, PROGRAM_FIELDS);
        end_row(&row);
    }
}

static void add_steps(const struct report_list *run, struct records *records) {
    FOREACH (report, run->items, run->count) {
        FOREACH (step, (*report)->steps.items, (*report)->steps.count) {
            struct row row = {records, &(*report)->measures};
            records_add_text(records, step->command);
            add_figures(&row, "steps", step_field_names, step->of, STEP_FIELDS);
            add_exit(&row, step->exit);
            records_add_flag(records, step->running);
            records_add_text(records, (*report)->worker);
            records_add_text(records, (*report)->attempt);
            end_row(&row);
        }
    }
}

static void add_schemes(const struct report_list *run, struct records *records) {
    CLEANUP(measures_done) struct measures totals = {0};
    CLEANUP(scheme_list_done) struct scheme_list schemes = {0};
    totals_compute(run, &totals);
    scheme_list_compute(&totals.counters, NULL, &schemes);
    FOREACH (scheme, schemes.items, schemes.count) {
        struct row row = {records, &totals};
        records_add_text(records, *scheme->scheme ? scheme->scheme : NULL);
        records_add_text(records, *scheme->source ? scheme->source : NULL);
        for (enum scheme_field field = 0; field < SCHEME_FIELDS; field++) {
            CLEANUP_FREE char *key = xasprintf("%s%s", scheme_field_names[field], scheme->key);
            records_add_count(records, scheme->of[field]);
            note_if(&row, scheme->of[field] >= 0 && figure_note(&totals.approximate, key),
                    scheme_field_names[field]);
        }
        end_row(&row);
    }
}

static const struct {
    const char *const *columns;
    void (*add_rows)(const struct report_list *run, struct records *records);
    const char *subject; /* under which a report says why it has no such rows */
    const char *usual_reason;
} kinds[] = {
    [BY_WORKER] = {worker_columns, add_workers, "", "the run has no reports"},
    [BY_PROGRAM] = {program_columns, add_programs, "programs",
                    "the agent that wrote its reports recorded none"},
    [BY_STEP] = {step_columns, add_steps, "steps",
                 "the command started no process that was seen, or the agent recorded none"},
    [BY_SCHEME] = {scheme_columns, add_schemes, "fs", "its reports have no I/O by scheme"},
};

static bool has_rows(const struct report *report, enum breakdown_kind by) {
    if (by != BY_SCHEME)
        return by == BY_WORKER ||
               (by == BY_PROGRAM ? report->measures.programs.count : report->steps.count) > 0;
    CLEANUP(scheme_list_done) struct scheme_list schemes = {0};
    scheme_list_compute(&report->measures.counters, NULL, &schemes);
    return schemes.count > 0;
}

bool breakdown_is_empty(const struct report_list *run, enum breakdown_kind by) {
    assert(run);
    FOREACH (report, run->items, run->count)
        if (has_rows(*report, by))
            return false;
    return true;
}

const char *breakdown_explain_empty(const struct report_list *run, enum breakdown_kind by) {
    assert(run);
    FOREACH (report, run->items, run->count) {
        const char *reason = text_map_get(&(*report)->measures.unavailable, kinds[by].subject);
        if (reason)
            return reason;
    }
    return kinds[by].usual_reason;
}

void breakdown_write_table(const struct report_list *run, enum breakdown_kind by, struct buffer *out) {
    assert(run && out);
    CLEANUP(measures_done) struct measures totals = {0};
    switch (by) {
    case BY_WORKER:
        worker_table_write(run, out);
        break;
    case BY_PROGRAM:
        totals_compute(run, &totals);
        program_table_write(&totals, SIZE_MAX, out);
        break;
    case BY_STEP:
        step_table_write(run, out);
        break;
    case BY_SCHEME:
        totals_compute(run, &totals);
        scheme_table_write(&totals, out);
        break;
    }
}

void breakdown_write_records(const struct report_list *run, enum breakdown_kind by,
                             enum records_format format, struct buffer *out) {
    assert(run && out);
    struct records records = {format, kinds[by].columns, out};
    buffer_puts(out, format == RECORDS_JSON ? "{\"rows\":" : "");
    records_begin(&records);
    kinds[by].add_rows(run, &records);
    records_end(&records);
    buffer_puts(out, format == RECORDS_JSON ? "}\n" : "");
}
