#include "core/format/html/view.h"

#include <assert.h>

#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/format/html/panels.h"
#include "core/format/json/findings.h"
#include "core/format/json/parts.h"
#include "core/model/standing.h"
#include "core/model/thinning.h"

#define PAGE_ROWS 50 /* as in web/table.js */

/* Of a line that a sink sends: see struct chart_resolution. */
#define SLICES_OF_ONE_WORKER 500
#define SLICES_OF_SEVERAL 90

struct view {
    const struct report_list *run;
    struct chart_source *source;
    struct chart_resolution resolution;
    struct view_rows workers;
    struct report_list in_order; /* the run again, which is quicker to group */
    struct finding_list findings;
    struct row_choice largest; /* by the peak of their memory */
    struct buffer *out;
};

static void view_done(struct view *view) {
    row_choice_done(&view->largest);
    finding_list_done(&view->findings);
    view_rows_done(&view->workers);
}

static int64_t first_start_ms(const struct report_list *run) {
    int64_t started_ms = INT64_MAX;
    FOREACH (report, run->items, run->count)
        started_ms = MIN(started_ms, (*report)->started_ms);
    return started_ms;
}

/* Works out what every view needs, and opens the object. A run with no id is known by its start. */
static void open_view(struct view *view) {
    const struct report *any = view->run->items[0];
    struct buffer *out = view->out;
    view_rows_compute(view->run, &view->workers);
    view->in_order = (struct report_list){view->workers.workers.sorted, view->run->count};
    findings_compute(&view->in_order, &view->findings);
    view_rows_add_highest(&view->workers, ROW_MEMORY_PEAK_BYTES, CHART_LINES_MAX, &view->largest);
    view_rows_add_highest(&view->workers, ROW_MEMORY_BYTES, CHART_LINES_MAX, &view->largest);
    buffer_putc(out, '{');
    json_put_text_member("job", any->job, out);
    json_put_text_member("run_id", any->run_id, out);
    json_put_integer_member("started_ms", first_start_ms(view->run), out);
    json_put_integer_member("made_ms", clock_wall_ms(), out);
    buffer_puts(out, ",\"pin\":{");
    json_put_text_member("job", any->job, out);
    json_put_text_member("run", any->run_id, out);
    if (!*any->run_id)
        json_put_integer_member("part", first_start_ms(view->run), out);
    buffer_putc(out, '}');
}

static void put_findings(const struct view *view, const char *worker, size_t of_a_kind) {
    struct finding_list shown = {0};
    size_t alike = 0, left_out = 0;
    FOREACH (finding, view->findings.items, view->findings.count) {
        alike = finding > view->findings.items && finding[-1].kind == finding->kind ? alike + 1 : 0;
        if (worker ? text_equal(finding->report->worker, worker) : alike < of_a_kind)
            APPEND(&shown, *finding);
        else
            left_out += !worker;
    }
    json_put_name("findings", view->out);
    json_write_findings(&shown, view->out);
    json_put_integer_member("findings_left_out", (int64_t)left_out, view->out);
    free(shown.items);
}

/* A straggler need not be busy, so it is chosen first. */
static void choose_by_cpu(const struct view *view, struct row_choice *ret) {
    FOREACH (finding, view->findings.items, view->findings.count)
        if (finding->kind == FINDING_STRAGGLER && ret->count < CHART_LINES_MAX / 2)
            APPEND(ret, view_rows_find(&view->workers, finding->report->worker));
    view_rows_add_highest(&view->workers, ROW_CPU_NS, CHART_LINES_MAX, ret);
}

static void put_run_chart(const struct view *view, const struct row_choice *chosen, enum row_figure figure,
                          const char *quality) {
    CLEANUP_FREE char *caption = chosen->count == view->workers.count
                                     ? NULL
                                     : xasprintf("the %zu %s of %s workers", chosen->count, quality,
                                                 units_count((int64_t)view->workers.count).text);
    html_put_run_chart(chosen, figure, caption, view->source, view->resolution, view->out);
}

