/* Where the elapsed time went. wait_tree.h looks at the tree, and wait_split.h does the arithmetic. This file
 * says when to look, and sees to it that every millisecond of the attempt is counted once. */
#include <stdlib.h>

#include "collectors/collector.h"
#include "collectors/process/wait_split.h"
#include "collectors/process/wait_tree.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/model/report.h"

/* Samples alone would place each change of state only to within an interval, and could keep step with a job
 * that works to a timer. So a small tree that has run lately gets glances between them, at random times. They
 * thin out as the attempt ages, since each change then matters less. */
#define GLANCES_PER_INTERVAL_MAX 15
#define GLANCES_PER_INTERVAL_MIN 3
#define GLANCES_PER_AGE 150
#define GLANCE_STEP_MIN_NS (50 * NS_PER_MS)
#define QUIET_INTERVALS 8

/* Each file that a glance reads puts off the next by this much for each worker that gets glances. That caps
 * their cost for the whole agent. Waking up costs about as much as a few files. */
#define PAUSE_PER_READ_NS (3 * NS_PER_MS)
#define READS_PER_WAKE_UP 4

#define WINDOW_MIN_NS (200 * NS_PER_MS)

static const char *const hidden_reason =
    "what a process waits for may not be read, so that time is under other; run as its user, or as root";
static const char *const late_reason =
    "the agent took no sample for a while, so the worker's waits in that time are under other";

struct waits {
    struct wait_tree tree;
    struct wait_split split;
    struct sighting last;
    int64_t interval_ns;
    int64_t began_ns; /* the attempt's start, on the monotonic clock */
    int64_t
        counted_ns; /* how much of the attempt is in the totals or the window, an earlier agent's included */
    int64_t cpu_ns, gc_ns, throttled_ns; /* the worker's totals when the window began */
    int64_t hidden_ns, late_ns;          /* of the time under `other` */
    bool marked;
    bool settled;                     /* `last` holds until the tree changes, and the window is closed */
    int64_t moved_ns, next_glance_ns; /* the latter is 0 while it gets none */
};

static unsigned glancing_workers;

static int64_t total_of(const struct measures *measures, const char *name) {
    struct value sum;
    return series_map_sum(&measures->counters, name, &sum) ? (int64_t)MIN(value_to_double(sum), 0x1p62) : 0;
}

static int64_t throttled_of(const struct measures *measures) {
    const struct value *value = series_map_get(&measures->counters, "stall_ns{cause=\"throttled\"}");
    return value ? (int64_t)MIN(value_to_double(*value), 0x1p62) : 0;
}

static int waits_open(const struct collector_context *context, void **ret_state, UNUSED struct error *error) {
    struct waits *waits = NEW(struct waits);
    waits->interval_ns = context->interval_ns;
    waits->gc_ns = total_of(&context->report->measures, "gc_pause_ns");
    waits->throttled_ns = throttled_of(&context->report->measures);
    *ret_state = waits;
    return 0;
}

static void set_next_glance(struct waits *waits, int64_t next_ns) {
    glancing_workers = glancing_workers + (next_ns != 0) - (waits->next_glance_ns != 0);
    waits->next_glance_ns = next_ns;
}

static void plan_glance(struct waits *waits, int64_t now_ns) {
    int64_t interval_ns = waits->interval_ns;
    int64_t step_ns = MIN(MAX(waits->counted_ns / GLANCES_PER_AGE, interval_ns / GLANCES_PER_INTERVAL_MAX),
                          interval_ns / GLANCES_PER_INTERVAL_MIN);
    int64_t pause_ns = (waits->last.reads + READS_PER_WAKE_UP) * PAUSE_PER_READ_NS * MAX(glancing_workers, 1);
    step_ns = MAX(MAX(step_ns, GLANCE_STEP_MIN_NS), pause_ns);
    waits->moved_ns = waits->last.moved ? now_ns : waits->moved_ns;
    bool lately = waits->moved_ns > 0 && (now_ns - waits->moved_ns) / QUIET_INTERVALS < interval_ns;
    bool wanted =
        lately && !waits->tree.large && waits->tree.count > 0 && interval_ns > 2 * GLANCE_STEP_MIN_NS;
    set_next_glance(waits, wanted ? now_ns + step_ns / 2 + (int64_t)(drand48() * (double)step_ns) : 0);
}

/* Takes the time that is not counted yet, in whole milliseconds as `elapsed_ms` is. */
static int64_t take_span_ns(struct waits *waits, int64_t elapsed_ns) {
    int64_t span_ns = MAX(elapsed_ns - elapsed_ns % NS_PER_MS - waits->counted_ns, 0);
    waits->counted_ns += span_ns;
    return span_ns;
}

static struct split_look look_of(const struct sighting *sighting) {
    return (struct split_look){wait_kind_state(sighting->kind), sighting->runnable_threads,
                               sighting->runnable_processes};
}

static void add_span(struct waits *waits, const struct sighting *now, int64_t span_ns, bool ran) {
    /* Before the first process and after the last, there is only one look to go by. */
    const struct sighting *from = waits->last.kind == WAIT_NONE ? now : &waits->last;
    const struct sighting *to = now->kind == WAIT_NONE ? from : now;
    /* Two looks that are far apart do not say what came between, unless nothing has run. */
    bool known = !ran || span_ns - COLLECTOR_LATE_NS <= waits->interval_ns;
    struct split_look unknown = {MAX(from->kind, to->kind) == WAIT_STOPPED ? WALL_STOPPED : WALL_OTHER};
    wait_split_add(&waits->split, known ? look_of(from) : unknown, known ? look_of(to) : unknown, span_ns);
    waits->hidden_ns += to->kind == WAIT_HIDDEN ? span_ns : 0;
    waits->late_ns += known ? 0 : span_ns;
    waits->last = *now;
}

