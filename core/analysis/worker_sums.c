#include "core/analysis/worker_sums.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/text.h"

void worker_sums_compute(const struct report_list *run, struct worker_sum_list *ret) {
    assert(run && ret);
    CLEANUP(report_view_done) struct report_list outermost = {0};
    CLEANUP(group_list_done) struct group_list workers = {0}, outer_workers = {0};
    group_outermost(run, &outermost);
    group_reports(run, GROUP_BY_WORKER, &workers);
    group_reports(&outermost, GROUP_BY_WORKER, &outer_workers);
    size_t next_outer = 0;
    FOREACH (attempts, workers.items, workers.count) {
        struct worker_sum sum = {group_latest(attempts), attempts->count};
        sum.enclosed = next_outer == outer_workers.count ||
                       !text_equal(outer_workers.items[next_outer].items[0]->worker, sum.latest->worker);
        const struct report_list *counted = sum.enclosed ? attempts : &outer_workers.items[next_outer++];
        FOREACH (report, counted->items, counted->count)
            sum.elapsed_ms =
                saturating_add(sum.elapsed_ms, value_to_integer(value_real(figure_elapsed_ms(*report))));
        totals_compute(counted, &sum.totals);
        APPEND(ret, sum);
    }
}

void worker_sum_list_done(struct worker_sum_list *list) {
    assert(list);
    FOREACH (sum, list->items, list->count)
        measures_done(&sum->totals);
    free(list->items);
    *list = (struct worker_sum_list){0};
}
