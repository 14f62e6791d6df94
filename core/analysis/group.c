#include "core/analysis/group.h"

#include <assert.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/model/nested_run.h"
#include "core/model/run_address.h"

/* The clocks of a job's hosts may differ by this much and still be believed. */
#define CLOCK_SKEW_MAX_MS 60000

int64_t group_start_rank(int64_t started_ms, int64_t now_ms) {
    return started_ms > saturating_add(now_ms, CLOCK_SKEW_MAX_MS) ? saturating_add(INT64_MIN, started_ms)
                                                                  : started_ms;
}

static int compare_names(const struct report *a, const struct report *b, enum grouping grouping) {
    int order = strverscmp(a->job, b->job) ?: strverscmp(a->run_id, b->run_id);
    return order != 0 || grouping == GROUP_BY_RUN ? order : strverscmp(a->worker, b->worker);
}

static int compare_reports(const void *left, const void *right, void *now_ms) {
    const struct report *a = *(struct report *const *)left, *b = *(struct report *const *)right;
    int order = compare_names(a, b, GROUP_BY_WORKER);
    int64_t first = group_start_rank(a->started_ms, *(int64_t *)now_ms),
            second = group_start_rank(b->started_ms, *(int64_t *)now_ms);
    order = order ?: (first > second) - (first < second);
    return order ?: strcmp(a->attempt, b->attempt);
}

static struct report **copy_items(const struct report_list *reports) {
    struct report **sorted = xcalloc(reports->count, sizeof(*sorted));
    for (size_t i = 0; i < reports->count; i++)
        sorted[i] = reports->items[i];
    return sorted;
}

void group_reports(const struct report_list *reports, enum grouping grouping, struct group_list *ret) {
    assert(reports && ret);
    *ret = (struct group_list){.sorted = copy_items(reports)};
    /* One analysis often groups the same reports several times, so they may be in order already. */
    int64_t now_ms = clock_wall_ms();
    size_t ordered = 1;
    while (ordered < reports->count &&
           compare_reports(ret->sorted + ordered - 1, ret->sorted + ordered, &now_ms) <= 0)
        ordered++;
    if (ordered < reports->count)
        qsort_r(ret->sorted, reports->count, sizeof(*ret->sorted), compare_reports, &now_ms);
    for (size_t i = 0; i < reports->count; i++) {
        if (i == 0 || compare_names(ret->sorted[i - 1], ret->sorted[i], grouping) != 0)
            APPEND(ret, (struct report_list){.items = ret->sorted + i});
        ret->items[ret->count - 1].count++;
    }
}

void group_list_done(struct group_list *groups) {
    assert(groups);
    free(groups->items);
    free(groups->sorted);
    *groups = (struct group_list){0};
}

int group_compare_repeats(const struct report *a, const struct report *b) {
    assert(a && b);
    int order = compare_names(a, b, GROUP_BY_WORKER) ?: strcmp(a->attempt, b->attempt);
    return order ?: (a->seq < b->seq) - (a->seq > b->seq);
}

bool group_same_attempt(const struct report *a, const struct report *b) {
    assert(a && b);
    return strcmp(a->attempt, b->attempt) == 0 && compare_names(a, b, GROUP_BY_WORKER) == 0;
}

static int compare_repeats(const void *left, const void *right) {
    return group_compare_repeats(*(struct report *const *)left, *(struct report *const *)right);
}

void group_drop_repeats(struct report_list *reports) {
    assert(reports);
    size_t kept = 0;
    if (reports->count > 0)
        qsort(reports->items, reports->count, sizeof(*reports->items), compare_repeats);
    FOREACH (report, reports->items, reports->count) {
        if (kept > 0 && group_same_attempt(reports->items[kept - 1], *report))
            report_unref(*report);
        else
            reports->items[kept++] = *report;
    }
    reports->count = kept;
}

const struct report *group_latest(const struct report_list *attempts) {
    assert(attempts);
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
    assert(reports && ret);
    CLEANUP_FREE struct report **sorted = copy_items(reports);
    qsort(sorted, reports->count, sizeof(*sorted), compare_attempts);
    for (size_t i = 0; i < reports->count; i++) {
        struct report *report = reports->items[i];
        const struct report *outer =
            &(struct report){.job = report->job,
                             .run_id = report->run_id,
                             .attempt = (char *)outer_attempt(report->attempt, report->within)};
        if (!outer->attempt || !bsearch(&outer, sorted, reports->count, sizeof(*sorted), compare_attempts))
            APPEND(ret, report);
    }
}

char *group_run_name(const struct report *report) {
    assert(report);
    return xasprintf("%s%s%s", report->job, *report->run_id ? "@" : "", report->run_id);
}

char *group_run_address(const struct report *report) {
    assert(report);
    return run_address(report->job, *report->run_id ? report->run_id : NULL);
}
