#include "core/format/html/comparison_view.h"

#include <assert.h>
#include <math.h>

#include "core/analysis/comparison.h"
#include "core/format/json/parts.h"
#include "core/format/text/causes.h"
#include "core/format/text/quantity.h"
#include "core/query/run_baseline.h"

/* Of a figure's steps, programs or waits, the largest are shown. */
#define PARTS_MAX 12

static void add_record(const struct run_record *record, bool is_after, struct comparison *comparison) {
    CLEANUP(series_map_done) struct series_map numbers = {0};
    comparison_numbers(&record->totals, (double)record->outline.figures.of[RUN_ELAPSED_MS],
                       run_record_worker_count(record), record->attempts, &numbers);
    comparison_add_side(comparison, &numbers, &record->totals.approximate, is_after);
}

static void put_keys(const struct run_record *a, const struct run_record *b, struct buffer *out) {
    CLEANUP(comparison_done) struct comparison comparison = {0};
    if (a)
        add_record(a, false, &comparison);
    add_record(b, true, &comparison);
    json_put_name("keys", out);
    buffer_putc(out, '[');
    FOREACH (change, comparison.items, comparison.count) {
        json_put_comma(out);
        buffer_putc(out, '{');
        json_put_text_member("key", change->key, out);
        if (change->in_before)
            json_put_text_member("a", quantity_show(change->key, change->before).text, out);
        if (change->in_after)
            json_put_text_member("b", quantity_show(change->key, change->after).text, out);
        json_put_figure_member("percent", change_growth(change) * 100, out);
        if (change->approximate)
            json_put_flag_member("approximate", true, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

static int compare_falling(const void *left, const void *right) {
    const struct series *const *a = left, *const *b = right;
    double difference = value_to_double((*b)->value) - value_to_double((*a)->value);
    return (difference > 0) - (difference < 0) ?: (*a > *b) - (*a < *b);
}

static void put_split(const struct run_profile *a, const struct run_profile *b, enum profile_figure figure,
                      enum contributor_kind kind, struct buffer *out) {
    const struct series_map *before = &a->parts[figure][kind], *after = &b->parts[figure][kind];
    CLEANUP(series_map_done) struct series_map larger = {0};
    series_map_merge(&larger, before, series_map_raise);
    series_map_merge(&larger, after, series_map_raise);
    CLEANUP_FREE const struct series **ranked = xcalloc(larger.count + 1, sizeof(*ranked));
    size_t count = 0;
    FOREACH (part, larger.items, larger.count)
        if (value_to_double(part->value) > 0)
            ranked[count++] = part;
    if (count == 0)
        return;
    qsort(ranked, count, sizeof(*ranked), compare_falling);

    json_put_comma(out);
    buffer_putc(out, '{');
    json_put_text_member("key", profile_figure_key(figure), out);
    json_put_text_member("kind", contributor_kind_name(kind), out);
    json_put_integer_member("count", (int64_t)count, out);
    json_put_name("parts", out);
    buffer_putc(out, '[');
    FOREACH (part, ranked, MIN(count, PARTS_MAX)) {
        json_put_comma(out);
        buffer_putc(out, '{');
        json_put_text_member("name", (*part)->key, out);
        json_put_figure_member("a", run_profile_amount(before, (*part)->key), out);
        json_put_figure_member("b", run_profile_amount(after, (*part)->key), out);
        buffer_putc(out, '}');
    }
    buffer_puts(out, "]}");
}

static void put_splits(const struct run_profile *a, const struct run_profile *b, struct buffer *out) {
    json_put_name("splits", out);
    buffer_putc(out, '[');
    put_split(a, b, PROFILE_ELAPSED, CONTRIBUTOR_STEP, out);
    put_split(a, b, PROFILE_ELAPSED, CONTRIBUTOR_WAIT, out);
    put_split(a, b, PROFILE_CPU, CONTRIBUTOR_PROGRAM, out);
    put_split(a, b, PROFILE_MEMORY, CONTRIBUTOR_STEP, out);
    buffer_putc(out, ']');
}

void comparison_view_put(const struct compared_run *a, const struct compared_run *b, struct buffer *out) {
    assert(a && b && b->record && out);
    CLEANUP(run_profile_done) struct run_profile before = {0}, after = {0};
    CLEANUP_FREE char *crash = NULL;
    if (a->reports && b->reports) {
        run_profile_of_reports(a->reports, &before);
        run_profile_of_reports(b->reports, &after);
        crash = comparison_describe_crash(b->reports, a->reports);
    } else {
        run_baseline_profiles(b->record, a->record ?: b->record, 1, &before, &after);
    }
    json_put_text_member("crash", crash, out);
    causes_put_json(&before, &after, out);
    put_splits(a->record ? &before : &(struct run_profile){0}, &after, out);
    put_keys(a->record, b->record, out);
}
