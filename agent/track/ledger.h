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

struct account {
    struct usage own, gathered;
};

/* Starts as {0}. */
struct ledger {
    struct usage seen, balance, unseen;
    struct usage missing; /* left with a child and never arrived: evidence that the totals are too low */
};

/* An account has grown. */
void ledger_credit(struct ledger *ledger, const struct account *before, const struct account *after);

/* A process has gone, and its account is expected to arrive in another of the tree's. */
void ledger_hand_over(struct ledger *ledger, const struct account *last);

/* Ends a sample. `settled` says that nothing can be on its way between accounts, so a balance that is still
 * short is written off, or it would hide later usage. The kernel rounds children's CPU time down, by up to
 * `rounding_ns` over the tree. */
void ledger_close(struct ledger *ledger, bool settled, int64_t rounding_ns);

struct usage ledger_total(const struct ledger *ledger);
