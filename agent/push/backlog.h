/* What is owed to one destination, kept in step with its spool. The latest reports are held in memory too,
 * so pushing works without a state directory. */
#pragma once

#include "agent/engine/output_thread.h"
#include "agent/state/spool.h"

/* What is owed for one attempt. */
struct debt {
    struct journal_name name;
    int64_t settled_seq;            /* nothing up to this needs sending; -1 if not known */
    int64_t written_ns;             /* as in its cursor, if another agent made that; else INT64_MAX */
    struct packed_report *latest;   /* NULL when it has been sent, or is only in the journal */
    struct packed_report *previous; /* the last one sent to an ordered receiver */
    bool pending;
    bool journaled;
    bool unchecked; /* `settled_seq` came from a cursor without a checksum */
    bool orphan;    /* its agent has gone, so its latest report is its last */
    UT_hash_handle hh;
};

struct debts {
    const struct receiver *receiver;
    struct spool *spool;
    struct output_tally *tally;
    struct debt *table; /* oldest first */
};

/* What is still pending stays in the spool. */
void debts_done(struct debts *debts);

void debts_add_update(struct debts *debts, const struct update *update);

/* Adds the cursors, and puts the table in the order of their journals' age. */
void debts_add_cursors(struct debts *debts, const struct cursor_list *cursors);

bool debts_are_pending(const struct debts *debts);

/* Would all that is pending outlive this process? */
bool debts_are_spooled(const struct debts *debts);

/* For a long wait: syncs the final reports that are in the spool, and frees their copies in memory. */
void debts_shed(struct debts *debts);

/* Adds the reports that a pending debt stands for, oldest first. If there is none the debt is freed, and the
 * result says why: 0 if nothing was left to send; -EBADMSG if the journal is damaged; any other error if it
 * cannot be read now, in which case its cursor stays for another agent or `flush`. */
int debts_collect(struct debts *debts, struct debt *debt, struct packed_list *reports);

/* If this is an attempt's last report and the spool has it, leaves it there for `flush`, frees its debt, and
 * returns true. */
bool debts_set_aside(struct debts *debts, const struct parcel *parcel);

/* Notes that a report needs no more sending. With an attempt's last report, its debt is freed. */
void debts_settle(struct debts *debts, const struct parcel *parcel);
