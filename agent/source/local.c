/* Chooses runs and attempts from the listing of a dump file or a state directory, and reads only those. */
#include <assert.h>

#include "agent/source/listing.h"
#include "agent/source/local_index.h"
#include "agent/source/source.h"
#include "core/base/text.h"
#include "core/model/run_address.h"
#include "core/model/thinning.h"
#include "core/query/history_lines.h"
#include "core/query/key_filter.h"
#include "core/query/lost.h"

static int compare_places(const struct listed_run *a, const struct listed_run *b) {
    struct run_place first = listed_run_place(a), second = listed_run_place(b);
    return run_place_compare(&first, &second);
}

static void keep_latest_runs(struct run_listing *runs) {
    size_t kept = 0;
    FOREACH (run, runs->items, runs->count) {
        struct listed_run *chosen = kept > 0 ? &runs->items[kept - 1] : NULL;
        if (!chosen || !text_equal(chosen->items->report->job, run->items->report->job))
            runs->items[kept++] = *run;
        else if (compare_places(run, chosen) < 0)
            *chosen = *run;
    }
    runs->count = kept;
}

static int compare_silences(const void *left, const void *right) {
    const struct listed_run *a = left, *b = right;
    return (a->silence_ms > b->silence_ms) - (a->silence_ms < b->silence_ms) ?: compare_places(a, b);
}

/* Keeps the runs that reported last, so those that are running come first. Returns 0 or SOURCE_HAS_MORE. */
static int keep_newest_runs(struct run_listing *runs, size_t count_max) {
    if (count_max == 0 || runs->count <= count_max)
        return 0;
    qsort(runs->items, runs->count, sizeof(*runs->items), compare_silences);
    runs->count = count_max;
    return SOURCE_HAS_MORE;
}

int source_local_running(const struct source_options *options, struct report_list *reports,
                         struct error *error) {
    assert(options && reports);
    CLEANUP(source_freep) struct source *source = NULL;
    CLEANUP(run_listing_done) struct run_listing runs = {0};
    int r = source_open(NULL, options, &source, error) ?: run_listing_read(source, NULL, 0, &runs, error);
    FOREACH (attempt, runs.attempts.items, runs.attempts.count)
        if (lost_still_runs(attempt->report, attempt->silence_ms))
            APPEND(reports, report_ref(attempt->report));
    return r;
}

static int local_runs(struct source *source, const char *job, size_t count_max, struct run_summary_list *runs,
                      struct error *error) {
    CLEANUP(run_listing_done) struct run_listing listed = {0};
    int r = run_listing_read(source, job, LIST_CUT, &listed, error),
        more = keep_newest_runs(&listed, count_max);
    FOREACH (run, listed.items, listed.count) {
        CLEANUP(report_list_done) struct report_list reports = {0};
        r = r ?: listed_run_read(run, &reports, error);
        if (reports.count == 0)
            continue;
        struct run_summary summary = run_summary_of(&reports);
        summary.ref = *summary.run_id ? NULL : run_address_of_start(summary.job, run->part.started_ms);
        APPEND(runs, summary);
    }
    return r ?: more;
}

static bool is_named(const struct listed_run *run, const struct selection *selection) {
    const char *run_id = run->items->report->run_id;
    if (selection->run_id && !text_equal(run_id, selection->run_id))
        return false;
    return *run_id || selection->part.kind != PART_AT || run_part_holds(&run->part, selection->part.at_ms);
}

/* Lists the runs that a selection names. Returns 0, SOURCE_HAS_MORE or a negative errno. */
static int select_runs(struct source *source, const struct selection *selection, struct run_listing *runs,
                       struct error *error) {
    unsigned flags =
        (selection->part.kind == PART_ALL ? 0 : LIST_CUT) | (selection->archived ? LIST_ARCHIVED : 0);
    int r = run_listing_read(source, selection->job, flags, runs, error);
    size_t kept = 0;
    FOREACH (run, runs->items, runs->count)
        if (is_named(run, selection))
            runs->items[kept++] = *run;
    runs->count = kept;
    keep_latest_runs(runs);
    return r ?: keep_newest_runs(runs, selection->jobs_max);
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
            int r = is_selected(attempt, selection) ? listed_attempt_read(attempt, reports, error) : 0;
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
                listed_attempt_read(attempt, &reports, NULL);
            add_lines(attempt->report, &reports, selection->keys, history);
        }
    }
    return r;
}

const struct source_kind source_file = {local_runs, local_reports, local_history, local_search, local_usage};
const struct source_kind source_directory = {local_runs, local_reports, local_history, local_search,
                                             local_usage};
