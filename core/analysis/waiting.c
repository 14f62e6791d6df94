#include "core/analysis/waiting.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/units.h"

#define WAITING_SHARE 0.5
#define CAUSE_SHARE 0.25

/* Of more workers that wait for the same, only the one that waited most is named. */
#define NAMED_MAX 3

static const struct wait {
    enum wall_state state;
    enum finding_cause cause;
    double least_ns;
    const char *what, *remedy;
} waits[] = {
    /* An idle server's report looks like that of a client whose server is stuck. */
    {WALL_NETWORK, CAUSE_NETWORK, 3e9, "waiting for the network",
     "unless it is a server waiting for requests, look at what it talks to, since more cores will not help"},
    {WALL_DISK, CAUSE_DISK, 3e9, "waiting for storage",
     "faster storage or less I/O would help, and more cores would not"},
    {WALL_PIPE, CAUSE_PIPE, 3e9, "waiting on a pipe", "the program at the other end sets its pace"},
    {WALL_LOCK, CAUSE_LOCK, 3e9, "waiting for a lock on a file", "lslocks shows who holds one"},
    {WALL_STOPPED, CAUSE_STOPPED, 3e9, "stopped", "a signal, a debugger or a frozen cgroup held it"},
    {WALL_THROTTLED, CAUSE_THROTTLED, 3e9, "held back by its CPU quota",
     "raise the quota, or run fewer threads"},
    /* A short job can meet a busy moment on any host, and a short sleep is meant. */
    {WALL_CPU_WAIT, CAUSE_CPU_STARVED, 30e9, "waiting for a CPU",
     "other work holds the CPUs that it may use"},
    {WALL_SLEEP, CAUSE_SLEEP, 60e9, "asleep",
     "unless it is a service that rests between rounds, look for a poll or a retry with a long pause"},
};

/* The longest wait if it is worth telling, or else NULL. */
static const struct wait *main_wait(const struct report *report) {
    double elapsed_ns = figure_of(&report->measures.counters, WALL_SERIES), waited_ns = 0;
    double longest_ns = elapsed_ns * CAUSE_SHARE;
    const struct wait *longest = NULL;
    FOREACH (wait, waits, ELEMENTSOF(waits)) {
        double ns = figure_wall_ns(report, wait->state);
        waited_ns += ns;
        /* A service sleeps between its rounds for as long as it runs. */
        bool meant = wait->state == WALL_SLEEP && (report->state != REPORT_EXITED || ns < wait->least_ns);
        if (ns >= longest_ns && !meant) {
            longest = wait;
            longest_ns = ns;
        }
    }
    return longest && longest_ns >= longest->least_ns && waited_ns >= elapsed_ns * WAITING_SHARE ? longest
                                                                                                 : NULL;
}

static void add_finding(const struct report *report, const struct wait *wait, size_t others,
                        struct finding_list *findings) {
    double ns = figure_wall_ns(report, wait->state);
    struct buffer text = {0};
    buffer_printf(
        &text, "%s %.0f%% of its time %s (%s)", report->state == REPORT_RUNNING ? "has spent" : "spent",
        100 * ns / figure_of(&report->measures.counters, WALL_SERIES), wait->what, units_duration(ns).text);
    if (others > 0)
        buffer_printf(&text, ", the longest of %s workers with that wait",
                      units_count((int64_t)others + 1).text);
    buffer_printf(&text, "; %s", wait->remedy);
    APPEND(findings, (struct finding){FINDING_WAITING, wait->cause, report, buffer_take(&text), NAN});
}

struct waiters {
    const struct report *first[NAMED_MAX], *longest;
    size_t count;
};

static void add_waiter(struct waiters *waiters, const struct report *report, enum wall_state state) {
    if (waiters->count < NAMED_MAX)
        waiters->first[waiters->count] = report;
    if (waiters->count++ == 0 || figure_wall_ns(report, state) > figure_wall_ns(waiters->longest, state))
        waiters->longest = report;
}

void waiting_find(const struct group_list *workers, struct finding_list *findings) {
    assert(workers && findings);
    struct waiters all[ELEMENTSOF(waits)] = {0};
    FOREACH (attempts, workers->items, workers->count) {
        const struct report *report = group_latest(attempts);
        const struct wait *wait = main_wait(report);
        if (wait)
            add_waiter(&all[wait - waits], report, wait->state);
    }
    for (size_t i = 0; i < ELEMENTSOF(waits); i++) {
        if (all[i].count > NAMED_MAX)
            add_finding(all[i].longest, &waits[i], all[i].count - 1, findings);
        FOREACH (report, all[i].first, all[i].count > NAMED_MAX ? 0 : all[i].count)
            add_finding(*report, &waits[i], 0, findings);
    }
}
