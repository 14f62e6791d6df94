#include "agent/state/journal_writer.h"

#include <assert.h>
#include <inttypes.h>
#include <uthash.h>

#include "agent/nesting.h"
#include "agent/state/prune.h"
#include "agent/state/state_dir.h"
#include "agent/warn_once.h"
#include "core/base/path.h"
#include "core/base/units.h"

/* The part of the limit that one journal may take: 512 KiB by default, or about 100 reports. */
#define JOURNAL_SHARE 512

/* The journal of an attempt that is running. */
struct live_journal {
    struct journal_name name;
    int64_t bytes; /* after the last append; 0 if that append, or one of its cursors, failed */
    UT_hash_handle hh;
};

struct journal_writer {
    struct journal_writer_options options;
    char *state_dir;
    char *folder;              /* this host's */
    struct live_journal *live; /* a table, by name */
    struct warning failing, overflowing;
};

struct journal_writer *journal_writer_new(const struct journal_writer_options *options) {
    assert(options);
    struct journal_writer *writer = NEW(struct journal_writer);
    *writer = (struct journal_writer){*options, path_absolute(options->state_dir)};
    return writer;
}

static void journal_writer_free(void *output) {
    struct journal_writer *writer = output;
    struct live_journal *first = writer->live;
    HASH_CLEAR(hh, writer->live);
    for (struct live_journal *journal = first, *next; journal; journal = next) {
        next = journal->hh.next;
        free(journal);
    }
    free(writer->state_dir);
    free(writer->folder);
    free(writer);
}

/* Makes the next report of every attempt check its cursors, as is needed once a spool has been deleted. */
static void forget_sizes(const struct journal_writer *writer) {
    for (struct live_journal *journal = writer->live; journal; journal = journal->hh.next)
        journal->bytes = 0;
}

static int add_cursor(const struct journal_writer *writer, struct spool *spool, const struct update *update) {
    int64_t seq = update->first_seq - 1;
    int r = spool->fd < 0 ? -ENOENT : spool_add_cursor(spool, &update->name, seq);
    if (r != -ENOENT)
        return r;
    forget_sizes(writer);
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

/* What the updates of one round share. */
struct round {
    struct journal_appender appender;
    int64_t added_blocks;
};

/* Checking for a cursor costs nearly as much as the append. A heartbeat skips the check, unless the spool or
 * the journal shows that someone has been deleting files since the attempt's last report. */
static int write_update(const struct journal_writer *writer, struct round *round, const struct update *update,
                        struct live_journal *journal) {
    bool skip_cursors =
        update->report->heartbeat && update->first_seq == update->report->head.seq && journal->bytes > 0;
    int cursors = skip_cursors ? 0 : add_cursors(writer, update);
    struct journal_growth growth;
    int r = journal_append(&round->appender, &update->name, update->report, journal->bytes, &growth);
    if (skip_cursors && growth.before_bytes != journal->bytes)
        cursors = add_cursors(writer, update);
    round->added_blocks += prune_blocks(growth.after_bytes) - prune_blocks(growth.before_bytes);
    r = r ?: cursors;
    journal->bytes = r == 0 ? growth.after_bytes : 0;
    return r;
}

static struct live_journal *ensure_live(struct journal_writer *writer, const struct journal_name *name) {
    struct live_journal *journal;
    HASH_FIND_STR(writer->live, name->text, journal);
    if (!journal) {
        journal = NEW(struct live_journal);
        journal->name = *name;
        HASH_ADD_STR(writer->live, name.text, journal);
    }
    return journal;
}

/* Returns the first failure. With no folder nothing is written, but attempts that end must still be
 * forgotten. */
static int write_updates(struct journal_writer *writer, struct update_list *updates, int64_t *ret_blocks) {
    /* A round may hold only some of the workers, and all of their journals must fit. */
    int64_t workers = (int64_t)MAX(HASH_COUNT(writer->live), updates->count);
    int64_t bytes_max = MAX(writer->options.limit_bytes / MAX(JOURNAL_SHARE, 2 * workers), PRUNE_BLOCK_BYTES);
    struct round round = {{writer->folder, bytes_max, .directory_fd = -1}};

    int r = 0;
    FOREACH (update, updates->items, updates->count) {
        struct live_journal *journal = ensure_live(writer, &update->name);
        int written = writer->folder ? write_update(writer, &round, update, journal) : -ENOENT;
        update->journaled = written == 0;
        r = r ?: written;
        if (update->report->head.state != REPORT_RUNNING) {
            HASH_DEL(writer->live, journal);
            free(journal);
        }
    }
    journal_appender_done(&round.appender);
    *ret_blocks = round.added_blocks;
    return r;
}

static void prune(struct journal_writer *writer, int64_t blocks) {
    int64_t lost = prune_after_growth(
        writer->folder, blocks,
        (struct prune_limits){writer->options.limit_bytes, writer->options.archive_age_ns});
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
    /* The folder is opened for each round, since it may have been deleted. */
    free(TAKE_POINTER(writer->folder));
    int r = state_dir_open(writer->state_dir, &writer->folder, &error);
    FOREACH (spool, writer->options.spools, writer->options.spool_count)
        if (!spool_exists(spool))
            forget_sizes(writer);
    int64_t blocks;
    int written = write_updates(writer, updates, &blocks);
    if (r == 0 && written < 0)
        r = error_set(&error, written, "cannot write in %s: %m", writer->folder);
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
