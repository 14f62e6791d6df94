#include "core/format/json/usage.h"

#include <assert.h>

#include "core/format/json/parts.h"
#include "core/format/json/reply_parts.h"

static void put_trend(const struct usage_trend *trend, struct buffer *out) {
    if (trend->count == 0)
        return;
    json_put_name("cpu_ns_by_period", out);
    buffer_putc(out, '[');
    for (size_t i = trend->count; i-- > 0;)
        buffer_printf(out, "%.0f%s", trend->cpu_ns[i], i > 0 ? "," : "]");
}

static void put_rows(const char *name, const struct usage_rows *rows, struct buffer *out) {
    json_put_name(name, out);
    buffer_putc(out, '[');
    FOREACH (row, rows->items, rows->count) {
        json_put_comma(out);
        buffer_puts(out, "\n{");
        json_put_text_member("name", row->name, out);
        json_put_integer_member("runs", row->runs, out);
        json_put_integer_member("runs_with_request", row->requested_runs, out);
        json_put_usage_members(&row->usage, out);
        put_trend(&row->trend, out);
        buffer_putc(out, '}');
    }
    buffer_puts(out, "\n]");
}

void json_write_usage(const struct usage_table *table, const char *by, const char *next, struct buffer *out) {
    assert(table && by && out);
    json_put_opening(out);
    json_put_text_member("by", by, out);
    if (table->trend_period_ms > 0) {
        json_put_integer_member("period_ms", table->trend_period_ms, out);
        json_put_integer_member("periods_end_ms", table->trend_end_ms, out);
    }
    if (table->nested_runs > 0)
        json_put_integer_member("nested_runs", table->nested_runs, out);
    put_rows("rows", &table->rows, out);
    put_rows("wasteful_jobs", &table->wasteful_jobs, out);
    json_close_reply(next, table->damaged, out);
}

static struct usage_trend get_trend(const struct json_token *row) {
    const struct json_token *periods = json_token_member(row, "cpu_ns_by_period");
    if (periods->type != JSON_ARRAY || periods->count > TREND_PERIODS_MAX)
        return (struct usage_trend){0};
    struct usage_trend trend = {.count = periods->count};
    size_t left = trend.count;
    FOREACH_TOKEN (period, periods)
        trend.cpu_ns[--left] = period->type == JSON_REAL ? value_to_double(period->number) : 0;
    return trend;
}

static int read_rows(const struct json_token *list, struct usage_rows *rows, struct error *error) {
    FOREACH_TOKEN (entry, list) {
        struct usage_row row = {.usage = json_get_usage(entry), .trend = get_trend(entry)};
        int r = json_member_count(entry, "runs", JSON_REQUIRED, &row.runs, error);
        r = r ?: json_member_count(entry, "runs_with_request", JSON_OPTIONAL, &row.requested_runs, error);
        r = r ?: json_member_text(entry, "name", JSON_REQUIRED, &row.name, error);
        if (r < 0)
            return error_wrap(error, r, "a row: ");
        APPEND(rows, row);
    }
    return 0;
}

int json_read_usage(const char *text, size_t length, struct usage_table *table, char **ret_next,
                    struct error *error) {
    assert(table && ret_next);
    CLEANUP(json_tokens_done) struct json_tokens tokens = {0};
    int r = json_open_reply(text, length, "rows", &tokens, ret_next, &table->damaged, error);
    r = r ?: json_member_count(tokens.items, "period_ms", JSON_OPTIONAL, &table->trend_period_ms, error);
    r = r ?: json_member_count(tokens.items, "periods_end_ms", JSON_OPTIONAL, &table->trend_end_ms, error);
    r = r ?: json_member_count(tokens.items, "nested_runs", JSON_OPTIONAL, &table->nested_runs, error);
    r = r ?: read_rows(json_token_member(tokens.items, "rows"), &table->rows, error);
    if (r < 0 || table->wasteful_jobs.count > 0)
        return r;
    return read_rows(json_token_member(tokens.items, "wasteful_jobs"), &table->wasteful_jobs, error);
}
