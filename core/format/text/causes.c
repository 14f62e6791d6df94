#include "core/format/text/causes.h"

#include <assert.h>
#include <math.h>

#include "core/base/clock.h"
#include "core/format/json/parts.h"
#include "core/format/text/names.h"
#include "core/format/text/quantity.h"

/* A smaller change is noise, and naming a cause for it would mislead. */
#define CHANGE_MIN 0.05
#define CHANGE_MIN_NS (50.0 * NS_PER_MS)
#define CHANGE_MIN_BYTES (1 << 20)

static struct attribution explain(const struct run_profile *before, const struct run_profile *after,
                                  enum profile_figure figure) {
    struct attribution found = attribution_compute(before, after, figure);
    double least = figure == PROFILE_ELAPSED || figure == PROFILE_CPU ? CHANGE_MIN_NS : CHANGE_MIN_BYTES;
    if (fabs(found.after - found.before) < fmax(found.before * CHANGE_MIN, least))
        found.count = 0;
    return found;
}

static struct units_text show(enum profile_figure figure, double amount) {
    return isnan(amount) ? (struct units_text){GRID_ABSENT}
                         : quantity_show(profile_figure_key(figure), value_real(amount));
}

static void add_rows(struct grid *grid, const struct attribution *found, bool summed) {
    static const char *const words[PROFILE_FIGURES] = {
        [PROFILE_ELAPSED] = "elapsed", [PROFILE_CPU] = "CPU",         [PROFILE_MEMORY] = "peak memory",
        [PROFILE_READ] = "read",       [PROFILE_WRITTEN] = "written",
    };
    enum profile_figure figure = found->figure;
    const char *sign = found->after > found->before ? "+" : "";
    FOREACH (item, found->items, found->count) {
        if (attribution_repeats_step(found, item))
            continue;
        if (item == found->items)
            grid_add(grid, "%s%s %s%s", words[figure],
                     summed && figure == PROFILE_ELAPSED ? ", all attempts" : "", sign,
                     show(figure, found->after - found->before).text);
        else
            grid_add(grid, "%s", "");
        grid_add(grid, "%s %s",
                 item->kind == CONTRIBUTOR_WAIT ? "time in" : contributor_kind_name(item->kind),
                 name_shorten(item->name).text);
        grid_add(grid, "%s", show(figure, item->before).text);
        grid_add(grid, "%s", show(figure, item->after).text);
        grid_add(grid, "%s%s", sign, show(figure, item->change).text);
        grid_add(grid, "%.0f%%", item->share * 100);
    }
}

struct grid *causes_grid(const struct run_profile *before, const struct run_profile *after) {
    assert(before && after);
    struct grid *grid = NULL;
    for (enum profile_figure figure = 0; figure < PROFILE_FIGURES; figure++) {
        struct attribution found = explain(before, after, figure);
        if (found.count == 0)
            continue;
        if (!grid)
            grid = grid_new(
                (const char *const[]){"WHAT CHANGED", "DUE TO", ">A", ">B", ">CHANGE", ">SHARE", NULL});
        add_rows(grid, &found, before->summed || after->summed);
    }
    return grid;
}

void causes_put_json(const struct run_profile *before, const struct run_profile *after, struct buffer *out) {
    assert(before && after && out);
    json_put_name("causes", out);
    buffer_putc(out, '[');
    for (enum profile_figure figure = 0; figure < PROFILE_FIGURES; figure++) {
        struct attribution found = explain(before, after, figure);
        FOREACH (item, found.items, found.count) {
            json_put_comma(out);
            buffer_putc(out, '{');
            json_put_text_member("key", profile_figure_key(figure), out);
            json_put_text_member("kind", contributor_kind_name(item->kind), out);
            json_put_text_member("name", item->name, out);
            json_put_figure_member("a", item->before, out);
            json_put_figure_member("b", item->after, out);
            json_put_figure_member("change", item->change, out);
            json_put_figure_member("share", item->share, out);
            buffer_putc(out, '}');
        }
    }
    buffer_putc(out, ']');
}
