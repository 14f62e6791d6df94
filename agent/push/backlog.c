#include "agent/push/backlog.h"

/* Past this many attempts, a new one leaves the oldest to the spool, which the state limit bounds. */
#define DEBTS_MAX 20000

static bool has_spool(const struct debts *debts) {
    return spool_is_usable(debts->spool);
}

static void forget(struct debts *debts, struct debt *debt) {
    HASH_DEL(debts->table, debt);
    packed_report_unref(debt->latest);
    packed_report_unref(debt->previous);
    free(debt);
}

static void discharge(struct debts *debts, struct debt *debt) {
    if (has_spool(debts))
        spool_remove_cursor(debts->spool, &debt->name);
    forget(debts, debt);
}

void debts_done(struct debts *debts) {
    while (debts->table) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses track of the head in HASH_DEL
        if (!debts->table->pending && has_spool(debts) && debts->spool->locked)
            discharge(debts, debts->table);
        else
            forget(debts, debts->table);
    }
}

static struct debt *find(const struct debts *debts, const struct journal_name *name) {
    struct debt *debt;
    HASH_FIND_STR(debts->table, name->text, debt);
    return debt;
}

static struct debt *add(struct debts *debts, const struct journal_name *name, int64_t settled_seq) {
    struct debt *debt = NEW(struct debt);
    *debt = (struct debt){*name, settled_seq, .written_ns = INT64_MAX, .pending = true, .journaled = true};
    HASH_ADD_STR(debts->table, name.text, debt);
    return debt;
}

void debts_add_update(struct debts *debts, const struct update *update) {
    struct debt *debt = find(debts, &update->name);
    if (!debt) {
        struct debt *oldest = debts->table;
        if (oldest && HASH_COUNT(oldest) >= DEBTS_MAX) {
            debts->tally->dropped_reports += oldest->pending && !oldest->journaled;
            forget(debts, oldest);
        }
        debt = add(debts, &update->name, update->first_seq - 1);
        /* A resumed attempt's cursor may have just been removed along with what its last agent left. */
        if (has_spool(debts))
            spool_add_cursor(debts->spool, &debt->name, debt->settled_seq);
    }
    packed_report_unref(debt->latest);
    debt->latest = packed_report_ref(update->report);
    debt->settled_seq = MIN(debt->settled_seq, update->first_seq - 1);
    debt->journaled = update->journaled;
    debt->pending = true;
    debt->orphan = debt->unchecked = false;
}

/* This agent's own attempts come last, in the order in which they were added. */
static int compare_ages(const struct debt *left, const struct debt *right) {
    return (left->written_ns > right->written_ns) - (left->written_ns < right->written_ns);
}

void debts_add_cursors(struct debts *debts, const struct cursor_list *cursors) {
    if (cursors->count == 0)
        return;
    FOREACH (cursor, cursors->items, cursors->count) {
        if (find(debts, &cursor->name))
            continue;
        struct debt *debt = add(debts, &cursor->name, cursor->seq);
        debt->orphan = debts->spool->locked;
        debt->unchecked = cursor->unchecked;
        debt->written_ns = cursor->written_ns;
    }
    HASH_SORT(debts->table, compare_ages);
}

bool debts_are_pending(const struct debts *debts) {
    for (const struct debt *debt = debts->table; debt; debt = debt->hh.next)
        if (debt->pending)
            return true;
    return false;
}

bool debts_are_spooled(const struct debts *debts) {
    for (const struct debt *debt = debts->table; debt; debt = debt->hh.next)
        if (debt->pending && !debt->journaled)
            return false;
    return true;
}

void debts_shed(struct debts *debts) {
    if (!has_spool(debts))
        return;
    bool synced = false;
    for (struct debt *debt = debts->table; debt; debt = debt->hh.next) {
        if (debt->journaled && debt->latest && debt->latest->head.state != REPORT_RUNNING &&
            spool_sync_journal(debts->spool, &debt->name) == 0) {
            packed_report_unref(TAKE_POINTER(debt->latest));
            synced = true;
        }
    }
    if (synced)
        spool_sync(debts->spool);
}

/* Has its journal no whole report at all, as after a power cut? */
static bool is_damaged(const struct debts *debts, const struct debt *debt) {
    CLEANUP(report_unrefp) struct report *latest = NULL;
    return journal_read_latest(debts->spool->folder, &debt->name, &latest) < 0;
}

static int read_journal(const struct debts *debts, const struct debt *debt, int64_t after_seq,
                        size_t count_max, struct packed_list *into) {
    CLEANUP(report_list_done) struct report_list reports = {0};
    int r = journal_read(debts->spool->folder, &debt->name, after_seq, count_max, &reports);
    FOREACH (report, reports.items, reports.count)
        APPEND(into, report_pack(*report));
    return r;
}

int debts_collect(struct debts *debts, struct debt *debt, struct packed_list *reports) {
    int r = 0;
    if (has_spool(debts) && (!debt->latest || debt->latest->head.seq - 1 > debt->settled_seq))
        r = read_journal(debts, debt, debt->settled_seq, debts->receiver->backlog_max, reports);
    if (debt->latest) {
        while (reports->count > 0 && reports->items[reports->count - 1]->head.seq >= debt->latest->head.seq)
            packed_report_unref(reports->items[--reports->count]);
        APPEND(reports, packed_report_ref(debt->latest));
    }
    /* A cursor that cannot be checked may save the repeat of history, but never that of the last report. */
    if (reports->count == 0 && r == 0 && debt->unchecked) {
        debt->settled_seq = -1;
        r = read_journal(debts, debt, -1, 1, reports);
    }
    if (reports->count > 0)
        return 0;
    if (r < 0 && r != -ENOENT) {
        forget(debts, debt);
        return r;
    }
    /* A live agent makes the cursor first, so its journal may be yet to come. */
    if (!debts->spool->locked) {
        forget(debts, debt);
        return 0;
    }
    bool damaged = r == 0 && is_damaged(debts, debt);
    discharge(debts, debt);
    return damaged ? -EBADMSG : 0;
}

static bool is_last(const struct parcel *parcel) {
    return parcel->latest && (parcel->debt->orphan || parcel->report->head.state != REPORT_RUNNING);
}

bool debts_set_aside(struct debts *debts, const struct parcel *parcel) {
    if (!is_last(parcel) || !parcel->debt->journaled || !has_spool(debts))
        return false;
    spool_mark_refused(debts->spool, &parcel->debt->name);
    if (!parcel->debt->orphan) {
        spool_sync_journal(debts->spool, &parcel->debt->name);
        spool_sync(debts->spool);
    }
    forget(debts, parcel->debt);
    return true;
}

void debts_settle(struct debts *debts, const struct parcel *parcel) {
    struct debt *debt = parcel->debt;
    struct packed_report *report = parcel->report;
    /* Reports that were superseded, and passed over. */
    if (debts->receiver->backlog_max > 1 && debt->settled_seq >= 0)
        debts->tally->dropped_reports += report->head.seq - debt->settled_seq - 1;
    debt->settled_seq = report->head.seq;

    if (is_last(parcel)) {
        discharge(debts, debt);
        return;
    }
    if (has_spool(debts))
        spool_move_cursor(debts->spool, &debt->name, report->head.seq);
    if (debts->receiver->ordered) {
        packed_report_unref(debt->previous);
        debt->previous = packed_report_ref(report);
    }
    if (parcel->latest) {
        packed_report_unref(TAKE_POINTER(debt->latest));
        debt->pending = false;
    }
}
