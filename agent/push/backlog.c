#include "agent/push/backlog.h"

#include <assert.h>

#include "agent/pacing.h"
#include "core/model/extremes.h"

/* Past this many attempts, a new one leaves the oldest to the spool, which the state limit bounds. */
#define BACKLOG_MAX 20000

/* How many acknowledged heartbeats a cursor may lag by. */
#define CURSOR_LAG_MAX 5

static bool has_spool(const struct backlog *backlog) {
    return spool_is_usable(backlog->spool);
}

static void forget(struct backlog *backlog, struct backlog_entry *entry) {
    HASH_DEL(backlog->table, entry);
    backlog->pending_count -= entry->pending;
    packed_report_unref(entry->latest);
    packed_report_unref(entry->previous);
    free(entry);
}

static void remove_with_cursor(struct backlog *backlog, struct backlog_entry *entry) {
    if (has_spool(backlog))
        spool_remove_cursor(backlog->spool, &entry->name);
    forget(backlog, entry);
}

static void move_cursor(struct backlog *backlog, struct backlog_entry *entry) {
    if (!has_spool(backlog))
        return;
    spool_move_cursor(backlog->spool, &entry->name, entry->done_seq);
    entry->cursor_seq = entry->done_seq;
}

void backlog_done(struct backlog *backlog) {
    assert(backlog);
    while (backlog->table) {
        struct backlog_entry *entry = backlog->table;
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses track of the head in HASH_DEL
        if (!entry->pending && has_spool(backlog) && backlog->spool->locked) {
            remove_with_cursor(backlog, entry);
            continue;
        }
        if (entry->cursor_seq < entry->done_seq)
            move_cursor(backlog, entry);
        forget(backlog, entry);
    }
}

static struct backlog_entry *find(const struct backlog *backlog, const struct journal_name *name) {
    struct backlog_entry *entry;
    HASH_FIND_STR(backlog->table, name->text, entry);
    return entry;
}

static struct backlog_entry *add(struct backlog *backlog, const struct journal_name *name, int64_t done_seq) {
    struct backlog_entry *entry = NEW(struct backlog_entry);
    *entry = (struct backlog_entry){*name,           done_seq,         done_seq, .written_ns = INT64_MAX,
                                    .pending = true, .journaled = true};
    HASH_ADD_STR(backlog->table, name.text, entry);
    backlog->pending_count++;
    return entry;
}

void backlog_add_update(struct backlog *backlog, const struct update *update) {
    assert(backlog);
    assert(update);
    struct backlog_entry *entry = find(backlog, &update->name);
    if (!entry) {
        struct backlog_entry *oldest = backlog->table;
        if (oldest && HASH_COUNT(oldest) >= BACKLOG_MAX) {
            backlog->counters->dropped_reports += oldest->pending && !oldest->journaled;
            forget(backlog, oldest);
        }
        entry = add(backlog, &update->name, update->first_seq - 1);
        /* A resumed attempt's cursor may have just been removed along with what its last agent left. */
        if (has_spool(backlog))
            spool_add_cursor(backlog->spool, &entry->name, entry->done_seq);
    }
    /* A report that is in the journal will be read back from there. */
    if (entry->journaled && has_spool(backlog))
        packed_report_unref(TAKE_POINTER(entry->latest));
    extremes_supersede(&entry->latest, update->report);
    entry->done_seq = MIN(entry->done_seq, update->first_seq - 1);
    entry->journaled = update->journaled;
    backlog->pending_count += !entry->pending;
    entry->pending = true;
    entry->adopted = entry->unchecked = false;
}

/* This agent's own attempts come last, in the order in which they were added. */
static int compare_ages(const struct backlog_entry *left, const struct backlog_entry *right) {
    return (left->written_ns > right->written_ns) - (left->written_ns < right->written_ns);
}

void backlog_add_cursors(struct backlog *backlog, const struct cursor_list *cursors) {
    assert(backlog);
    assert(cursors);
    if (cursors->count == 0)
        return;
    FOREACH (cursor, cursors->items, cursors->count) {
        if (find(backlog, &cursor->name))
            continue;
        struct backlog_entry *entry = add(backlog, &cursor->name, cursor->seq);
        entry->adopted = backlog->spool->locked;
        entry->unchecked = cursor->unchecked;
        entry->written_ns = cursor->written_ns;
    }
    HASH_SORT(backlog->table, compare_ages);
}

bool backlog_is_pending(const struct backlog *backlog) {
    assert(backlog);
    return backlog->pending_count > 0;
}

/* The search runs from the end, so that a new worker's lone report does not cost a walk over all the others.
 */
struct backlog_entry *backlog_first_pending(const struct backlog *backlog) {
    assert(backlog);
    if (backlog->pending_count == 0)
        return NULL;
    const UT_hash_table *table = backlog->table->hh.tbl;
    struct backlog_entry *entry = ELMT_FROM_HH(table, table->tail);
    for (size_t earlier = backlog->pending_count; (earlier -= entry->pending) > 0;)
        entry = entry->hh.prev;
    return entry;
}

