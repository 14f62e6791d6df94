#include "core/analysis/group.h"

#include <string.h>

static int compare_names(const struct report *a, const struct report *b, enum grouping grouping) {
    int order = strverscmp(a->job, b->job) ?: strverscmp(a->run_id, b->run_id);
    return order != 0 || grouping == GROUP_BY_RUN ? order : strverscmp(a->worker, b->worker);
}

static int compare_reports(const void *left, const void *right) {
    const struct report *a = *(struct report *const *)left, *b = *(struct report *const *)right;
    int order = compare_names(a, b, GROUP_BY_WORKER);
    order = order ?: (a->started_ms > b->started_ms) - (a->started_ms < b->started_ms);
    return order ?: strcmp(a->attempt, b->attempt);
}

static struct report **sorted_copy(const struct report_list *reports, comparison_fn_t compare) {
    struct report **sorted = xcalloc(reports->count, sizeof(*sorted));
    for (size_t i = 0; i < reports->count; i++)
        sorted[i] = reports->items[i];
    qsort(sorted, reports->count, sizeof(*sorted), compare);
    return sorted;
}

void group_reports(const struct report_list *reports, enum grouping grouping, struct group_list *ret) {
    *ret = (struct group_list){.sorted = sorted_copy(reports, compare_reports)};
    for (size_t i = 0; i < reports->count; i++) {
        if (i == 0 || compare_names(ret->sorted[i - 1], ret->sorted[i], grouping) != 0)
            APPEND(ret, (struct report_list){.items = ret->sorted + i});
        ret->items[ret->count - 1].count++;
    }
}

void group_list_done(struct group_list *groups) {
    free(groups->items);
    free(groups->sorted);
    *groups = (struct group_list){0};
}

const struct report *group_latest(const struct report_list *attempts) {
    for (size_t i = attempts->count; i-- > 0;)
        if (attempts->items[i]->state == REPORT_RUNNING)
            return attempts->items[i];
    return attempts->items[attempts->count - 1];
}

static int compare_attempts(const void *left, const void *right) {
    const struct report *a = *(struct report *const *)left, *b = *(struct report *const *)right;
    return strcmp(a->attempt, b->attempt) ?: compare_names(a, b, GROUP_BY_RUN);
}

void group_outermost(const struct report_list *reports, struct report_list *ret) {
    CLEANUP_FREE struct report **sorted = sorted_copy(reports, compare_attempts);
    for (size_t i = 0; i < reports->count; i++) {
        struct report *report = reports->items[i];
        const struct report *encloser =
            &(struct report){.job = report->job, .run_id = report->run_id, .attempt = report->within};
        if (!report->within || strcmp(report->within, report->attempt) == 0 ||
            !bsearch(&encloser, sorted, reports->count, sizeof(*sorted), compare_attempts))
            APPEND(ret, report_ref(report));
    }
}

char *group_run_name(const struct report *report) {
    return xasprintf("%s%s%s", report->job, *report->run_id ? "@" : "", report->run_id);
}
