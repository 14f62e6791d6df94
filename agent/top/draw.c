#include "agent/top/draw.h"

#include <assert.h>

#include "agent/top/draw_parts.h"
#include "agent/top/draw_worker.h"
#include "core/base/clock.h"
#include "core/base/text.h"

#define ROOMY_COLUMNS 110
#define BYTES_WIDTH 8 /* "46.9 MiB": room for the widest, so that columns hold still */
#define BARS_WIDTH 7
#define BARS_WIDTH_MAX 24
#define NAME_WIDTH_MIN 20
#define FINDINGS_SHOWN 3

static const char *const help[][2] = {
    {"Up Down", "Move; also k and j, PgUp and PgDn, Home and End"},
    {"Enter", "Open the job, or the worker and its programs; also Right"},
    {"Esc", "Clear the filter, or go back; also Left"},
    {"s S", "Sort by the next or the previous column; also > and <"},
    {"r", "Reverse the order"},
    {"/", "Filter by name, state, wait or host"},
    {"m", "List more runs, if the source has older ones"},
    {"p", "Pause or resume"},
    {"?", "This help"},
    {"q", "Quit"},
    {"", ""},
    {"CORES",
     "CPU in use. This, GC and the rates are since the report before; for a worker that has ended, over "
     "its whole life."},
    {"HISTORY", "Cores at each of the last reports, scaled to the row's highest"},
    {"WAITS FOR", "The longest wait since the report before, and its share of that time"},
    {"GPU",
     "The share of the time that its GPUs were held in which they were busy; GPU MEM is on all of them"},
    {"GC", "Time in garbage collection pauses"},
    {"AGE", "Time since the last report"},
    {"-", "Not measured; a worker's detail says why"},
    {"~", "Approximate"},
};

static void fill_line(int y, attr_t style) {
    screen_blank(y, 0, screen_columns(), style);
}

static int gap(void) {
    return screen_columns() >= ROOMY_COLUMNS ? 2 : 1;
}

static int total_width(const int *widths, size_t count) {
    int total = -gap();
    for (size_t i = 0; i < count; i++)
        total += widths[i] > 0 ? widths[i] + gap() : 0;
    return total;
}

/* Long names give way first, then whole columns. Spare room goes back to the names, then to the bars. */
static void lay_out(struct view *view) {
    const struct table *table = &view->table;
    size_t count = table->column_count, sort_column = view_arrangement(view)->sort_column;
    int *widths = view->widths, wanted[TABLE_COLUMNS_MAX];
    for (size_t i = 0; i < count; i++) {
        const struct column *column = &table->columns[i];
        wanted[i] = screen_width(column->heading) + (i == sort_column);
        if (column->show == units_bytes)
            wanted[i] = MAX(wanted[i], BYTES_WIDTH);
        FOREACH (row, table->items, table->count)
            if (row->cells[i].text && (int)strlen(row->cells[i].text) > wanted[i])
                wanted[i] = MAX(wanted[i], screen_width(row->cells[i].text));
        widths[i] = column->kind == COLUMN_TEXT ? MIN(wanted[i], NAME_WIDTH_MIN) : wanted[i];
        if (column->kind == COLUMN_BARS) {
            widths[i] = BARS_WIDTH;
            wanted[i] = BARS_WIDTH_MAX;
        }
        if (column->only_if_measured && i != sort_column && !table_has_figures(table, i))
            widths[i] = 0;
    }
    for (int priority = TABLE_COLUMNS_MAX; priority > 0 && total_width(widths, count) > screen_columns();
         priority--)
        for (size_t i = 0; i < count; i++)
            if (table->columns[i].priority == priority && i != sort_column)
                widths[i] = 0;
    for (size_t i = 0; i < count; i++)
        if (widths[i] > 0)
            widths[i] = MAX(MIN(wanted[i], widths[i] + screen_columns() - total_width(widths, count)), 1);
}

static void put_cell(const struct view *view, int y, size_t column, attr_t style, const char *text) {
    int width = view->widths[column], x = total_width(view->widths, column) + gap();
    if (view->table.columns[column].kind == COLUMN_FIGURE)
        x += MAX(width - screen_width(text), 0);
    screen_put(y, x, width, style, text);
}

