#include "agent/state/journal_writer.h"

#include <inttypes.h>

#include "agent/push/nesting.h"
#include "agent/push/trouble.h"
#include "agent/state/prune.h"
#include "agent/state/state_dir.h"
#include "core/base/path.h"
#include "core/base/units.h"

/* The part of the limit that one journal may take: about 300 reports, by default. */
#define JOURNAL_SHARE 512

struct keeper {
    char *state_dir;
    int64_t limit_bytes;
    struct handoff *handoff;
    struct output_tally *tally;
    char *folder; /* this host's */
    struct trouble failing, overflowing;
};

void *keeper_new(const char *state_dir, int64_t limit_bytes, struct handoff *handoff,
                 struct output_tally *tally) {
    struct keeper *keeper = NEW(struct keeper);
    *keeper = (struct keeper){path_absolute(state_dir), limit_bytes, handoff, tally};
    return keeper;
}

static void keeper_free(void *output) {
    struct keeper *keeper = output;
    free(keeper->state_dir);
    free(keeper->folder);
    free(keeper);
}

static int add_cursor(const struct keeper *keeper, struct route *route, const struct update *update) {
    int64_t seq = update->first_seq - 1;
    int r = route->spool.fd < 0 ? -ENOENT : spool_add_cursor(&route->spool, &update->name, seq);
    if (r != -ENOENT)
        return r;
    r = spool_create(&route->spool, keeper->folder, &route->destination);
    return r < 0 ? r : spool_add_cursor(&route->spool, &update->name, seq);
}

static int keep(const struct keeper *keeper, const struct update *update, int64_t journal_bytes,
                int64_t *blocks) {
    int failure = 0;
    FOREACH (route, keeper->handoff->routes, keeper->handoff->route_count)
        if (!nesting_hides(&route->destination, &update->report->head))
            failure = add_cursor(keeper, route, update) ?: failure;
    struct journal_growth growth;
    int r = journal_append(keeper->folder, update->report, journal_bytes, &growth);
    *blocks += prune_blocks(growth.after_bytes) - prune_blocks(growth.before_bytes);
    return r ?: failure;
}

/* The folder is opened for each round, since it may have been deleted. Adds the growth to *blocks. */
static int keep_all(struct keeper *keeper, struct update *updates, int64_t *blocks, struct error *error) {
    free(TAKE_POINTER(keeper->folder));
    int r = state_dir_open(keeper->state_dir, &keeper->folder, error);
    if (r < 0)
        return r;
    int64_t journal_bytes = keeper->limit_bytes / MAX(JOURNAL_SHARE, 2 * (int64_t)HASH_COUNT(updates));
    for (struct update *update = updates; update; update = update->hh.next) {
        int kept = keep(keeper, update, MAX(journal_bytes, PRUNE_BLOCK_BYTES), blocks);
        update->journaled = kept == 0;
        r = r ?: kept;
    }
    return r < 0 ? error_set(error, r, "cannot write in %s: %m", keeper->folder) : 0;
}

static void prune(struct keeper *keeper, int64_t blocks) {
    int64_t lost = prune_after_growth(keeper->folder, blocks, keeper->limit_bytes);
    keeper->tally->dropped_reports += lost;
    if (lost > 0)
        trouble_warn(&keeper->overflowing,
                     "the spool in %s is over %s, so its %" PRId64 " oldest final reports are dropped "
                     "undelivered; run `proctally flush`, or raise --state-limit",
                     keeper->folder, units_bytes((double)keeper->limit_bytes).text, lost);
    else
        trouble_ease(&keeper->overflowing);
}

static int64_t keeper_work(void *output, struct update *updates, UNUSED bool closing) {
    struct keeper *keeper = output;
    if (!updates)
        return 0;
    struct error error;
    int64_t blocks = 0;
    int r = keep_all(keeper, updates, &blocks, &error);
    if (r < 0)
        trouble_warn(&keeper->failing, "%s; reports are not kept locally", error.text);
    else
        trouble_ease(&keeper->failing);
    if (blocks > 0)
        prune(keeper, blocks);
    /* Only now, or a courier that adopts cursors and the pruning would shut each other out. */
    handoff_release(keeper->handoff, updates);
    return 0;
}

const struct output_type keeper_output = {keeper_work, keeper_free};
