/* Totals over a tree whose processes come and go.
 *
 * When a parent reaps a child, the kernel adds all that the child used to the parent's account of its
 * children. So each process has an `own` part, which is counted as it is seen, and a `gathered` part, in
 * which children arrive. What arrives, less what was known of the children that left, is usage that no
 * sample saw. That balance dips when a child is found gone before its parent has been read again, but with
 * parents read first it is never too high, so its highest value is the one to believe. The kernel mixes a
 * process's own I/O with its children's, so all I/O is `gathered`. */
#pragma once

#include "collectors/snapshot.h"

/* The kernel shows the user time and the system time of reaped children in whole ticks, each rounded down. */
#define ROUNDING_TICKS 2

struct account {
    struct usage own, gathered;
};

/* Starts as {0}. */
struct ledger {
    struct usage seen, balance, unseen;
    struct usage missing; /* left with a child and never arrived: evidence that the totals are too low */
    int64_t allowance_ns; /* what ledger_allow_for_rounding has taken off the balance */
};

/* An account has grown. */
void ledger_credit(struct ledger *ledger, const struct account *before, const struct account *after);

/* A process has gone, and its account is expected to arrive in another of the tree's. */
void ledger_expect(struct ledger *ledger, const struct account *last);

/* An account's past is left out of the totals, but the kernel may hide up to `rounding_ns` of that past and
 * show it later. So much of what arrives is not counted. */
void ledger_allow_for_rounding(struct ledger *ledger, int64_t rounding_ns);

/* Ends a sample. `settled` says that nothing can be on its way between accounts, so a balance that is still
 * short is written off, or it would hide later usage. The kernel rounds children's CPU time down, by up to
 * `rounding_ns` over the tree. */
void ledger_close(struct ledger *ledger, bool settled, int64_t rounding_ns);

struct usage ledger_total(const struct ledger *ledger);

/* How far the accounts have moved. Unlike the total, this dips and rises in step with their sum. */
struct usage ledger_movement(const struct ledger *ledger);
