#include "core/analysis/straggler_judge.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/units.h"

#define SLOW_RATIO 1.5
#define SLOW_EXCESS_NS 0.5e9
#define DATA_RATIO 1.5
#define DATA_EXCESS_BYTES 0x1p20
#define SKEW_DATA_RATIO 2.0
#define SKEW_EXCESS_NS 0.25e9
#define INPUT_RATIO 4.0
#define INPUT_EXCESS_BYTES 0x1p24
#define HOLD_UP_SHARE 0.25
#define BEHIND_SHARE 0.5
#define BEHIND_AGE_MIN_NS 2e9
#define BEHIND_DATA_MIN_BYTES 0x1p22
#define BEHIND_CPU_MIN_NS 1e9
#define SAME_AGE_RATIO 1.25
#define EXPLAINED_SHARE 0.3 /* of the extra time, for a cause to be named */

static const struct cause {
    enum finding_cause cause;
    const char *lead, *noun;
} causes[TRAITS] = {
    [TRAIT_CPU] = {CAUSE_MORE_CPU, "more computation, or a slower CPU", "of CPU time"},
    [TRAIT_GC] = {CAUSE_GC, "garbage collection", "of pauses"},
    [TRAIT_STARVED] = {CAUSE_CPU_STARVED, "starved of CPU", "waiting for one"},
    [TRAIT_STOPPED] = {CAUSE_STOPPED, "stopped by a signal", "stopped"},
    [TRAIT_DISK] = {CAUSE_DISK, "slow storage", "waiting for it"},
    [TRAIT_NETWORK] = {CAUSE_NETWORK, "the network, or a slow server", "waiting for it"},
    [TRAIT_PIPE] = {CAUSE_PIPE, "a slow program at the other end of a pipe", "waiting for it"},
    [TRAIT_LOCK] = {CAUSE_LOCK, "a lock on a file", "waiting for it"},
    [TRAIT_SLEEP] = {CAUSE_SLEEP, "sleeping, as between retries", "asleep"},
    [TRAIT_DATA] = {CAUSE_MORE_DATA, "more data", "of I/O"},
    [TRAIT_READ] = {CAUSE_MORE_DATA, "more data", "read"},
    [TRAIT_RECEIVED] = {CAUSE_MORE_DATA, "more data", "received"},
    [TRAIT_CLIENT_READ] = {CAUSE_MORE_DATA, "more data", "read"},
};

/* In place of a trait, where none is the cause. */
#define NO_CAUSE TRAIT_ELAPSED

/* What there is to explain: the worker did `work` times the norm's work, and took `extra_ns` too long. */
struct delay {
    double work, extra_ns;
};

/* How far a trait has grown beyond the work. A worker with three times the data has three times the pauses,
 * and they are not the cause. */
static double excess_ns(const struct peer *peer, const struct norm *norm, enum trait trait, double work) {
    if (trait == TRAIT_STARVED && work >= 1) /* waiting comes with running */
        work = fmax(work, peer->traits[TRAIT_CPU] / fmax(norm->traits[TRAIT_CPU], 1));
    return peer->traits[trait] - fmax(norm->traits[trait], 0) * work;
}

/* Of the traits from `first` to `last`, the one that explains most of the delay, if it explains a fair part.
 */
static enum trait explain(const struct peer *peer, const struct norm *norm, struct delay delay,
                          enum trait first, enum trait last) {
    enum trait best = NO_CAUSE;
    double most_ns = delay.extra_ns * EXPLAINED_SHARE;
    for (enum trait trait = first; trait <= last; trait++) {
        if (excess_ns(peer, norm, trait, delay.work) >= most_ns) {
            most_ns = excess_ns(peer, norm, trait, delay.work);
            best = trait;
        }
    }
    return best;
}

/* A program's start and its output can dwarf a difference in one kind of input, so each is looked at alone.
 * Output is not: a worker that serves data to the slow one sends the most. */
static enum trait skewed_input(const struct peer *peer, const struct norm *norm) {
    for (enum trait trait = TRAITS - 1; trait >= TRAIT_FIRST_INPUT; trait--)
        if (peer_stands_out(peer, norm, trait, INPUT_RATIO, INPUT_EXCESS_BYTES))
            return trait;
    return NO_CAUSE;
}

