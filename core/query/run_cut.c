#include "core/query/run_cut.h"

#include <assert.h>

#include "core/base/text.h"

struct cut_attempt {
    uint64_t worker; /* a hash of the name */
    int64_t started_ms, ended_ms;
    int64_t rank_ms, number;
    bool running, succeeded;
    int64_t repeats_ms; /* the start of this worker's attempt before, if that one succeeded; or -1 */
};

void run_parts_done(struct run_parts *parts) {
    assert(parts);
    free(parts->items);
    *parts = (struct run_parts){0};
}

/* A last report may be made well after the end, and a wall clock may step, so the earlier of the two counts.
 */
static int64_t end_of(const struct report *report) {
    int64_t ended_ms = report->time_ms;
    if (report->elapsed_ms >= 0)
        ended_ms = MIN(ended_ms, saturating_add(report->started_ms, report->elapsed_ms));
    return MAX(ended_ms, report->started_ms);
}

void run_cutter_add(struct run_cutter *cutter, const struct report *report, enum report_state state,
                    int64_t rank_ms, int64_t number) {
    assert(cutter && report);
    bool running = state == REPORT_RUNNING;
    /* An end whose status is unknown, as is usual under `watch`, may have been a crash. */
    APPEND(cutter, (struct cut_attempt){
                       text_hash(TEXT_HASH_SEED, report->worker, strlen(report->worker)), report->started_ms,
                       running ? INT64_MAX : end_of(report), rank_ms, number, running,
                       state == REPORT_EXITED && report->exit.kind == EXIT_CODE && report->exit.number == 0});
}

static int compare_starts(const void *left, const void *right) {
    const struct cut_attempt *a = left, *b = right;
    return (a->started_ms > b->started_ms) - (a->started_ms < b->started_ms);
}

static int compare_workers(const void *left, const void *right) {
    const struct cut_attempt *a = left, *b = right;
    int order = (a->worker > b->worker) - (a->worker < b->worker);
    return order ?: compare_starts(a, b) ?: a->succeeded - b->succeeded;
}

/* Among attempts that start together, the one with the best cause for a cut comes first. */
static int compare_starts_and_repeats(const void *left, const void *right) {
    const struct cut_attempt *a = left, *b = right;
    return compare_starts(a, b) ?: (a->repeats_ms < b->repeats_ms) - (a->repeats_ms > b->repeats_ms);
}

static void sort_by_start(struct run_cutter *cutter) {
    qsort(cutter->items, cutter->count, sizeof(*cutter->items), compare_workers);
    FOREACH (attempt, cutter->items, cutter->count) {
        bool repeats = attempt > cutter->items && attempt[-1].worker == attempt->worker &&
                       attempt[-1].succeeded && attempt[-1].started_ms < attempt->started_ms;
        attempt->repeats_ms = repeats ? attempt[-1].started_ms : -1;
    }
    qsort(cutter->items, cutter->count, sizeof(*cutter->items), compare_starts_and_repeats);
}

static bool begins_a_part(const struct cut_attempt *attempt, const struct run_part *part, int64_t ended_ms) {
    if (part->running || attempt->started_ms < ended_ms || attempt->started_ms == part->last_started_ms)
        return false;
    return attempt->repeats_ms >= part->started_ms || attempt->started_ms - ended_ms >= RUN_CUT_GAP_MS;
}

void run_cutter_finish(struct run_cutter *cutter, bool cut, struct run_parts *ret) {
    assert(cutter && ret);
    if (cutter->count > 1 && cut)
        sort_by_start(cutter);
    struct run_part *part = NULL;
    int64_t ended_ms = 0;
    FOREACH (attempt, cutter->items, cutter->count) {
        if (!part || (cut && begins_a_part(attempt, part, ended_ms))) {
            APPEND(ret, (struct run_part){INT64_MAX, INT64_MIN, INT64_MIN, INT64_MAX, INT64_MIN});
            part = &ret->items[ret->count - 1];
        }
        part->started_ms = MIN(part->started_ms, attempt->started_ms);
        part->last_started_ms = MAX(part->last_started_ms, attempt->started_ms);
        part->rank_ms = MAX(part->rank_ms, attempt->rank_ms);
        part->first_number = MIN(part->first_number, attempt->number);
        part->last_number = MAX(part->last_number, attempt->number);
        part->attempts++;
        part->running |= attempt->running;
        ended_ms = MAX(ended_ms, attempt->ended_ms);
    }
    free(cutter->items);
    *cutter = (struct run_cutter){0};
}

const struct run_part *run_parts_choose(const struct run_parts *parts, struct part_choice choice) {
    assert(parts && choice.kind != PART_ALL);
    const struct run_part *chosen = NULL;
    FOREACH (part, parts->items, parts->count)
        if (choice.kind == PART_AT ? run_part_holds(part, choice.at_ms)
                                   : !chosen || part->rank_ms >= chosen->rank_ms)
            chosen = part;
    return chosen;
}
