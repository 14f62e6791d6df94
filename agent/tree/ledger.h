/* Adds up what a tree has used while its processes come and go.
 *
 * When a parent reaps a child, the kernel adds all that the child used to the parent's count for its
 * children. A sum over the live processes would therefore lose an orphan's usage, and a sum that remembered
 * ended processes would count each reaped child twice. So a process's account has two parts:
 *
 *   own       what the process itself has used      --- growth ---> seen    ---+
 *                                                                              +--> total
 *   gathered  what its reaped children have used    --- growth ---> balance    |
 *   the last account of a child that has gone       --- less -----> balance    |
 *                                                   highest so far: unseen  ---+
 *
 * `unseen` is the usage that no sample saw: the last moments of each child, and children that lived and ended
 * between two samples. For example, a shell has one child, and times are in ms:
 *
 *   sample  what it finds                                      seen  balance  unseen  total
 *   1       the child has used 100                              100        0       0    100
 *   2       the child has gone; the shell was read just before  100     -100       0    100
 *   3       the shell has gathered 130                          100       30      30    130
 *
 * A child can be reaped while we read the tree, as at sample 2. Because we read the parent first, the balance
 * may dip for one sample, but it is never too high. That is why its highest value is the one to believe.
 *
 * The kernel mixes a process's own I/O with its children's, so all I/O is `gathered`. */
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
    int64_t missing_cpu_ns; /* left with a child and never arrived: evidence that the totals are too low */
    int64_t allowance_ns;   /* what ledger_allow_for_rounding has taken off the balance */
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
