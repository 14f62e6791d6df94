#include "core/format/html/view.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/json/findings.h"
#include "core/format/json/parts.h"
#include "core/format/text/sections_programs.h"
#include "core/model/standing.h"
#include "core/resource/spec.h"

/* A figure of a row, and the series that it rests on. */
struct shown {
    const char *name;
    double figure;
    const char *series;
};

static void put_figures(const struct worker_row *row, struct buffer *out) {
    const struct measures *measures = &row->report->measures;
    const struct shown figures[] = {
        {"elapsed_ms", row->elapsed_ms},
        {"age_ms", row->age_ms},
        {"cpu_ns", row->cpu_ns, "cpu_ns"},
        {"cores", row->cores, "cpu_ns"},
        {"gc_pause_ns", figure_of(&measures->counters, "gc_pause_ns"), "gc_pause_ns"},
        {"gc_share", row->gc_share, "gc_pause_ns"},
        {"rss_bytes", row->rss_bytes, "rss_bytes"},
        {"memory_bytes", row->memory_bytes, row->memory_series},
        {"memory_peak_bytes", row->memory_peak_bytes, row->memory_peak_series},
        {"request_bytes", figure_of(&row->report->request, RESOURCE_MEMORY)},
        {"heap_used_bytes", row->heap_used_bytes, "heap_used_bytes"},
        {"read_bytes", row->read_bytes, "io_read_bytes"},
        {"write_bytes", row->write_bytes, "io_write_bytes"},
        {"read_bytes_per_second", row->read_bytes_per_second},
        {"write_bytes_per_second", row->write_bytes_per_second},
    };
    FOREACH (shown, figures, ELEMENTSOF(figures))
        json_put_figure_member(shown->name, shown->figure, out);
    buffer_puts(out, ",\"approximate\":[");
    FOREACH (shown, figures, ELEMENTSOF(figures)) {
        if (shown->series && *figure_mark(measures, shown->series)) {
            json_put_comma(out);
            json_put_text(shown->name, out);
        }
    }
    buffer_putc(out, ']');
}

static void put_row(const struct worker_row *row, size_t attempts, struct buffer *out) {
    const struct report *report = row->report;
    buffer_putc(out, '{');
    json_put_text_member("worker", report->worker, out);
    json_put_integer_member("attempts", (int64_t)attempts, out);
    json_put_text_member("host", report->host, out);
    json_put_text_member("standing", standing_name(standing_of(report)), out);
    json_put_text_member("outcome", figure_outcome(report).text, out);
    json_put_flag_member("over_request", report->exceeded.count > 0, out);
    json_put_integer_member("started_ms", report->started_ms, out);
    put_figures(row, out);
    buffer_putc(out, '}');
}

static void put_attempt(const struct report *report, size_t attempts, struct buffer *out) {
    struct worker_row row = worker_row_compute(report, NULL, clock_wall_ms());
    put_row(&row, attempts, out);
}

