/* Chooses runs and attempts from the listing of a dump file or a state directory, and reads only those. */
#include "agent/source/local.h"

#include <assert.h>

#include "agent/source/source.h"
#include "core/analysis/group.h"
#include "core/base/text.h"
#include "core/model/thinning.h"
#include "core/query/history_lines.h"
#include "core/query/key_filter.h"
#include "core/query/lost.h"

struct listed_run {
    const struct listed_attempt *items;
    size_t count;
    int64_t start_rank; /* of the attempt that started last */
    int64_t silence_ms; /* since any of them reported */
};

/* Starts as {0}. */
struct run_listing {
    struct attempt_listing attempts;
    struct listed_run *items; /* by job and run id */
    size_t count, capacity;
};

static void run_listing_done(struct run_listing *runs) {
    FOREACH (attempt, runs->attempts.items, runs->attempts.count)
        report_unref(attempt->report);
    free(runs->attempts.items);
    text_list_done(&runs->attempts.folders);
    free(runs->items);
}

static int compare_attempts(const void *left, const void *right) {
    return group_compare_repeats(((const struct listed_attempt *)left)->report,
                                 ((const struct listed_attempt *)right)->report);
}

/* A document put together by hand, or the folders of a host that was renamed, may hold an attempt twice. */
static void sort_and_drop_repeats(struct attempt_listing *listing) {
    size_t kept = 0;
    if (listing->count > 0)
        qsort(listing->items, listing->count, sizeof(*listing->items), compare_attempts);
    FOREACH (attempt, listing->items, listing->count) {
        if (kept > 0 && group_same_attempt(listing->items[kept - 1].report, attempt->report))
            report_unref(attempt->report);
        else
            listing->items[kept++] = *attempt;
    }
    listing->count = kept;
}

/* Lists the runs of `job`, or of all jobs if that is NULL. */
static int list_runs(struct source *source, const char *job, struct run_listing *runs, struct error *error) {
    int r = source->kind == &source_file
                ? source_list_file(source, &runs->attempts, error)
                : source_list_directory(source->location, job, &runs->attempts, error);
    if (r < 0)
        return r;
    sort_and_drop_repeats(&runs->attempts);
    const struct report *before = NULL;
    FOREACH (attempt, runs->attempts.items, runs->attempts.count) {
        const struct report *report = attempt->report;
        if (job && !text_equal(report->job, job))
            continue;
        if (!before || !text_equal(report->job, before->job) || !text_equal(report->run_id, before->run_id))
            APPEND(runs, (struct listed_run){attempt, 0, INT64_MIN, INT64_MAX});
        struct listed_run *run = &runs->items[runs->count - 1];
        run->count++;
        run->start_rank = MAX(run->start_rank, attempt->start_rank);
        run->silence_ms = MIN(run->silence_ms, attempt->silence_ms);
        before = report;
    }
    return 0;
}

/* A job's latest run is the one in which an attempt started last. */
static void keep_latest_runs(struct run_listing *runs) {
    size_t kept = 0;
    FOREACH (run, runs->items, runs->count) {
        struct listed_run *chosen = kept > 0 ? &runs->items[kept - 1] : NULL;
        if (!chosen || !text_equal(chosen->items->report->job, run->items->report->job))
            runs->items[kept++] = *run;
        else if (run->start_rank >= chosen->start_rank)
            *chosen = *run;
    }
    runs->count = kept;
}

static int compare_silences(const void *left, const void *right) {
    const struct listed_run *a = left, *b = right;
    return (a->silence_ms > b->silence_ms) - (a->silence_ms < b->silence_ms)
               ?: (a->start_rank < b->start_rank) - (a->start_rank > b->start_rank);
}

/* Keeps the runs that reported last, so those that are running come first. Returns 0 or SOURCE_HAS_MORE. */
static int keep_newest_runs(struct run_listing *runs, size_t count_max) {
    if (count_max == 0 || runs->count <= count_max)
        return 0;
    qsort(runs->items, runs->count, sizeof(*runs->items), compare_silences);
    runs->count = count_max;
    return SOURCE_HAS_MORE;
}

/* Adds an attempt's whole report, unless its journal has been pruned since it was listed. */
static int read_attempt(const struct listed_attempt *attempt, struct report_list *reports,
                        struct error *error) {
    struct report *report = attempt->folder ? NULL : report_ref(attempt->report);
    int r = report ? 0 : journal_read_latest(attempt->folder, &attempt->name, &report);
    if (r == -ENOENT)
        return 0;
    if (r < 0)
        return error_set(error, r, "cannot read %s/" JOURNAL_FOLDER "/%s: %m", attempt->folder,
                         attempt->name.text);
    /* A report that was written since the listing ends the silence. */
    if (report->seq <= attempt->report->seq)
        report->state =
            lost_check(report->state, lost_after_ms(attempt->report, LOST_MINIMUM_MS), attempt->silence_ms);
    APPEND(reports, report);
    return 0;
}