static void draw_headings(struct view *view, int y) {
    const struct arrangement *list = view_arrangement(view);
    for (size_t i = 0; i < view->table.column_count; i++) {
        const struct column *column = &view->table.columns[i];
        bool sorted = i == list->sort_column, rising = (column->kind == COLUMN_TEXT) != list->reversed;
        CLEANUP_FREE char *text = xasprintf("%s%s", column->heading, !sorted ? "" : rising ? "^" : "v");
        put_cell(view, y, i, A_BOLD | (sorted ? screen_style(TONE_ACCENT) : 0), text);
    }
}

static void draw_row(const struct view *view, int y, const struct row *row, bool chosen) {
    if (chosen)
        fill_line(y, A_REVERSE);
    for (size_t i = 0; i < view->table.column_count; i++) {
        attr_t tone = poller_is_stale(view->poller) ? A_DIM : screen_style(row->cells[i].tone);
        attr_t style = chosen ? A_REVERSE : tone;
        if (view->table.columns[i].kind != COLUMN_BARS) {
            put_cell(view, y, i, style, row->cells[i].text);
            continue;
        }
        /* Bars in reverse video would hang upside down. */
        int x = total_width(view->widths, i) + gap();
        screen_blank(y, x, view->widths[i], A_NORMAL);
        screen_bars(y, x, view->widths[i], tone, row->rates->cores, row->rates->count, BARS_LEAST_CORES);
    }
}

/* Takes lines from the bottom of the body, if it has plenty, and returns where it now ends. */
static int draw_findings(const struct finding_list *findings, int bottom) {
    int shown = (int)MIN(findings->count, FINDINGS_SHOWN);
    if (shown == 0 || bottom - BODY_TOP < 4 * FINDINGS_SHOWN)
        return bottom;
    for (int i = 0; i < shown; i++) {
        const struct finding *finding = &findings->items[i];
        int y = bottom - shown + i,
            x = screen_put(y, 0, screen_columns() / 3, draw_finding_style(finding), finding->report->worker);
        screen_put(y, x + 1, screen_columns(), A_NORMAL, finding->text);
    }
    return bottom - shown - 1;
}

static void draw_list(struct view *view) {
    struct arrangement *list = view_arrangement(view);
    int top = BODY_TOP + 1,
        lines = MAX(draw_findings(&view->poller->data.findings, screen_lines() - 1) - top, 1);
    int count = (int)view->table.count;
    view->page_lines = lines;
    list->first_shown =
        MAX(MIN(list->first_shown, MIN(list->cursor, count - lines)), MAX(list->cursor - lines + 1, 0));
    lay_out(view);
    draw_headings(view, BODY_TOP);
    for (int i = list->first_shown; i < MIN(count, list->first_shown + lines); i++)
        draw_row(view, top + i - list->first_shown, &view->table.items[i], i == list->cursor);
    if (count == 0 && view->poller->read_ns > 0)
        screen_wrap(top + 1, 0, top, screen_lines() - 1, A_NORMAL,
                    view->unfiltered_count > 0
                        ? "Nothing matches the filter. Esc clears it."
                        : "No reports yet. `proctally run -- COMMAND` makes one; add --sink URL for a sink.");
}

static int draw_help(UNUSED struct view *view, int y) {
    FOREACH (entry, help, ELEMENTSOF(help))
        y = draw_entry(y, (*entry)[0], A_NORMAL, (*entry)[1]);
    return y;
}

static int draw_detail(struct view *view, int y) {
    const struct group_list *workers = &view->poller->data.workers;
    FOREACH (attempts, workers->items, workers->count)
        if (text_equal(attempts->items[0]->worker, view->workers.chosen))
            return draw_worker(view->poller, attempts, y);
    return draw_entry(y, "State", A_NORMAL, "no longer in this job's latest run");
}

/* The content is first laid out below the screen, to learn how far it can scroll. */
static void draw_scrolled(struct view *view, int (*content)(struct view *view, int y)) {
    view->page_lines = MAX(screen_lines() - 1 - BODY_TOP, 1);
    int height = content(view, screen_lines()) - screen_lines();
    view->scroll = MAX(MIN(view->scroll, height - view->page_lines), 0);
    content(view, BODY_TOP - view->scroll);
}

