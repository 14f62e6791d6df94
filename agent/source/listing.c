#include "agent/source/listing.h"

#include <assert.h>

#include "core/analysis/group.h"
#include "core/base/text.h"
#include "core/query/lost.h"

void run_listing_done(struct run_listing *runs) {
    assert(runs);
    FOREACH (attempt, runs->attempts.items, runs->attempts.count)
        report_unref(attempt->report);
    free(runs->attempts.items);
    text_list_done(&runs->attempts.folders);
    archived_reports_done(&runs->attempts.archived);
    free(runs->items);
}

static int compare_attempts(const void *left, const void *right) {
    const struct listed_attempt *a = left, *b = right;
    return group_compare_repeats(a->report, b->report) ?: !a->folder - !b->folder;
}

/* A document put together by hand, or the folders of a host that was renamed, may hold an attempt twice. So
 * may the archive and a journal. */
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

static enum report_state state_of(const struct listed_attempt *attempt) {
    return lost_check(attempt->report->state, lost_after_ms(attempt->report, LOST_MINIMUM_MS),
                      attempt->silence_ms);
}

static int compare_starts(const void *left, const void *right) {
    const struct report *a = ((const struct listed_attempt *)left)->report,
                        *b = ((const struct listed_attempt *)right)->report;
    return (a->started_ms > b->started_ms) - (a->started_ms < b->started_ms);
}

/* Takes the attempts that have one job and run id, and puts those of each part next to each other. */
static void add_runs(struct run_listing *runs, struct listed_attempt *attempts, size_t count, bool cut) {
    struct run_cutter cutter = {0};
    FOREACH (attempt, attempts, count)
        run_cutter_add(&cutter, attempt->report, state_of(attempt), attempt->start_rank, 0);
    CLEANUP(run_parts_done) struct run_parts parts = {0};
    run_cutter_finish(&cutter, cut && !*attempts->report->run_id, &parts);
    if (parts.count > 1)
        qsort(attempts, count, sizeof(*attempts), compare_starts);
    FOREACH (part, parts.items, parts.count) {
        struct listed_run run = {attempts, (size_t)part->attempts, *part, INT64_MAX};
        if (parts.count > 1)
            qsort(attempts, run.count, sizeof(*attempts), compare_attempts);
        FOREACH (attempt, attempts, run.count)
            run.silence_ms = MIN(run.silence_ms, attempt->silence_ms);
        APPEND(runs, run);
        attempts += run.count;
    }
}

static bool is_same_run(const struct listed_attempt *a, const struct listed_attempt *b) {
    return text_equal(a->report->job, b->report->job) && text_equal(a->report->run_id, b->report->run_id);
}

static int read_afresh(struct source *source, const char *job, unsigned flags, struct run_listing *runs,
                       struct error *error) {
    struct attempt_listing *attempts = &runs->attempts;
    int r = source->kind == &source_file ? source_list_file(source, attempts, error)
                                         : source_list_directory(source->location, job, attempts, error);
    /* Pruning archives a report before it removes the journal, so in this order none is missed. */
    if (r == 0 && source->kind == &source_directory && flags & LIST_ARCHIVED)
        r = source_list_archives(job, attempts, error);
    if (r < 0)
        return r;
    sort_and_drop_repeats(attempts);
    for (size_t first = 0, end = 0; first < attempts->count; first = end) {
        while (end < attempts->count && is_same_run(&attempts->items[first], &attempts->items[end]))
            end++;
        if (!job || text_equal(attempts->items[first].report->job, job))
            add_runs(runs, attempts->items + first, end - first, flags & LIST_CUT);
    }
    return 0;
}

void run_listing_hold(struct source *source) {
    assert(source);
    source->holds++;
}

void run_listing_release(struct source *source) {
    assert(source && source->holds > 0);
    if (--source->holds > 0 || !source->held)
        return;
    run_listing_done(source->held);
    free(TAKE_POINTER(source->held));
    free(TAKE_POINTER(source->held_job));
}

int run_listing_read(struct source *source, const char *job, unsigned flags, struct run_listing *runs,
                     struct error *error) {
    assert(source && runs);
    if (source->holds == 0 || flags != (LIST_CUT | LIST_ARCHIVED) ||
        (source->held && !text_equal(job, source->held_job)))
        return read_afresh(source, job, flags, runs, error);
    int r = 0;
    if (!source->held) {
        source->held = NEW(struct run_listing);
        source->held_job = xstrdup(job);
        r = read_afresh(source, job, flags, source->held, error);
    }
    FOREACH (run, source->held->items, source->held->count)
        APPEND(runs, *run);
    return r;
}

struct run_place listed_run_place(const struct listed_run *run) {
    assert(run);
    const struct report *report = run->items->report;
    return (struct run_place){report->job, report->run_id, run->part.rank_ms, run->part.started_ms};
}

int listed_attempt_read(const struct listed_attempt *attempt, struct report_list *reports,
                        struct error *error) {
    assert(attempt && reports);
    struct report *report = NULL;
    int r = 0;
    if (attempt->folder)
        r = journal_read_latest(attempt->folder, &attempt->name, &report);
    else if (attempt->archived)
        report = archived_report_parse(attempt->archived, true);
    else
        report = report_ref(attempt->report);
    if (r < 0 && r != -ENOENT)
        return error_set(error, r, "cannot read %s/" JOURNAL_FOLDER "/%s: %m", attempt->folder,
                         attempt->name.text);
    if (!report)
        return 0;
    /* A report that was written since the listing ends the silence. */
    if (report->seq <= attempt->report->seq)
        report->state = state_of(attempt);
    APPEND(reports, report);
    return 0;
}

int listed_run_read(const struct listed_run *run, struct report_list *reports, struct error *error) {
    assert(run && reports);
    int r = 0;
    FOREACH (attempt, run->items, run->count)
        r = r ?: listed_attempt_read(attempt, reports, error);
    return r;
}
