#include "core/analysis/stragglers.h"

#include <assert.h>

#include "core/analysis/straggler_judge.h"
#include "core/base/text.h"
#include "core/model/nested_run.h"

#define PEERS_MIN 3

struct worker {
    const struct report *report;
    char *role;    /* its name without the numbers */
    bool encloses; /* another of the run's attempts ran within it */
};

/* "executor-12" and "executor-3" are both "executor"; so are "node" and "node-1". */
static char *role_of(const char *worker) {
    char *role = xstrdup(worker), *end = role;
    for (; *worker; worker++)
        if (!strchr("0123456789-_. ", *worker))
            *end++ = *worker;
    *end = '\0';
    return role;
}

/* The steps of a scheduler's job run different programs. */
static const char *step_of(const struct worker *worker) {
    return text_map_get(&worker->report->scheduler, "step") ?: "";
}

/* Those that enclose others come last. */
static int compare_families(const void *left, const void *right) {
    const struct worker *a = left, *b = right;
    return a->encloses - b->encloses ?: strcmp(step_of(a), step_of(b)) ?: strcmp(a->role, b->role);
}

static size_t family_length(const struct worker *first, const struct worker *end) {
    const struct worker *next = first;
    while (next < end && compare_families(next, first) == 0)
        next++;
    return (size_t)(next - first);
}

static int compare_texts(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Returns one for each group, sorted by family. */
static struct worker *list_workers(const struct group_list *groups) {
    struct {
        const char **items;
        size_t count, capacity;
    } outer = {0};
    FOREACH (attempts, groups->items, groups->count)
        FOREACH (report, attempts->items, attempts->count)
            if (outer_attempt((*report)->attempt, (*report)->within))
                APPEND(&outer, (*report)->within);
    if (outer.count > 0)
        qsort(outer.items, outer.count, sizeof(*outer.items), compare_texts);

    struct worker *workers = xcalloc(groups->count, sizeof(*workers));
    for (size_t i = 0; i < groups->count; i++) {
        const struct report *report = group_latest(&groups->items[i]);
        bool encloses = outer.count > 0 && bsearch(&report->attempt, outer.items, outer.count,
                                                   sizeof(*outer.items), compare_texts);
        workers[i] = (struct worker){report, role_of(report->worker), encloses};
    }
    free(outer.items);
    qsort(workers, groups->count, sizeof(*workers), compare_families);
    return workers;
}

/* How the workers that have no family stand to the first `count`, which are those that enclose none. */
static enum likeness likeness_of_all(const struct worker *workers, size_t count) {
    for (const struct worker *first = workers, *end = workers + count; first < end;
         first += family_length(first, end))
        if (family_length(first, end) >= PEERS_MIN)
            return LIKENESS_DIFFERENT;
    FOREACH (worker, workers, count)
        if (!worker->report->command || !text_equal(worker->report->command, workers->report->command))
            return LIKENESS_UNKNOWN;
    return LIKENESS_SAME;
}

void stragglers_find(const struct group_list *groups, struct finding_list *findings) {
    assert(groups && findings);
    if (groups->count < PEERS_MIN)
        return;
    size_t count = groups->count, plain_count = 0;
    CLEANUP_FREE struct worker *workers = list_workers(groups);
    CLEANUP_FREE struct peer *peers = xcalloc(count, sizeof(*peers));
    bool several_steps = false;
    for (size_t i = 0; i < count; i++) {
        several_steps |= !text_equal(step_of(&workers[i]), step_of(workers));
        peers[i] = peer_of(workers[i].report);
        plain_count += !workers[i].encloses;
    }

    /* A run that encloses others lasts as long as they all do, and counts all that they use. Its only peers
     * are others like it. */
    struct norm of_all = norm_of(peers, plain_count);
    enum likeness to_all = likeness_of_all(workers, plain_count);
    for (size_t first = 0, length; first < count; first += length) {
        length = family_length(workers + first, workers + count);
        bool family = length >= PEERS_MIN;
        if (!family && (workers[first].encloses || several_steps || plain_count < PEERS_MIN))
            continue;
        struct norm norm = family ? norm_of(peers + first, length) : of_all;
        FOREACH (peer, peers + first, length)
            straggler_judge(peer, &norm, family ? LIKENESS_SAME : to_all, findings);
    }
    FOREACH (worker, workers, count)
        free(worker->role);
}
