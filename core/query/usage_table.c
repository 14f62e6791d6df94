#include "core/query/usage_table.h"

#include <assert.h>
#include <math.h>
#include <uthash.h>

#include "core/base/clock.h"
#include "core/base/text.h"

const char *const usage_order_names[] = {"waste", "cpu", "memory", "runs", "name", NULL};

struct sum {
    UT_hash_handle hh;
    struct usage_row row;
    size_t last_run, last_requested_run; /* a run may have several shares in one row, and counts once */
    bool nested, outermost;              /* it has a share of that kind */
};

struct summing {
    const struct usage_query *query;
    bool by_job;
    size_t run;             /* the one being added, counted from 1 */
    int64_t end_ms, age_ms; /* the start of the newest run, and how long before it this one started */
    size_t last_nested_run;
    int64_t nested_runs;
    bool outermost; /* a share that is not nested has been added */
    struct usage_trend all;
    struct sum *rows, *jobs;
};

static void rows_truncate(struct usage_rows *rows, size_t count) {
    while (rows->count > count)
        free(rows->items[--rows->count].name);
}

void usage_table_done(struct usage_table *table) {
    assert(table);
    rows_truncate(&table->rows, 0);
    rows_truncate(&table->wasteful_jobs, 0);
    free(table->rows.items);
    free(table->wasteful_jobs.items);
    *table = (struct usage_table){0};
}

static struct sum *add_share(const struct summing *summing, struct sum **table, const char *name,
                             const struct run_usage *usage) {
    size_t run = summing->run;
    struct sum *sum;
    HASH_FIND_STR(*table, name, sum);
    if (!sum) {
        sum = NEW(struct sum);
        sum->row.name = xstrdup(name);
        HASH_ADD_KEYPTR(hh, *table, sum->row.name, strlen(name), sum);
    }
    sum->row.runs += TAKE_VALUE(sum->last_run, run) != run;
    if (usage->known & (1U << REQUESTED_CPU_NS | 1U << REQUESTED_MEMORY_BYTE_SECONDS))
        sum->row.requested_runs += TAKE_VALUE(sum->last_requested_run, run) != run;
    run_usage_add(&sum->row.usage, usage);
    if (usage->known & 1U << USED_CPU_NS)
        usage_trend_add(&sum->row.trend, summing->age_ms, run_usage_get(usage, USED_CPU_NS));
    return sum;
}

/* A summary does not say which run encloses it, so any other job's might. */
static void note_nesting(struct summing *summing, struct sum *sum, bool nested) {
    if (nested)
        summing->nested_runs += TAKE_VALUE(summing->last_nested_run, summing->run) != summing->run;
    summing->outermost |= !nested;
    sum->nested |= nested;
    sum->outermost |= !nested;
    if (sum->nested && sum->outermost && !summing->by_job && !summing->query->filter.job)
        sum->row.usage.approximate = sum->row.usage.known;
}

static bool add_run(const struct run_outline *outline, void *context) {
    struct summing *summing = context;
    const struct usage_query *query = summing->query;
    if (!run_filter_passes(&query->filter, outline))
        return true;
    int64_t started_ms = MAX(outline->place.started_ms, query->filter.since_ms);
    if (summing->run++ == 0)
        summing->end_ms = MIN(MAX(started_ms, outline->place.rank_ms), clock_wall_ms());
    summing->age_ms = MAX(summing->end_ms - started_ms, 0);
    usage_trend_add(&summing->all, summing->age_ms, 0);
    FOREACH (share, outline->shares.items, outline->shares.count) {
        if (!usage_share_matches(share, &query->filter.labels))
            continue;
        const char *name = summing->by_job ? outline->place.job : usage_share_tag(share, query->by);
        struct sum *sum = add_share(summing, &summing->rows, name ?: "", &share->usage);
        note_nesting(summing, sum, usage_share_tag(share, USAGE_TAG_NESTED));
        if (run_usage_waste(&share->usage) >= 0)
            add_share(summing, &summing->jobs, outline->place.job, &share->usage);
    }
    return true;
}

/* What is not known comes last. */
static int compare_falling(double a, double b) {
    a = fmax(a, -1);
    b = fmax(b, -1);
    return (a < b) - (a > b);
}

static int compare_field(const struct usage_row *a, const struct usage_row *b, enum run_usage_field field) {
    return compare_falling(run_usage_get(&a->usage, field), run_usage_get(&b->usage, field));
}

static int compare_rows(const void *left, const void *right, void *context) {
    const struct usage_row *a = left, *b = right;
    int order = 0;
    switch (*(const enum usage_order *)context) {
    case USAGE_ORDER_WASTE:
        order = compare_falling(run_usage_waste(&a->usage), run_usage_waste(&b->usage))
                    ?: compare_field(a, b, USED_CPU_NS);
        break;
    case USAGE_ORDER_CPU:
        order = compare_field(a, b, USED_CPU_NS);
        break;
    case USAGE_ORDER_MEMORY:
        order = compare_field(a, b, USED_MEMORY_BYTE_SECONDS);
        break;
    case USAGE_ORDER_RUNS:
        order = compare_falling((double)a->runs, (double)b->runs);
        break;
    case USAGE_ORDER_NAME:
        break;
    }
    return order ?: strverscmp(a->name, b->name);
}

/* Frees the table. */
static void take_rows(struct sum *table, const struct usage_trend *all, enum usage_order order,
                      struct usage_rows *ret) {
    struct sum *sum = table;
    HASH_CLEAR(hh, table);
    for (struct sum *next; sum; sum = next) {
        next = sum->hh.next;
        usage_trend_align(&sum->row.trend, all);
        APPEND(ret, sum->row);
        free(sum);
    }
    if (ret->count > 0)
        qsort_r(ret->items, ret->count, sizeof(*ret->items), compare_rows, &order);
}

int usage_table_compute(struct run_index *index, const struct usage_query *query, struct usage_table *ret) {
    assert(index && query && query->by && ret);
    struct summing summing = {query, text_equal(query->by, USAGE_BY_JOB)};
    run_index_walk(index, &(struct run_scope){query->filter.job}, add_run, &summing);
    take_rows(summing.rows, &summing.all, query->order, &ret->rows);

    struct usage_rows *jobs = &ret->wasteful_jobs;
    take_rows(summing.jobs, &summing.all, USAGE_ORDER_WASTE, jobs);
    rows_truncate(jobs, USAGE_WASTEFUL_JOBS);
    while (jobs->count > 0 && run_usage_waste(&jobs->items[jobs->count - 1].usage) == 0)
        rows_truncate(jobs, jobs->count - 1);
    ret->trend_end_ms = summing.end_ms;
    ret->trend_period_ms = summing.all.period_ms;
    ret->nested_runs = summing.outermost && !query->filter.job ? summing.nested_runs : 0;
    ret->damaged = index->damaged;
    return index->status;
}