int source_local_running(const struct source_options *options, struct report_list *reports,
                         struct error *error) {
    assert(options && reports);
    CLEANUP(source_freep) struct source *source = NULL;
    CLEANUP(run_listing_done) struct run_listing runs = {0};
    int r = source_open(NULL, options, &source, error) ?: list_runs(source, NULL, &runs, error);
    FOREACH (attempt, runs.attempts.items, runs.attempts.count)
        if (lost_still_runs(attempt->report, attempt->silence_ms))
            APPEND(reports, report_ref(attempt->report));
    return r;
}

static int local_runs(struct source *source, const char *job, size_t count_max, struct run_summary_list *runs,
                      struct error *error) {
    CLEANUP(run_listing_done) struct run_listing listed = {0};
    int r = list_runs(source, job, &listed, error), more = keep_newest_runs(&listed, count_max);
    FOREACH (run, listed.items, listed.count) {
        CLEANUP(report_list_done) struct report_list reports = {0};
        FOREACH (attempt, run->items, run->count)
            r = r ?: read_attempt(attempt, &reports, error);
        if (reports.count > 0)
            APPEND(runs, run_summary_of(&reports));
    }
    return r ?: more;
}

/* Lists the runs that a selection names. Returns 0, SOURCE_HAS_MORE or a negative errno. */
static int select_runs(struct source *source, const struct selection *selection, struct run_listing *runs,
                       struct error *error) {
    int r = list_runs(source, selection->job, runs, error);
    if (!selection->run_id) {
        keep_latest_runs(runs);
        return r ?: keep_newest_runs(runs, selection->jobs_max);
    }
    size_t kept = 0;
    FOREACH (run, runs->items, runs->count)
        if (text_equal(run->items->report->run_id, selection->run_id))
            runs->items[kept++] = *run;
    runs->count = kept;
    return r;
}

static bool is_selected(const struct listed_attempt *attempt, const struct selection *selection) {
    return !selection->worker || text_equal(attempt->report->worker, selection->worker);
}

static int local_reports(struct source *source, const struct selection *selection,
                         struct report_list *reports, struct error *error) {
    CLEANUP(run_listing_done) struct run_listing runs = {0};
    int selected = select_runs(source, selection, &runs, error);
    FOREACH (run, runs.items, runs.count) {
        FOREACH (attempt, run->items, run->count) {
            size_t count = reports->count;
            int r = is_selected(attempt, selection) ? read_attempt(attempt, reports, error) : 0;
            if (r < 0)
                return r;
            if (reports->count > count)
                key_filter_apply(selection->keys, &reports->items[count]->measures);
        }
    }
    return selected;
}

/* Adds the lines of one attempt, from its reports in order. */
static void add_lines(const struct report *attempt, const struct report_list *reports,
                      const struct text_list *keys, struct history *history) {
    CLEANUP(history_lines_done) struct history_lines lines = {history, attempt->worker, attempt->attempt};
    FOREACH (report, reports->items, reports->count) {
        key_filter_apply(keys, &(*report)->measures);
        FOREACH (line, (*report)->samples.items, (*report)->samples.count)
            if (!key_filter_passes(keys, line->key))
                line->count = 0;
        history_lines_add(&lines, (*report)->time_ms, moment_of(*report));
    }
}

static int local_history(struct source *source, const struct selection *selection, struct history *history,
                         struct error *error) {
    CLEANUP(run_listing_done) struct run_listing runs = {0};
    int r = select_runs(source, selection, &runs, error);
    FOREACH (run, runs.items, runs.count) {
        FOREACH (attempt, run->items, run->count) {
            CLEANUP(report_list_done) struct report_list reports = {0};
            if (!is_selected(attempt, selection))
                continue;
            if (attempt->folder)
                journal_read(attempt->folder, &attempt->name, -1, SIZE_MAX, &reports);
            else
                APPEND(&reports, report_ref(attempt->report));
            add_lines(attempt->report, &reports, selection->keys, history);
        }
    }
    return r;
}

const struct source_kind source_file = {local_runs, local_reports, local_history};
const struct source_kind source_directory = {local_runs, local_reports, local_history};