static int64_t waits_glance(void *state, int64_t now_ns) {
    struct waits *waits = state;
    /* After a stop of the agent, the sample that is overdue deals with the gap. */
    bool late = now_ns - waits->began_ns - waits->counted_ns - COLLECTOR_LATE_NS > waits->interval_ns;
    if (waits->next_glance_ns != 0 && now_ns >= waits->next_glance_ns && !late) {
        struct sighting sighting = wait_tree_glance(&waits->tree);
        add_span(waits, &sighting, take_span_ns(waits, now_ns - waits->began_ns), true);
        plan_glance(waits, now_ns);
    }
    return waits->next_glance_ns == 0 || late ? INT64_MAX : waits->next_glance_ns;
}

static int64_t take_growth(int64_t *last, int64_t now) {
    int64_t growth = now - TAKE_VALUE(*last, now);
    return MAX(growth, 0);
}

static void close_window(struct waits *waits, const struct snapshot *snapshot) {
    struct demand *demand = &waits->tree.demand;
    struct window_counts counts = {
        .cpu_ns = take_growth(&waits->cpu_ns, snapshot->usage.of[USAGE_CPU_NS]),
        .run_ns = demand->run_ns,
        .queue_ns = demand->queue_ns,
        .busiest_ns = demand->busiest_ns,
        .gc_ns = take_growth(&waits->gc_ns, total_of(snapshot->totals, "gc_pause_ns")),
        .throttled_ns = take_growth(&waits->throttled_ns, throttled_of(snapshot->totals)),
    };
    *demand = (struct demand){.window = demand->window + 1};
    wait_split_close(&waits->split, &counts);
}

static void emit_totals(struct waits *waits, struct emitter *out) {
    for (enum wall_state state = 0; state < WALL_STATES; state++)
        if (waits->split.total_ns[state] > 0 || state == WALL_RUNNING)
            emit_total(out, wall_state_key(state), waits->split.total_ns[state]);
    /* A moment of either, as when a process starts a setuid program, changes no share by much. */
    bool matters = waits->hidden_ns + waits->late_ns > waits->counted_ns / 20;
    const char *reason = waits->hidden_ns > waits->late_ns ? hidden_reason : late_reason;
    if (TAKE_VALUE(waits->marked, matters) || matters)
        out->approximate(out, WALL_SERIES, matters ? reason : NULL);
}

/* For a time in which the samples found that nothing had run, so that the tree stayed in the same wait. */
static void add_idle_time(struct waits *waits, int64_t until_elapsed_ns) {
    int64_t span_ns = take_span_ns(waits, until_elapsed_ns);
    enum wait_kind kind = waits->last.kind;
    waits->split.total_ns[kind == WAIT_RUNNABLE ? WALL_CPU_WAIT : wait_kind_state(kind)] += span_ns;
    waits->hidden_ns += kind == WAIT_HIDDEN ? span_ns : 0;
}

static void look_at_sample(struct waits *waits, const struct snapshot *snapshot, bool reporting) {
    if (waits->tree.looks == 0)
        waits->counted_ns = total_of(snapshot->totals, WALL_SERIES);
    else
        add_idle_time(waits, snapshot->elapsed_ns - (snapshot->now_ns - snapshot->previous_ns));
    waits->began_ns = snapshot->now_ns - snapshot->elapsed_ns;

    struct sighting sighting = wait_tree_sample(&waits->tree, snapshot);
    bool ran = sighting.moved || snapshot->usage.of[USAGE_CPU_NS] != waits->cpu_ns || snapshot->count == 0;
    add_span(waits, &sighting, take_span_ns(waits, snapshot->elapsed_ns), ran);
    plan_glance(waits, snapshot->now_ns);
    waits->settled = !sighting.unsure && sighting.kind != WAIT_RUNNABLE && waits->next_glance_ns == 0;
    if (reporting || waits->settled || wait_split_window_ns(&waits->split) >= WINDOW_MIN_NS)
        close_window(waits, snapshot);
}

static int waits_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                        UNUSED struct error *error) {
    struct waits *waits = state;
    bool reporting = snapshot->reporting || snapshot->final;
    if (waits->settled && !snapshot->changed)
        add_idle_time(waits, snapshot->elapsed_ns);
    else
        look_at_sample(waits, snapshot, reporting);
    if (reporting)
        emit_totals(waits, out);
    return waits->settled ? COLLECTOR_IDLE : 0;
}

static void waits_forget(void *state, const struct process *process, UNUSED struct emitter *out) {
    wait_tree_forget(&((struct waits *)state)->tree, process);
}

static void waits_close(void *state) {
    struct waits *waits = state;
    set_next_glance(waits, 0);
    wait_tree_done(&waits->tree);
    free(waits);
}

const struct collector collector_waits = {
    .name = "waits",
    .help = "where the elapsed time went: running, or what the worker waited for",
    .series = (const char *const[]){WALL_SERIES, NULL},
    .follows_time = true,
    .open = waits_open,
    .sample = waits_sample,
    .glance = waits_glance,
    .forget = waits_forget,
    .close = waits_close,
};
