/* What is known of one process, from samples, from events, or from both.
 *
 * When a parent reaps a child, the kernel adds all that the child used to the parent's `gathered`. Each child
 * with a record adds the same to the parent's `accounted` as it ends. The difference is what the parent's
 * children used unseen. For example, a shell has run two children, and times are in ms:
 *
 *   sort was last sampled at 900, and ended at 1000      gathered   1000 + 40
 *   cat used 40 between two samples                      accounted   900         unseen 140
 *
 * The rows are then "sort" with 900, and "(short-lived children of sh)" with 140. */
#pragma once

#include "collectors/programs/naming.h"
#include "core/model/ending.h"

enum amount {
    AMOUNT_CPU_NS,
    AMOUNT_READ_BYTES,
    AMOUNT_WRITE_BYTES,
    AMOUNTS,
};

struct amounts {
    int64_t of[AMOUNTS];
};

static inline void amounts_add(struct amounts *to, struct amounts from) {
    for (int amount = 0; amount < AMOUNTS; amount++)
        to->of[amount] += from.of[amount];
}

/* How far `a` is above `b`, or 0. */
static inline struct amounts amounts_above(struct amounts a, struct amounts b) {
    for (int amount = 0; amount < AMOUNTS; amount++)
        a.of[amount] = MAX(a.of[amount] - b.of[amount], 0);
    return a;
}

static inline void amounts_raise(struct amounts *to, struct amounts floor) {
    amounts_add(to, amounts_above(floor, *to));
}

struct program_record {
    pid_t pid;
    int threads;                   /* that perf has seen begin and not end */
    uint64_t order;                /* a child's is higher than its parent's */
    const struct process *process; /* NULL unless samples see it alive */
    struct program_record *parent; /* NULL once that has ended */
    int64_t started_ns;
    int64_t next_child_ns; /* the start of the first child that it has had since the sample before, if later
                              than that */
    int64_t executed_ns;   /* when an event last told of an exec */
    int64_t ended_ns;      /* 0 until it is known to have ended; an estimate unless `end_is_timed` */
    int64_t expires_ns;    /* when to stop waiting for the event of its end */
    struct report_exit exit;

    struct program_name name;
    struct naming *naming;
    int64_t stack_address; /* at the last naming; it changes at each exec */
    char kernel_name[16];

    struct amounts own;     /* since it began */
    struct amounts counted; /* the part of `own` from before the attempt, or that is under an earlier name */
    struct amounts gathered, accounted;
    struct amounts unseen_before;   /* at the sample before */
    struct amounts all_io, live_io; /* at the last reading: with its children, and of its live threads */
    struct amounts growth;          /* of `own`, in the last interval in which it ran */
    int64_t read_ns, growth_ns;     /* when that interval ended, and how long it was */
    struct amounts
        claimed; /* while settling: what its ended descendants can have used since their last sample */
    int64_t estimated_ns; /* CPU time that it gathered unseen, and that was shared out among them */
    int64_t children_faults, threads_cpu_ns;
    int64_t rss_peak_bytes, footprint_peak_bytes;

    unsigned children, children_just_ended;
    struct program_record *only_child; /* its first child, until that ends or it has a second */
    char *only_child_command; /* interned: what that child's step would be called, once it has ended */
    struct open_step *step;   /* the innermost one that it is part of, or NULL */
    int8_t step_level;        /* at which its children are steps, or -1 */

    bool forked;       /* it has not called exec */
    bool followed;     /* an event told of its start, so events tell of its execs, its children and its end */
    bool end_is_timed; /* an event told of its end */
    bool end_is_guessed; /* nor did anything that its parent did next */
    bool io_is_whole;    /* the kernel tracer has given its last figures */
    bool sampled, io_known, retired;
    bool numbered; /* it is among its row's processes already */
    bool awaits_parents_name;
    bool inspected;  /* /proc has been asked for its name since its last exec */
    bool under_perf; /* perf has been tried on it, or on a process that it came from */
};

/* What it has used under its present name. */
static inline struct amounts record_used(const struct program_record *record) {
    return amounts_above(record->own, record->counted);
}

static inline struct amounts record_unseen(const struct program_record *record) {
    return amounts_above(record->gathered, record->accounted);
}

/* All that its parent gathers from it. */
static inline struct amounts record_total(const struct program_record *record) {
    struct amounts total = record->accounted;
    amounts_raise(&total, record->gathered);
    amounts_add(&total, record->own);
    return total;
}

/* A shell that runs a script is named for it, which says more than its children's names would. */
bool record_is_wrapper(const struct program_record *record);

/* What a step that begins with it is called: its own command, or that of its only child if it is a wrapper.
 */
const char *record_command(const struct program_record *record);

/* Takes the figures of a sample. With `with_children`, it also follows what its children have used. */
void record_read(struct program_record *record, const struct process *process, bool with_children);

/* Likewise for the last figures of the command of `run`. */
void record_read_end(struct program_record *record, const struct command_end *end, bool with_children);

/* For a last high-water mark, whose rise is taken to be all footprint. */
void record_raise_peak(struct program_record *record, int64_t rss_bytes);

void record_free(struct program_record *record);
