#include "agent/state/journal_writer.h"

#include <inttypes.h>

#include "agent/nesting.h"
#include "agent/state/prune.h"
#include "agent/state/state_dir.h"
#include "agent/warn_once.h"
#include "core/base/path.h"
#include "core/base/units.h"

/* The part of the limit that one journal may take: about 300 reports, by default. */
#define JOURNAL_SHARE 512

struct journal_writer {
    struct journal_writer_options options;
    char *state_dir;
    char *folder; /* this host's */
    struct warning failing, overflowing;
};

struct journal_writer *journal_writer_new(const struct journal_writer_options *options) {
    struct journal_writer *writer = NEW(struct journal_writer);
    *writer = (struct journal_writer){*options, path_absolute(options->state_dir)};
    return writer;
}

static void journal_writer_free(void *output) {
    struct journal_writer *writer = output;
    free(writer->state_dir);
    free(writer->folder);
    free(writer);
}

static int add_cursor(const struct journal_writer *writer, struct spool *spool, const struct update *update) {
    int64_t seq = update->first_seq - 1;
    int r = spool->fd < 0 ? -ENOENT : spool_add_cursor(spool, &update->name, seq);
    if (r != -ENOENT)
        return r;
    r = spool_create(spool, writer->folder);
    return r < 0 ? r : spool_add_cursor(spool, &update->name, seq);
}

static int add_cursors(const struct journal_writer *writer, const struct update *update) {
    int r = 0;
    FOREACH (spool, writer->options.spools, writer->options.spool_count)
        if (!nesting_hides(spool->destination_hash, &update->report->head))
            r = add_cursor(writer, spool, update) ?: r;
    return r;
}

static int write_update(const struct journal_writer *writer, const struct update *update,
                        int64_t journal_bytes, int64_t *blocks) {
    int failure = add_cursors(writer, update);
    struct journal_growth growth;
    int r = journal_append(writer->folder, update->report, journal_bytes, &growth);
    *blocks += prune_blocks(growth.after_bytes) - prune_blocks(growth.before_bytes);
    return r ?: failure;
}

/* The folder is opened for each round, since it may have been deleted. Adds the growth to *blocks. */
static int write_updates(struct journal_writer *writer, struct update_list *updates, int64_t *blocks,
                         struct error *error) {
    free(TAKE_POINTER(writer->folder));
    int r = state_dir_open(writer->state_dir, &writer->folder, error);
    if (r < 0)
        return r;
    int64_t journal_bytes = writer->options.limit_bytes / MAX(JOURNAL_SHARE, 2 * (int64_t)updates->count);
    FOREACH (update, updates->items, updates->count) {
        int written = write_update(writer, update, MAX(journal_bytes, PRUNE_BLOCK_BYTES), blocks);
        update->journaled = written == 0;
        r = r ?: written;
    }
    return r < 0 ? error_set(error, r, "cannot write in %s: %m", writer->folder) : 0;
}

static void prune(struct journal_writer *writer, int64_t blocks) {
    int64_t lost = prune_after_growth(writer->folder, blocks, writer->options.limit_bytes);
    writer->options.counters->dropped_reports += lost;
    if (lost > 0)
        warn_once(&writer->overflowing,
                  "the spool in %s is over %s, so its %" PRId64 " oldest final reports are dropped "
                  "undelivered; run `proctally flush`, or raise --state-limit",
                  writer->folder, units_bytes((double)writer->options.limit_bytes).text, lost);
    else
        warning_note_success(&writer->overflowing);
}

static int64_t journal_writer_work(void *output, struct update_list *updates, UNUSED bool closing) {
    struct journal_writer *writer = output;
    if (updates->count == 0)
        return 0;
    struct error error;
    int64_t blocks = 0;
    int r = write_updates(writer, updates, &blocks, &error);
    if (r < 0)
        warn_once(&writer->failing, "%s; reports are not kept locally", error.text);
    else
        warning_note_success(&writer->failing);
    if (blocks > 0)
        prune(writer, blocks);
    /* This wakes the pushers. It comes after the pruning, which cannot run while a pusher adopts cursors. */
    writer->options.written(writer->options.context, updates);
    return 0;
}

const struct output_type journal_writer_output = {journal_writer_work, journal_writer_free};