static void draw_title(const struct view *view) {
    const struct poller *poller = view->poller;
    CLEANUP_FREE char *run = poller->data.reports.count > 0 ? group_run_address(poller->data.reports.items[0])
                                                            : xstrdup(poller->job ?: "jobs");
    bool detail = view->level == LEVEL_DETAIL;
    CLEANUP_FREE char *title =
        view->helping ? xstrdup("help")
                      : xasprintf("%s%s%s", run, detail ? " / " : "", detail ? view->workers.chosen : "");
    int x = screen_put(0, 0, screen_columns(), A_BOLD | screen_style(TONE_ACCENT), "proctally ");
    if (poller_is_stale(poller))
        x = screen_put(0, x, screen_columns(), A_BOLD | screen_style(TONE_WARNING), "(out of date) ");
    x = screen_put(0, x, screen_columns(), A_BOLD, title) + gap();
    const char *source = source_name(poller->source);
    if (x + screen_width(source) <= screen_columns())
        screen_put(0, screen_columns() - screen_width(source), screen_columns(), A_DIM, source);
}

static void draw_counts(struct view *view) {
    const struct poller *poller = view->poller;
    const struct buffer *filter = &view_arrangement(view)->filter;
    size_t all = view->unfiltered_count, running = 0;
    CLEANUP(buffer_done) struct buffer text = {0};
    FOREACH (run, poller->data.runs.items, poller->data.runs.count)
        running += run->workers[STANDING_RUNNING] > 0;
    FOREACH (attempts, poller->data.workers.items, poller->data.workers.count)
        running += group_latest(attempts)->state == REPORT_RUNNING;
    buffer_printf(&text, "%s %s%s, %s running", units_count((int64_t)all).text,
                  poller->job ? "worker" : "run", all == 1 ? "" : "s", units_count((int64_t)running).text);
    if (poller->data.findings.count > 0)
        buffer_printf(&text, ", %zu finding%s", poller->data.findings.count,
                      poller->data.findings.count == 1 ? "" : "s");
    if (filter->length > 0)
        buffer_printf(&text, "; %zu with \"%s\"", view->table.count, filter->data);
    if (poller->data.more)
        buffer_puts(&text, "; m lists older runs");
    screen_put(1, 0, screen_columns(), A_NORMAL,
               poller->read_ns > 0        ? text.data
               : *poller->read_error.text ? ""
                                          : "Reading...");
}

static void draw_footer(struct view *view) {
    const struct poller *poller = view->poller;
    CLEANUP(buffer_done) struct buffer text = {0};
    int64_t age_ns = clock_monotonic_ns() - poller->read_ns;
    attr_t style = A_BOLD | screen_style(TONE_WARNING);
    if (view->typing) {
        buffer_printf(&text, "Filter: %s_", view_arrangement(view)->filter.data ?: "");
        style = A_BOLD;
    } else if (view->paused) {
        buffer_puts(&text, "Paused; p resumes");
    } else if (*poller->read_error.text || poller_is_stale(poller)) {
        if (poller->read_ns > 0)
            buffer_printf(&text, "Figures are %s old. ", units_duration((double)age_ns).text);
        buffer_printf(&text, "Still trying: %s",
                      *poller->read_error.text ? poller->read_error.text : "no answer yet");
    } else {
        buffer_puts(&text, view->helping                 ? "Esc back  q quit"
                           : view->level == LEVEL_DETAIL ? "? help  q quit  Esc back  Up Down scroll"
                           : view->level == LEVEL_RUNS
                               ? "? help  q quit  Enter open  s sort  r reverse  / filter"
                               : "? help  q quit  Enter open  Esc back  s sort  r reverse  / filter");
        style = A_DIM;
    }
    fill_line(screen_lines() - 1, A_NORMAL);
    screen_put(screen_lines() - 1, 0, screen_columns(), style, text.data);
}

void draw_view(struct view *view) {
    assert(view);
    screen_erase();
    draw_title(view);
    if (view->helping || view->level == LEVEL_DETAIL) {
        draw_scrolled(view, view->helping ? draw_help : draw_detail);
    } else {
        draw_counts(view);
        draw_list(view);
    }
    draw_footer(view);
    screen_show();
}