/* For a worker that took longer, or used more CPU time, than the norm. */
static enum trait cause_of_excess(const struct peer *peer, const struct norm *norm, enum likeness likeness) {
    const double *own = peer->traits, *usual = norm->traits;
    bool more_data = peer_stands_out(peer, norm, TRAIT_DATA, DATA_RATIO, DATA_EXCESS_BYTES);
    struct delay delay = {more_data ? own[TRAIT_DATA] / fmax(usual[TRAIT_DATA], 1) : 1,
                          fmax(own[TRAIT_ELAPSED] - usual[TRAIT_ELAPSED], own[TRAIT_CPU] - usual[TRAIT_CPU])};
    enum trait cause = explain(peer, norm, delay, TRAIT_GC, TRAIT_GC)
                           ?: explain(peer, norm, delay, TRAIT_STOPPED, TRAIT_STOPPED);
    enum trait input = likeness == LIKENESS_SAME ? skewed_input(peer, norm) : NO_CAUSE;
    /* Any chance difference in pauses would explain a delay that is hardly there. */
    if (input && !peer_stands_out(peer, norm, TRAIT_ELAPSED, SLOW_RATIO, SLOW_EXCESS_NS) &&
        !peer_stands_out(peer, norm, TRAIT_CPU, SLOW_RATIO, SKEW_EXCESS_NS))
        return input;
    enum trait data = input ?: more_data ? TRAIT_DATA : NO_CAUSE;
    /* Twice the data does not account for ten times the time. */
    bool data_suffices = data != TRAIT_DATA || own[TRAIT_ELAPSED] <= 2 * delay.work * usual[TRAIT_ELAPSED];
    if (cause || (data && data_suffices))
        return cause ?: data;
    return explain(peer, norm, delay, TRAIT_CPU, TRAIT_SLEEP) ?: data;
}

static struct units_text show(enum trait trait, double figure) {
    return trait >= TRAIT_DATA ? units_bytes(figure) : units_duration(figure);
}

/* Ends the sentence with the cause. */
static void add_finding(const struct peer *peer, const struct norm *norm, enum trait cause,
                        struct buffer *text, struct finding_list *findings) {
    if (cause == NO_CAUSE) {
        buffer_puts(text, "; its data, pauses, waits and CPU time do not explain it");
    } else {
        buffer_printf(text, "; likely cause: %s, with %s %s", causes[cause].lead,
                      show(cause, peer->traits[cause]).text, causes[cause].noun);
        if (!isnan(norm->traits[cause]))
            buffer_printf(text, " against %s", show(cause, norm->traits[cause]).text);
    }
    APPEND(findings,
           (struct finding){FINDING_STRAGGLER, causes[cause].cause, peer->report, buffer_take(text), NAN});
}

static void add_skew(const struct peer *peer, const struct norm *norm, enum trait input,
                     struct finding_list *findings) {
    const double *own = peer->traits, *usual = norm->traits;
    struct buffer text = {0};
    buffer_printf(&text, "%s more data than its peers: %s %s against a median of %s",
                  peer->report->state == REPORT_RUNNING ? "has" : "had", units_bytes(own[input]).text,
                  causes[input].noun, units_bytes(usual[input]).text);
    if (own[TRAIT_CPU] > usual[TRAIT_CPU])
        buffer_printf(&text, ", and %s of CPU against %s", units_duration(own[TRAIT_CPU]).text,
                      units_duration(usual[TRAIT_CPU]).text);
    APPEND(findings,
           (struct finding){FINDING_STRAGGLER, CAUSE_MORE_DATA, peer->report, buffer_take(&text), NAN});
}

static double waits_for_others_ns(const double *traits) {
    return traits[TRAIT_NETWORK] + traits[TRAIT_PIPE] + traits[TRAIT_LOCK];
}

/* Workers that wait for each other, or live as long as their job, all take the same time. Then the one that
 * holds the others up shows in its data, or in the time that it computed while they waited. */
static bool holds_others_up(const struct peer *peer, const struct norm *norm, enum likeness likeness) {
    const double *own = peer->traits, *usual = norm->traits;
    if (!norm->finished && own[TRAIT_ELAPSED] > usual[TRAIT_ELAPSED] * SAME_AGE_RATIO)
        return false;
    bool more_cpu = peer_stands_out(peer, norm, TRAIT_CPU, SLOW_RATIO, SKEW_EXCESS_NS);
    if (more_cpu && peer_stands_out(peer, norm, TRAIT_DATA, SKEW_DATA_RATIO, DATA_EXCESS_BYTES))
        return true;
    if (likeness != LIKENESS_SAME)
        return false;

    enum trait input = skewed_input(peer, norm);
    if (input)
        return own[TRAIT_CPU] - usual[TRAIT_CPU] >= SKEW_EXCESS_NS ||
               own[input] - usual[input] >= usual[TRAIT_READ] / 2;
    double part_ns = fmax(usual[TRAIT_ELAPSED] * HOLD_UP_SHARE, BEHIND_CPU_MIN_NS);
    bool same_age = own[TRAIT_ELAPSED] * SAME_AGE_RATIO >= usual[TRAIT_ELAPSED];
    return same_age && more_cpu && own[TRAIT_CPU] - usual[TRAIT_CPU] >= part_ns &&
           waits_for_others_ns(usual) - waits_for_others_ns(own) >= part_ns;
}