static void put_run_charts(const struct view *view, const struct row_choice *with_gpus) {
    CLEANUP(row_choice_done) struct row_choice busiest = {0};
    choose_by_cpu(view, &busiest);
    bool straggles = false;
    FOREACH (finding, view->findings.items, view->findings.count)
        straggles |= finding->kind == FINDING_STRAGGLER;
    put_run_chart(view, &view->largest, ROW_MEMORY_PEAK_BYTES, "largest");
    put_run_chart(view, &busiest, ROW_CPU_NS, straggles ? "slowest or busiest" : "busiest");
    if (view->largest.count > 0)
        html_put_worker_charts(view->largest.items[0], PLACE_MEMORY, view->source, view->resolution,
                               view->out);
    if (with_gpus->count > 0)
        html_put_worker_charts(with_gpus->items[0], PLACE_GPU, view->source, view->resolution, view->out);
}

static void put_workers(const struct view *view, const struct view_request *request) {
    struct buffer *out = view->out;
    int64_t states[STANDINGS] = {0};
    FOREACH (worker, view->workers.items, view->workers.count)
        states[standing_of(worker->latest)]++;
    buffer_puts(out, ",\"states\":{");
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        json_put_integer_member(standing_name(standing), states[standing], out);
    buffer_putc(out, '}');

    CLEANUP(row_choice_done) struct row_choice found = {0};
    view_rows_search(&view->workers, request ? request->search : NULL, request ? request->order : NULL,
                     &found);
    size_t first = 0, end = found.count;
    if (request) {
        first = MIN(MAX(request->page, 1) - 1, (MAX(found.count, 1) - 1) / PAGE_ROWS) * PAGE_ROWS;
        end = MIN(first + PAGE_ROWS, found.count);
        buffer_printf(out, ",\"paging\":{\"page\":%zu,\"matched\":%zu}", first / PAGE_ROWS + 1, found.count);
    }
    buffer_puts(out, ",\"workers\":[");
    for (size_t i = first; i < end; i++) {
        json_put_comma(out);
        view_row_write(found.items[i], out);
    }
    buffer_putc(out, ']');
}

/* The totals take the shape of one worker that ran from the first start to the last end, as in `runs`. */
static void put_totals(const struct view *view) {
    struct report whole = {.worker = "", .started_ms = first_start_ms(view->run)};
    FOREACH (report, view->run->items, view->run->count) {
        int64_t ended_ms = saturating_add((*report)->started_ms, thinning_position_ms(*report));
        whole.elapsed_ms = MAX(whole.elapsed_ms, ended_ms - whole.started_ms);
        whole.time_ms = MAX(whole.time_ms, (*report)->time_ms);
    }
    totals_compute(view->run, &whole.measures);
    const struct view_row *largest = view->largest.count > 0 ? view->largest.items[0] : NULL;
    struct view_row row = view_row_of_run(view->run, &whole, largest);
    buffer_puts(view->out, "\"row\":");
    view_row_write(&row, view->out);
    if (largest)
        html_put_peak(largest, view->out);
    html_put_breakdowns(&whole.measures, view->out);

    CLEANUP(section_list_done) struct section_list sections = {0};
    sections_of_totals(&whole.measures, view->run, SECTIONS_FULL, &sections);
    html_put_sections(&sections, view->out);
    measures_done(&whole.measures);
}

/* Without a request, it has every worker. A run of one worker has all the charts of that worker. */
static void put_overview(const struct view *view, const struct view_request *request) {
    struct buffer *out = view->out;
    buffer_puts(out, ",\"overview\":{");
    put_totals(view);
    put_workers(view, request);
    CLEANUP(row_choice_done) struct row_choice with_gpus = {0}, longest = {0};
    view_rows_add_highest(&view->workers, ROW_GPU_PEAK_BYTES, CHART_LINES_MAX, &with_gpus);
    view_rows_add_highest(&view->workers, ROW_GPU_SHARE, CHART_LINES_MAX, &with_gpus);
    view_rows_add_highest(&view->workers, ROW_ELAPSED_MS, CHART_LINES_MAX, &longest);
    html_put_timeline(view->largest.count > 0 ? &view->largest : &longest, out);
    html_put_gpus(&with_gpus, out);
    html_put_advice(&view->in_order, out);
    buffer_puts(out, ",\"charts\":[");
    if (view->workers.count == 1)
        html_put_worker_charts(view->workers.items, PLACE_ANY, view->source, view->resolution, out);
    else
        put_run_charts(view, &with_gpus);
    buffer_puts(out, "]}");
}

