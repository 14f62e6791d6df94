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

struct journal_writer {
    char *state_dir;
    int64_t limit_bytes;
    struct handoff *handoff;
    struct output_tally *tally;
    char *folder; /* this host's */
    struct trouble failing, overflowing;
};

void *journal_writer_new(const char *state_dir, int64_t limit_bytes, struct handoff *handoff,
                         struct output_tally *tally) {
    struct journal_writer *journal_writer = NEW(struct journal_writer);
    *journal_writer = (struct journal_writer){path_absolute(state_dir), limit_bytes, handoff, tally};
    return journal_writer;
}

static void journal_writer_free(void *output) {
    struct journal_writer *journal_writer = output;
    free(journal_writer->state_dir);
    free(journal_writer->folder);
    free(journal_writer);
}

static int add_cursor(const struct journal_writer *journal_writer, struct route *route,
                      const struct update *update) {
    int64_t seq = update->first_seq - 1;
    int r = route->spool.fd < 0 ? -ENOENT : spool_add_cursor(&route->spool, &update->name, seq);
    if (r != -ENOENT)
        return r;
    r = spool_create(&route->spool, journal_writer->folder, &route->destination);
    return r < 0 ? r : spool_add_cursor(&route->spool, &update->name, seq);
}

static int keep(const struct journal_writer *journal_writer, const struct update *update,
                int64_t journal_bytes, int64_t *blocks) {
    int failure = 0;
    FOREACH (route, journal_writer->handoff->routes, journal_writer->handoff->route_count)
        if (!nesting_hides(&route->destination, &update->report->head))
            failure = add_cursor(journal_writer, route, update) ?: failure;
    struct journal_growth growth;
    int r = journal_append(journal_writer->folder, update->report, journal_bytes, &growth);
    *blocks += prune_blocks(growth.after_bytes) - prune_blocks(growth.before_bytes);
    return r ?: failure;
}

/* The folder is opened for each round, since it may have been deleted. Adds the growth to *blocks. */
static int keep_all(struct journal_writer *journal_writer, struct update *updates, int64_t *blocks,
                    struct error *error) {
    free(TAKE_POINTER(journal_writer->folder));
    int r = state_dir_open(journal_writer->state_dir, &journal_writer->folder, error);
    if (r < 0)
        return r;
    int64_t journal_bytes =
        journal_writer->limit_bytes / MAX(JOURNAL_SHARE, 2 * (int64_t)HASH_COUNT(updates));
    for (struct update *update = updates; update; update = update->hh.next) {
        int kept = keep(journal_writer, update, MAX(journal_bytes, PRUNE_BLOCK_BYTES), blocks);
        update->journaled = kept == 0;
        r = r ?: kept;
    }
    return r < 0 ? error_set(error, r, "cannot write in %s: %m", journal_writer->folder) : 0;
}

static void prune(struct journal_writer *journal_writer, int64_t blocks) {
    int64_t lost = prune_after_growth(journal_writer->folder, blocks, journal_writer->limit_bytes);
    journal_writer->tally->dropped_reports += lost;
    if (lost > 0)
        trouble_warn(&journal_writer->overflowing,
                     "the spool in %s is over %s, so its %" PRId64 " oldest final reports are dropped "
                     "undelivered; run `proctally flush`, or raise --state-limit",
                     journal_writer->folder, units_bytes((double)journal_writer->limit_bytes).text, lost);
    else
        trouble_ease(&journal_writer->overflowing);
}

static int64_t journal_writer_work(void *output, struct update *updates, UNUSED bool closing) {
    struct journal_writer *journal_writer = output;
    if (!updates)
        return 0;
    struct error error;
    int64_t blocks = 0;
    int r = keep_all(journal_writer, updates, &blocks, &error);
    if (r < 0)
        trouble_warn(&journal_writer->failing, "%s; reports are not kept locally", error.text);
    else
        trouble_ease(&journal_writer->failing);
    if (blocks > 0)
        prune(journal_writer, blocks);
    /* Only now, or a pusher that adopts cursors and the pruning would shut each other out. */
    handoff_release(journal_writer->handoff, updates);
    return 0;
}

const struct output_type journal_writer_output = {journal_writer_work, journal_writer_free};
