#include "core/analysis/time_shares.h"

#include <assert.h>
#include <math.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "core/model/wall_state.h"

void time_shares_done(struct time_shares *shares) {
    assert(shares);
    FOREACH (share, shares->items, shares->count)
        free(share->state);
    free(shares->items);
    *shares = (struct time_shares){0};
}

static int compare_shares(const void *left, const void *right) {
    const struct time_share *a = left, *b = right;
    int order = text_equal(b->state, TIME_RUNNING) - text_equal(a->state, TIME_RUNNING);
    return order ?: (a->ns < b->ns) - (a->ns > b->ns) ?: strcmp(a->state, b->state);
}

void time_shares_compute(const struct series_map *counters, const struct series_map *earlier,
                         struct time_shares *ret) {
    assert(counters && ret);
    double all_ns = 0;
    FOREACH (series, counters->items, counters->count) {
        if (!key_has_name(series->key, WALL_SERIES))
            continue;
        const struct value *before = earlier ? series_map_get(earlier, series->key) : NULL;
        double ns = value_to_double(before ? value_subtract(series->value, *before) : series->value);
        char *state = ns > 0 ? key_label(series->key, "state") : NULL;
        if (state) {
            APPEND(ret, (struct time_share){state, ns});
            all_ns += ns;
        }
    }
    FOREACH (share, ret->items, ret->count)
        share->share = share->ns / all_ns;
    if (ret->count > 0)
        qsort(ret->items, ret->count, sizeof(*ret->items), compare_shares);
}

const struct time_share *time_shares_longest_wait(const struct time_shares *shares) {
    assert(shares);
    FOREACH (share, shares->items, shares->count)
        if (!text_equal(share->state, TIME_RUNNING))
            return share;
    return NULL;
}

void time_shares_describe(const struct time_shares *shares, struct buffer *out) {
    assert(shares && out);
    const char *separator = "";
    FOREACH (share, shares->items, shares->count) {
        long percent = lround(share->share * 100);
        if (percent > 0)
            buffer_printf(out, "%s%ld%% %s", TAKE_VALUE(separator, ", "), percent, share->state);
    }
}
