/* The reports that one destination has yet to get, kept in step with its spool. The latest reports are held
 * in memory too, so pushing works without a state directory. */
#pragma once

#include <uthash.h>

#include "agent/output.h"
#include "agent/push/receiver.h"
#include "agent/state/spool.h"

/* One attempt. */
struct backlog_entry {
    struct journal_name name;
    int64_t done_seq;               /* nothing up to this needs sending; -1 if not known */
    int64_t cursor_seq;             /* what its cursor says, which may be less than `done_seq` */
    int64_t written_ns;             /* as in its cursor, if another agent made that; else INT64_MAX */
    struct packed_report *latest;   /* NULL when it has been sent, or is only in the journal */
    struct packed_report *previous; /* the last one sent to an ordered receiver */
    bool pending;                   /* it has reports to send */
    bool journaled;                 /* its latest report is in its journal */
    bool unchecked;                 /* `done_seq` came from a cursor without a checksum */
    bool adopted;                   /* it is from an agent that has ended, so its latest report is its last */
    UT_hash_handle hh;
};

struct backlog {
    const struct receiver *receiver;
    struct spool *spool;
    struct output_counters *counters;
    struct backlog_entry *table; /* oldest first */
    size_t pending_count;
};

/* What is still pending stays in the spool. */
void backlog_done(struct backlog *backlog);

void backlog_add_update(struct backlog *backlog, const struct update *update);

/* Adds the cursors, and puts the table in the order of their journals' age. */
void backlog_add_cursors(struct backlog *backlog, const struct cursor_list *cursors);

bool backlog_is_pending(const struct backlog *backlog);

/* The oldest pending entry, or NULL. The later entries follow through `hh.next`. */
struct backlog_entry *backlog_first_pending(const struct backlog *backlog);

/* Would all that is pending outlive this process? */
bool backlog_is_spooled(const struct backlog *backlog);

/* For a long wait: syncs the final reports that are in the spool, and frees their copies in memory. */
void backlog_spill(struct backlog *backlog);

/* Adds the reports that a pending entry stands for, oldest first. If there is none the entry is freed, and
 * the result says why: 0 if nothing was left to send; -EBADMSG if the journal is damaged; any other error if
 * it cannot be read now, in which case its cursor stays for another agent or `flush`. */
int backlog_collect(struct backlog *backlog, struct backlog_entry *entry, struct packed_list *reports);

/* If this is an attempt's last report and the spool has it, leaves it there for `flush`, frees its entry, and
 * returns true. */
bool backlog_leave_in_spool(struct backlog *backlog, const struct push_item *item);

/* Notes that a report needs no more sending. With an attempt's last report, its entry is freed. */
void backlog_mark_done(struct backlog *backlog, const struct push_item *item);