bool backlog_is_spooled(const struct backlog *backlog) {
    assert(backlog);
    for (const struct backlog_entry *entry = backlog->table; entry; entry = entry->hh.next)
        if (entry->pending && !entry->journaled)
            return false;
    return true;
}

void backlog_spill(struct backlog *backlog) {
    assert(backlog);
    if (!has_spool(backlog))
        return;
    bool synced = false;
    for (struct backlog_entry *entry = backlog->table; entry; entry = entry->hh.next) {
        if (entry->journaled && entry->latest && entry->latest->head.state != REPORT_RUNNING &&
            spool_sync_journal(backlog->spool, &entry->name) == 0) {
            packed_report_unref(TAKE_POINTER(entry->latest));
            synced = true;
        }
    }
    if (synced)
        spool_sync(backlog->spool);
}

/* Has its journal no whole report at all, as after a power cut? */
static bool is_damaged(const struct backlog *backlog, const struct backlog_entry *entry) {
    CLEANUP(report_unrefp) struct report *latest = NULL;
    return journal_read_latest(backlog->spool->folder, &entry->name, &latest) < 0;
}

static int read_journal(const struct backlog *backlog, const struct backlog_entry *entry, int64_t after_seq,
                        size_t count_max, struct packed_list *into) {
    CLEANUP(report_list_done) struct report_list reports = {0};
    int r = journal_read(backlog->spool->folder, &entry->name, after_seq, count_max, &reports);
    FOREACH (report, reports.items, reports.count)
        APPEND(into, report_pack(*report));
    return r;
}

int backlog_collect(struct backlog *backlog, struct backlog_entry *entry, struct packed_list *reports) {
    assert(backlog);
    assert(entry);
    assert(reports);
    int r = 0;
    if (has_spool(backlog) && (!entry->latest || entry->latest->head.seq - 1 > entry->done_seq))
        r = read_journal(backlog, entry, entry->done_seq, backlog->receiver->backlog_max, reports);
    if (entry->latest) {
        int64_t seq = entry->latest->head.seq;
        while (reports->count > 0 && reports->items[reports->count - 1]->head.seq > seq)
            packed_report_unref(reports->items[--reports->count]);
        /* The journal's copy of it may have the extremes of reports that were thinned out. */
        if (reports->count == 0 || reports->items[reports->count - 1]->head.seq < seq)
            APPEND(reports, NULL);
        extremes_supersede(&reports->items[reports->count - 1], entry->latest);
    }
    /* A cursor that cannot be checked may save the repeat of history, but never that of the last report. */
    if (reports->count == 0 && r == 0 && entry->unchecked) {
        entry->done_seq = -1;
        r = read_journal(backlog, entry, -1, 1, reports);
    }
    if (reports->count > 0)
        return 0;
    if (r < 0 && r != -ENOENT) {
        forget(backlog, entry);
        return r;
    }
    /* A live agent makes the cursor first, so its journal may be yet to come. */
    if (!backlog->spool->locked) {
        forget(backlog, entry);
        return 0;
    }
    bool damaged = r == 0 && is_damaged(backlog, entry);
    remove_with_cursor(backlog, entry);
    return damaged ? -EBADMSG : 0;
}

static bool is_last(const struct push_item *item) {
    return item->latest && (item->entry->adopted || item->report->head.state != REPORT_RUNNING);
}

bool backlog_leave_in_spool(struct backlog *backlog, const struct push_item *item) {
    assert(backlog);
    assert(item);
    if (!is_last(item) || !item->entry->journaled || !has_spool(backlog))
        return false;
    spool_mark_refused(backlog->spool, &item->entry->name);
    if (!item->entry->adopted) {
        spool_sync_journal(backlog->spool, &item->entry->name);
        spool_sync(backlog->spool);
    }
    forget(backlog, item->entry);
    return true;
}

/* A cursor that lags only makes reports repeat after a kill. With many workers, that is cheaper than a write
 * for each heartbeat. */
static bool cursor_may_lag(const struct backlog *backlog, const struct push_item *item) {
    return backlog->receiver->ignores_repeats && item->report->heartbeat &&
           HASH_COUNT(backlog->table) > PACING_FEW_WORKERS &&
           item->entry->done_seq - item->entry->cursor_seq <= CURSOR_LAG_MAX;
}

void backlog_mark_done(struct backlog *backlog, const struct push_item *item) {
    assert(backlog);
    assert(item);
    struct backlog_entry *entry = item->entry;
    struct packed_report *report = item->report;
    /* The reports between the two were superseded, and never sent. */
    if (backlog->receiver->backlog_max > 1 && entry->done_seq >= 0)
        backlog->counters->dropped_reports += report->head.seq - entry->done_seq - 1;
    entry->done_seq = report->head.seq;

    if (is_last(item)) {
        remove_with_cursor(backlog, entry);
        return;
    }
    if (!cursor_may_lag(backlog, item))
        move_cursor(backlog, entry);
    if (backlog->receiver->ordered) {
        packed_report_unref(entry->previous);
        entry->previous = packed_report_ref(report);
    }
    if (item->latest) {
        packed_report_unref(TAKE_POINTER(entry->latest));
        entry->pending = false;
        backlog->pending_count--;
    }
}
