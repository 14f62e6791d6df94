#include "collectors/process/wait_split.h"

#include <assert.h>
#include <string.h>

#include "core/base/clock.h"

/* After this many runnable looks in a row, time that the counters lack was not spent in a wait. The host's
 * hypervisor took it, or the thread is still queued, which the kernel counts only when the queueing ends. */
#define STREAK_LOOKS 10

/* In a window this short, the counters can lag by all of it. */
#define BRIEF_NS (200 * NS_PER_MS)

#define CREDIT_LOOKS 4
#define GC_CARRIED_MAX_NS (60 * NS_PER_S)

static void add_look(struct wait_split *split, struct split_look look, int64_t span_ns) {
    split->seen_ns[look.state] += span_ns;
    if (look.state == WALL_RUNNING) {
        split->thread_ns += (double)span_ns * MAX(look.threads, 1);
        split->process_ns += (double)span_ns * MAX(look.processes, 1);
    } else {
        split->last_wait = look.state;
    }
}

void wait_split_add(struct wait_split *split, struct split_look from, struct split_look to, int64_t span_ns) {
    assert(split && span_ns >= 0);
    add_look(split, from, span_ns / 2);
    add_look(split, to, span_ns - span_ns / 2);
    split->runnable_streak = to.state == WALL_RUNNING ? MIN(split->runnable_streak + 1, STREAK_LOOKS) : 0;
    split->looks++;
}

int64_t wait_split_window_ns(const struct wait_split *split) {
    assert(split);
    int64_t window_ns = 0;
    FOREACH (ns, split->seen_ns, WALL_STATES)
        window_ns += *ns;
    return window_ns;
}

static void update_means(struct wait_split *split) {
    double seen_ns = (double)split->seen_ns[WALL_RUNNING];
    if (seen_ns > 0) {
        split->mean_threads = (float)(split->thread_ns / seen_ns);
        split->mean_processes = (float)(split->process_ns / seen_ns);
    }
}

static int64_t divide(int64_t ns, float mean) {
    return mean > 1 ? (int64_t)((double)ns / mean) : ns;
}

/* The time in which at least one thread ran or queued. */
static int64_t active_ns_of(struct wait_split *split, const struct window_counts *counts, int64_t window_ns) {
    int64_t seen_ns = split->seen_ns[WALL_RUNNING];
    if (seen_ns == window_ns && (split->runnable_streak >= STREAK_LOOKS || window_ns < BRIEF_NS))
        return window_ns;
    int64_t demand_ns = MAX(counts->cpu_ns, counts->run_ns) + counts->queue_ns;
    if (counts->busiest_ns >= demand_ns - demand_ns / 10 && counts->busiest_ns > 0)
        return MIN(demand_ns, window_ns);

    /* The counters lack the queueing of threads that ended unseen, so the looks may know of more. Looks err
     * both ways, though, and taking the larger each time would keep only the errors of one. */
    int64_t active_ns = MIN(MAX(divide(demand_ns, split->mean_threads), counts->busiest_ns), window_ns);
    int64_t credit_ns = split->credit_ns + active_ns - seen_ns;
    split->credit_ns = MIN(MAX(credit_ns, 0), CREDIT_LOOKS * window_ns / MAX(split->looks, 1));
    return active_ns + MAX(-credit_ns, 0);
}

static int64_t take(int64_t *from_ns, int64_t wanted_ns) {
    int64_t taken_ns = MIN(*from_ns, MAX(wanted_ns, 0));
    *from_ns -= taken_ns;
    return taken_ns;
}

static void divide_active(struct wait_split *split, const struct window_counts *counts, int64_t active_ns) {
    int64_t *total_ns = split->total_ns;
    int64_t running_ns = take(&active_ns, counts->cpu_ns);

    /* A pause is counted when it ends, so a long one is placed in the windows that follow. One process's
     * pause does not hold up the others. */
    split->gc_ns = MIN(split->gc_ns + divide(counts->gc_ns, split->mean_processes), GC_CARRIED_MAX_NS);
    int64_t both_ns = running_ns + active_ns, gc_ns = take(&split->gc_ns, both_ns);
    int64_t queued_gc_ns = gc_ns > 0 ? (int64_t)((double)active_ns * ((double)gc_ns / (double)both_ns)) : 0;
    queued_gc_ns = take(&active_ns, MIN(queued_gc_ns, gc_ns));
    total_ns[WALL_GC] += queued_gc_ns + take(&running_ns, gc_ns - queued_gc_ns);

    total_ns[WALL_RUNNING] += running_ns;
    total_ns[WALL_THROTTLED] += take(&active_ns, counts->throttled_ns);
    total_ns[WALL_CPU_WAIT] += active_ns;
}

static void divide_waits(struct wait_split *split, int64_t waited_ns, int64_t window_ns) {
    int64_t seen_ns = window_ns - split->seen_ns[WALL_RUNNING], left_ns = waited_ns;
    for (enum wall_state state = WALL_RUNNING + 1; state < WALL_STATES && seen_ns > 0; state++) {
        double share = (double)split->seen_ns[state] / (double)seen_ns;
        split->total_ns[state] += take(&left_ns, (int64_t)((double)waited_ns * share));
    }
    split->total_ns[split->last_wait == WALL_RUNNING ? WALL_OTHER : split->last_wait] += left_ns;
}

void wait_split_close(struct wait_split *split, const struct window_counts *counts) {
    assert(split && counts);
    update_means(split);
    int64_t window_ns = wait_split_window_ns(split), active_ns = active_ns_of(split, counts, window_ns);
    divide_active(split, counts, active_ns);
    divide_waits(split, window_ns - active_ns, window_ns);
    memset(split->seen_ns, 0, sizeof(split->seen_ns));
    split->thread_ns = split->process_ns = split->looks = 0;
}