static bool find_excess(const struct peer *peer, const struct norm *norm, enum likeness likeness,
                        struct finding_list *findings) {
    bool slow = norm->finished && peer_stands_out(peer, norm, TRAIT_ELAPSED, SLOW_RATIO, SLOW_EXCESS_NS);
    if (!slow && !holds_others_up(peer, norm, likeness))
        return false;
    enum trait cause = cause_of_excess(peer, norm, likeness);
    /* A driver may well outlast its executors, computing or waiting for them. */
    bool expected = cause <= TRAIT_CPU || (cause >= TRAIT_FIRST_WAIT && cause < TRAIT_DATA);
    if (likeness == LIKENESS_DIFFERENT && expected)
        return false;
    if (!slow && cause >= TRAIT_FIRST_INPUT) {
        add_skew(peer, norm, cause, findings);
        return true;
    }
    enum trait trait = slow ? TRAIT_ELAPSED : TRAIT_CPU;
    bool running = peer->report->state == REPORT_RUNNING;
    const char *verb = slow ? (running ? "has run for" : "took") : (running ? "has used" : "used");
    struct buffer text = {0};
    buffer_printf(&text, "%s %s%s against a median of %s", verb, units_duration(peer->traits[trait]).text,
                  slow ? "" : " of CPU", units_duration(norm->traits[trait]).text);
    add_finding(peer, norm, cause, &text, findings);
    return true;
}

/* What its peers had done at its age. Their reports are not all of the same moment. */
static struct norm norm_at_age(const struct norm *norm, double age_ns) {
    struct norm scaled = *norm;
    FOREACH (trait, scaled.traits, TRAITS)
        *trait *= fmin(age_ns / norm->traits[TRAIT_ELAPSED], 1);
    return scaled;
}

/* Progress is the data moved or, failing that, the CPU time. */
static void find_lag(const struct peer *peer, const struct norm *all, struct finding_list *findings) {
    double age_ns = peer->traits[TRAIT_ELAPSED];
    if (age_ns < BEHIND_AGE_MIN_NS || age_ns * SAME_AGE_RATIO < all->traits[TRAIT_ELAPSED])
        return;
    struct norm norm = norm_at_age(all, age_ns);
    const double *own = peer->traits, *usual = norm.traits;
    bool has_data = usual[TRAIT_DATA] >= BEHIND_DATA_MIN_BYTES;
    enum trait progress =
        has_data && own[TRAIT_DATA] <= usual[TRAIT_DATA] * BEHIND_SHARE ? TRAIT_DATA : TRAIT_CPU;
    if (progress == TRAIT_CPU &&
        !(usual[TRAIT_CPU] >= BEHIND_CPU_MIN_NS && own[TRAIT_CPU] <= usual[TRAIT_CPU] * BEHIND_SHARE))
        return;

    double work = own[progress] / usual[progress];
    struct delay delay = {work, age_ns * (1 - work)};
    enum trait cause = explain(peer, &norm, delay, TRAIT_GC, TRAIT_GC)
                           ?: explain(peer, &norm, delay, TRAIT_CPU, TRAIT_SLEEP);
    /* One that keeps up in data on less CPU time may just be faster, and then wait for the others. */
    bool by_choice = cause == TRAIT_NETWORK || cause == TRAIT_PIPE || cause == TRAIT_SLEEP;
    if (progress == TRAIT_CPU && (cause == NO_CAUSE || (has_data && by_choice)))
        return;
    struct buffer text = {0};
    buffer_printf(&text, "is far behind: in %s it has %s %s%s against a median of %s",
                  units_duration(age_ns).text, progress == TRAIT_DATA ? "moved" : "used",
                  show(progress, own[progress]).text, progress == TRAIT_DATA ? "" : " of CPU",
                  show(progress, usual[progress]).text);
    add_finding(peer, &norm, cause, &text, findings);
}

void straggler_judge(const struct peer *peer, const struct norm *norm, enum likeness likeness,
                     struct finding_list *findings) {
    assert(peer && norm && findings);
    if (!find_excess(peer, norm, likeness, findings) && likeness == LIKENESS_SAME &&
        peer->report->state == REPORT_RUNNING)
        find_lag(peer, norm, findings);
}