static void put_detail(const struct view *view, const struct view_row *worker, bool charted) {
    struct buffer *out = view->out;
    json_put_comma(out);
    buffer_puts(out, "{\"row\":");
    view_row_write(worker, out);
    buffer_puts(out, ",\"attempts\":[");
    FOREACH (attempt, worker->attempts.items, worker->attempts.count > 1 ? worker->attempts.count : 0) {
        struct view_row row = view_row_of_attempt(attempt);
        json_put_comma(out);
        view_row_write(&row, out);
    }
    buffer_puts(out, "],\"labels\":{");
    FOREACH (label, worker->latest->labels.items, worker->latest->labels.count)
        json_put_text_member(label->key, label->value, out);
    buffer_putc(out, '}');

    const struct row_choice alone = {&worker, 1};
    html_put_peak(worker, out);
    html_put_breakdowns(worker->measures, out);
    html_put_timeline(&alone, out);
    html_put_gpus(&alone, out);
    CLEANUP(section_list_done) struct section_list sections = {0};
    sections_of_report(worker->latest, SECTIONS_FULL, &sections);
    html_put_sections(&sections, out);
    if (charted) {
        html_put_advice(&worker->attempts, out);
        buffer_puts(out, ",\"charts\":[");
        html_put_worker_charts(worker, PLACE_ANY, view->source, view->resolution, out);
        buffer_putc(out, ']');
    }
    buffer_putc(out, '}');
}

void html_write_view(const struct report_list *run, const struct view_request *request,
                     struct chart_source *source, struct buffer *out) {
    assert(run && request && source && out);
    CLEANUP(view_done) struct view view = {run, source, .out = out};
    open_view(&view);
    int slices = request->worker || view.workers.count == 1 ? SLICES_OF_ONE_WORKER : SLICES_OF_SEVERAL;
    view.resolution = (struct chart_resolution){slices, request->from_ms, request->to_ms};
    put_findings(&view, request->worker, request->findings_of_a_kind);
    if (!request->worker)
        put_overview(&view, request);
    buffer_puts(out, ",\"details\":[");
    if (request->worker)
        put_detail(&view, view_rows_find(&view.workers, request->worker), true);
    buffer_puts(out, "]}");
}

/* Returns a flag for each worker, for the caller to free. */
static bool *choose_charted(const struct view *view, size_t count) {
    const struct view_rows *workers = &view->workers;
    CLEANUP(row_choice_done) struct row_choice wishes = {0};
    FOREACH (finding, view->findings.items, view->findings.count)
        APPEND(&wishes, view_rows_find(workers, finding->report->worker));
    FOREACH (worker, view->largest.items, view->largest.count)
        APPEND(&wishes, *worker);
    view_rows_search(workers, NULL, NULL, &wishes);
    bool *chosen = xcalloc(workers->count, sizeof(*chosen));
    for (size_t i = 0; count > 0 && i < wishes.count; i++) {
        count -= !chosen[wishes.items[i] - workers->items];
        chosen[wishes.items[i] - workers->items] = true;
    }
    return chosen;
}

void html_write_saved_view(const struct report_list *run, size_t charted_max, struct chart_source *source,
                           struct buffer *out) {
    assert(run && source && out);
    CLEANUP(view_done) struct view view = {run, source, .out = out};
    open_view(&view);
    put_findings(&view, NULL, SIZE_MAX);
    put_overview(&view, NULL);
    CLEANUP_FREE bool *charted = choose_charted(&view, charted_max);
    buffer_puts(out, ",\"details\":[");
    for (size_t i = 0; i < view.workers.count; i++)
        put_detail(&view, &view.workers.items[i], charted[i]);
    buffer_puts(out, "]}");
}
