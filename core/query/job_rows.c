#include "core/query/job_rows.h"

#include <assert.h>
#include <uthash.h>

struct seen_job {
    UT_hash_handle hh;
    bool offered;
    struct run_rows held;           /* its newest run, while an older one may turn out to be running */
    struct run_place oldest_listed; /* borrowed, or {0}; only a listed run can be running */
    char name[];
};

struct choosing {
    struct run_ranking *ranking;
    struct seen_job *jobs;
};

static struct seen_job *see_job(struct choosing *choosing, const char *name) {
    size_t length = strlen(name);
    struct seen_job *job;
    HASH_FIND(hh, choosing->jobs, name, length, job);
    if (!job) {
        job = xcalloc(1, sizeof(*job) + length + 1);
        memcpy(job->name, name, length + 1);
        HASH_ADD_KEYPTR(hh, choosing->jobs, job->name, length, job);
    }
    return job;
}

static void see_listed(struct choosing *choosing, const struct run_index *index) {
    FOREACH (listed, index->items, index->count) {
        struct seen_job *job = see_job(choosing, listed->place.job);
        if (!job->oldest_listed.job || run_place_compare(&listed->place, &job->oldest_listed) > 0)
            job->oldest_listed = listed->place;
    }
}

/* Takes a job's rows newest first, and returns whether an older one can still matter. */
static bool consider(struct run_row *row, void *context) {
    struct choosing *choosing = context;
    struct seen_job *job = see_job(choosing, row->place.job);
    if (job->offered)
        return false;
    bool running = row->figures.state == STANDING_RUNNING;
    if (!running && job->oldest_listed.job && run_place_compare(&row->place, &job->oldest_listed) < 0) {
        if (job->held.count == 0)
            run_rows_keep(&job->held, row);
        return true;
    }
    run_ranking_offer(choosing->ranking, running || job->held.count == 0 ? row : job->held.items);
    job->offered = true;
    return false;
}

static bool consider_and_go_on(struct run_row *row, void *context) {
    consider(row, context);
    return true;
}

static void choosing_finish(struct choosing *choosing) {
    struct seen_job *job = choosing->jobs;
    HASH_CLEAR(hh, choosing->jobs);
    for (struct seen_job *next; job; job = next) {
        next = job->hh.next;
        if (!job->offered && job->held.count > 0)
            run_ranking_offer(choosing->ranking, job->held.items);
        run_rows_done(&job->held);
        free(job);
    }
}

void job_rows_scan(struct row_finder *finder, const struct run_filter *filter, struct run_ranking *ranking) {
    assert(finder && filter && ranking);
    CLEANUP(choosing_finish) struct choosing choosing = {ranking};
    see_listed(&choosing, finder->index);
    row_finder_walk(finder, filter, NULL, consider_and_go_on, &choosing);
}

void job_rows_seek(struct row_finder *finder, const struct text_list *stored_jobs,
                   struct run_ranking *ranking) {
    assert(finder && stored_jobs && ranking);
    CLEANUP(choosing_finish) struct choosing choosing = {ranking};
    see_listed(&choosing, finder->index);
    FOREACH (name, stored_jobs->items, stored_jobs->count)
        see_job(&choosing, *name);
    for (struct seen_job *job = choosing.jobs; job; job = job->hh.next)
        row_finder_walk(finder, &(struct run_filter){job->name}, NULL, consider, &choosing);
}
