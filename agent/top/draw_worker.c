#include "agent/top/draw_worker.h"

#include "agent/top/activity.h"
#include "agent/top/draw_parts.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/text/sections_text.h"

static int draw_trend(int y, const char *label, const float *values, size_t count, float least) {
    if (count > 0 && draw_in_body(y)) {
        screen_put(y, 0, LABEL_WIDTH, A_BOLD, label);
        screen_bars(y, LABEL_WIDTH, (int)count, screen_style(TONE_ACCENT), values, count, least);
    }
    return y + (count > 0);
}

static int draw_time_now(int y, const struct recent_rates *rates, const struct report *report) {
    CLEANUP(time_shares_done) struct time_shares shares = {0};
    CLEANUP(buffer_done) struct buffer text = {0};
    if (report->state == REPORT_RUNNING)
        recent_rates_time(rates, report, &shares);
    time_shares_describe(&shares, &text);
    return text.length > 0 ? draw_entry(y, "Time now", A_NORMAL, text.data) : y;
}

static int draw_activity(int y, struct poller *poller) {
    const struct report *report = group_latest(&poller->data.whole);
    CLEANUP(buffer_done) struct buffer text = {0};
    activity_write(report, recent_rates_of(&poller->focus_rates, report)->earlier, &text);
    bool heading = true;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && rest; y++) {
        if (draw_in_body(y))
            screen_put(y, 0, screen_columns(), heading ? A_BOLD : A_NORMAL, line);
        heading = !*line;
    }
    return y;
}

int draw_worker(struct poller *poller, const struct report_list *attempts, int y) {
    const struct report *report = group_latest(attempts);
    const struct recent_rates *rates = recent_rates_of(&poller->rates_map, report);
    CLEANUP(buffer_done) struct buffer state = {0};
    buffer_printf(&state, "%s %s %s", figure_outcome(report).text,
                  report->state == REPORT_RUNNING ? "for" : "after",
                  units_duration(figure_elapsed_ms(report) * NS_PER_MS).text);
    if (report->host)
        buffer_printf(&state, " on %s", report->host);
    if (attempts->count > 1)
        buffer_printf(&state, ", the latest of %zu attempts", attempts->count);
    y = draw_entry(y, "State", screen_style(table_tone(report)), state.data);
    FOREACH (finding, poller->data.findings.items, poller->data.findings.count)
        if (text_equal(finding->report->worker, report->worker))
            y = draw_entry(y, "Finding", draw_finding_style(finding), finding->text);
    y = draw_time_now(y, rates, report);
    y = draw_trend(y, "CPU trend", rates->cores, rates->count, BARS_LEAST_CORES);
    y = draw_trend(y, "Mem trend", rates->memory_bytes, rates->count, 1) + 1;

    bool whole = poller->data.whole.count > 0;
    if (whole)
        y = draw_activity(y, poller);
    CLEANUP(section_list_done) struct section_list sections = {0};
    sections_of_report(whole ? group_latest(&poller->data.whole) : report, SECTIONS_FULL, &sections);
    FOREACH (line, sections.items, sections.count) {
        CLEANUP_FREE char *text = section_line_join(line);
        y = draw_entry(y, line->title, A_NORMAL, text);
    }
    return whole ? y : draw_entry(y, "", A_DIM, "Reading the other series...");
}