static void put_sections(const struct section_list *sections, struct buffer *out) {
    buffer_puts(out, ",\"blocks\":[");
    FOREACH (line, sections->items, sections->count) {
        const char *const parts[] = {line->title, line->name, line->text};
        json_put_comma(out);
        buffer_putc(out, '[');
        FOREACH (part, parts, ELEMENTSOF(parts)) {
            CLEANUP_FREE char *printable = text_make_printable(xstrdup(*part));
            json_put_comma(out);
            json_put_text(printable, out);
        }
        buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
}

/* The totals take the shape of one worker that ran from the first start to the last report. */
static void put_totals(const struct report_list *run, struct buffer *out) {
    struct report whole = {.worker = "", .started_ms = INT64_MAX, .elapsed_ms = -1};
    FOREACH (report, run->items, run->count) {
        whole.started_ms = MIN(whole.started_ms, (*report)->started_ms);
        whole.time_ms = MAX(whole.time_ms, (*report)->time_ms);
    }
    totals_compute(run, &whole.measures);
    struct worker_row row = worker_row_compute(&whole, NULL, clock_wall_ms());
    row.gc_share = NAN;
    json_put_name("totals", out);
    put_row(&row, run->count, out);

    CLEANUP(section_list_done) struct section_list sections = {0};
    sections_of_totals(&whole.measures, run, SECTIONS_FULL, &sections);
    sections_of_programs(&whole.measures.programs, &sections);
    if (run->count == 1)
        sections_of_steps(run->items[0], &sections);
    put_sections(&sections, out);
    measures_done(&whole.measures);
}

static int compare_worker(const void *name, const void *attempts) {
    return strverscmp(name, ((const struct report_list *)attempts)->items[0]->worker);
}

/* Returns a flag for each worker, set for `count` of them: those with the gravest findings, then by name. */
static bool *choose_workers(const struct group_list *workers, const struct finding_list *findings,
                            size_t count) {
    bool *chosen = xcalloc(workers->count, sizeof(*chosen));
    for (size_t i = 0; count > 0 && i < findings->count + workers->count; i++) {
        const struct report_list *worker =
            i < findings->count ? bsearch(findings->items[i].report->worker, workers->items, workers->count,
                                          sizeof(*workers->items), compare_worker)
                                : &workers->items[i - findings->count];
        count -= !chosen[worker - workers->items];
        chosen[worker - workers->items] = true;
    }
    return chosen;
}

static void put_overview(const struct report_list *run, const struct group_list *workers,
                         const struct finding_list *findings, struct chart_source *source,
                         struct buffer *out) {
    CLEANUP_FREE bool *chosen = choose_workers(workers, findings, CHART_LINES_MAX);
    const struct report_list *charted[CHART_LINES_MAX];
    size_t count = 0;
    buffer_puts(out, ",\"overview\":{\"workers\":[");
    FOREACH (attempts, workers->items, workers->count) {
        json_put_comma(out);
        put_attempt(group_latest(attempts), attempts->count, out);
        if (chosen[attempts - workers->items])
            charted[count++] = attempts;
    }
    buffer_putc(out, ']');
    put_totals(run, out);
    html_put_run_charts(charted, count, source, out);
    buffer_putc(out, '}');
}

/* Without a source it has no charts. */
static void put_detail(const struct report_list *attempts, struct chart_source *source, struct buffer *out) {
    const struct report *latest = group_latest(attempts);
    json_put_comma(out);
    buffer_puts(out, "{\"row\":");
    put_attempt(latest, attempts->count, out);
    buffer_puts(out, ",\"attempts\":[");
    for (size_t i = 0; attempts->count > 1 && i < attempts->count; i++) {
        json_put_comma(out);
        put_attempt(attempts->items[i], 1, out);
    }
    buffer_puts(out, "],\"labels\":{");
    FOREACH (label, latest->labels.items, latest->labels.count)
        json_put_text_member(label->key, label->value, out);
    buffer_putc(out, '}');

    CLEANUP(section_list_done) struct section_list sections = {0};
    sections_of_report(latest, SECTIONS_FULL, &sections);
    sections_of_programs(&latest->measures.programs, &sections);
    sections_of_steps(latest, &sections);
    put_sections(&sections, out);
    if (source)
        html_put_worker_charts(attempts, source, out);
    buffer_putc(out, '}');
}

static void put_findings(const struct finding_list *findings, const char *worker, struct buffer *out) {
    struct finding_list shown = {0};
    FOREACH (finding, findings->items, findings->count)
        if (!worker || text_equal(finding->report->worker, worker))
            APPEND(&shown, *finding);
    json_put_name("findings", out);
    json_write_findings(&shown, out);
    free(shown.items);
}

void html_write_view(const struct report_list *run, const struct view_scope *scope,
                     struct chart_source *source, struct buffer *out) {
    assert(run && scope && out);
    CLEANUP(finding_list_done) struct finding_list findings = {0};
    CLEANUP(group_list_done) struct group_list workers = {0};
    findings_compute(run, &findings);
    group_reports(run, GROUP_BY_WORKER, &workers);

    buffer_putc(out, '{');
    json_put_text_member("job", run->items[0]->job, out);
    json_put_text_member("run_id", run->items[0]->run_id, out);
    json_put_integer_member("made_ms", clock_wall_ms(), out);
    put_findings(&findings, scope->worker, out);
    if (scope->overview)
        put_overview(run, &workers, &findings, source, out);
    CLEANUP_FREE bool *charted = choose_workers(&workers, &findings, scope->charted_max);
    buffer_puts(out, ",\"details\":[");
    for (size_t i = 0; scope->details && i < workers.count; i++)
        if (!scope->worker || text_equal(workers.items[i].items[0]->worker, scope->worker))
            put_detail(&workers.items[i], charted[i] ? source : NULL, out);
    buffer_puts(out, "]}");
}
