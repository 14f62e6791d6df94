#include "collectors/programs/short_lived.h"

#include <assert.h>
#include <stdio.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "kernel/perf/perf_stream.h"
#include "kernel/procfs/reader.h"

/* Unseen children matter once they have used this much, and this share of the worker's CPU time. */
#define UNSEEN_MIN_NS (20 * NS_PER_MS)
#define UNSEEN_SHARE 50

/* The kernel takes about this long to copy one event for a new task, and to free it. Once there have been
 * enough tasks to judge by, that may be one part in COST_SHARE of the worker's CPU time. */
#define COPY_COST_NS (3 * NS_PER_US)
#define TASKS_TO_JUDGE 1000
#define COST_SHARE 50

/* Tasks that use less than this would fail that test even on one CPU, where each gets two events. */
#define TASK_CPU_MIN_NS (2 * COPY_COST_NS * COST_SHARE)

/* Once as the child calls exec or closes a pipe, and once as it ends. */
#define WAKES_PER_CHILD 2

/* The CPU time of children that have ended comes in ticks, so one sample can show too few forks for its CPU
 * time. Fast forking is therefore taken to last for this much more. */
#define FORKING_LASTS_NS (100 * NS_PER_MS)

/* Each stream holds two rings for every CPU. */
#define WORKER_STREAMS_MAX 8
#define AGENT_STREAMS_MAX 16
#define THREADS_MAX 4

static unsigned agent_streams;

static void close_stream(struct short_lived *short_lived, size_t index) {
    perf_stream_close(short_lived->items[index]);
    short_lived->items[index] = short_lived->items[--short_lived->count];
    agent_streams--;
}

void short_lived_done(struct short_lived *short_lived) {
    assert(short_lived);
    while (short_lived->count > 0)
        close_stream(short_lived, 0);
    free(TAKE_POINTER(short_lived->items));
    short_lived->capacity = 0;
}

static void weigh_cost(struct short_lived *short_lived, struct record_table *table,
                       const struct snapshot *snapshot) {
    int64_t cpu_ns = snapshot->usage.of[USAGE_CPU_NS] - short_lived->cpu_before_ns;
    if (short_lived->exact || short_lived->tasks < TASKS_TO_JUDGE ||
        short_lived->cost_ns <= cpu_ns / COST_SHARE)
        return;
    short_lived_done(short_lived);
    short_lived->state = SHORT_LIVED_COSTLY;
    table->events_lost = true;
}

void short_lived_read(struct short_lived *short_lived, struct record_table *table,
                      const struct snapshot *snapshot) {
    assert(short_lived && table && snapshot);
    if (short_lived->count == 0)
        return;
    /* The rings are read one after another. Stopping all at one time keeps an event from coming before its
     * cause. */
    struct process_events events = {0};
    for (size_t i = short_lived->count; i-- > 0;) {
        struct perf_stream *stream = short_lived->items[i];
        size_t first = events.count;
        bool ended = perf_stream_has_ended(stream);
        table->events_lost |= !perf_stream_read(stream, ended ? INT64_MAX : snapshot->now_ns, &events);
        for (; first < events.count; first++) {
            bool is_task = events.items[first].kind == PROCESS_THREAD_ENDED;
            short_lived->tasks += is_task;
            short_lived->cost_ns += is_task * COPY_COST_NS * (int64_t)perf_stream_copies(stream);
        }
        if (ended)
            close_stream(short_lived, i);
    }
    process_events_sort(&events);
    FOREACH (event, events.items, events.count)
        record_table_apply(table, event, snapshot->fenced);
    free(events.items);
    weigh_cost(short_lived, table, snapshot);
}

static void open_stream(struct short_lived *short_lived, pid_t thread, const struct snapshot *snapshot) {
    struct perf_stream *stream;
    if (short_lived->count >= WORKER_STREAMS_MAX || agent_streams >= AGENT_STREAMS_MAX)
        return;
    int r = perf_stream_open(thread, &stream);
    if (r < 0) {
        if (r != -ESRCH && short_lived->count == 0) {
            short_lived->state = SHORT_LIVED_REFUSED;
            short_lived->refusal = r;
        }
        return;
    }
    if (short_lived->count == 0 && short_lived->tasks == 0)
        short_lived->cpu_before_ns = snapshot->usage.of[USAGE_CPU_NS];
    short_lived->state = SHORT_LIVED_POSSIBLE;
    APPEND(short_lived, stream);
    agent_streams++;
}

static bool has_children(pid_t pid, pid_t thread) {
    char name[48], text[16];
    snprintf(name, sizeof(name), "task/%d/children", thread);
    return proc_read(pid, name, NULL, text, sizeof(text)) > 0;
}

/* An event passes only from the thread that it is on. So it goes on the first thread, and on a few others
 * that have children just now. */
static void follow(struct short_lived *short_lived, struct program_record *record,
                   const struct snapshot *snapshot) {
    CLEANUP(pid_list_done) struct pid_list threads = {0};
    record->under_perf = true;
    if (record->process->threads > 1)
        proc_list_threads(record->pid, &threads);
    open_stream(short_lived, record->process->thread, snapshot);
    size_t left = THREADS_MAX - 1;
    FOREACH (thread, threads.items, threads.count) {
        if (left > 0 && *thread != record->process->thread && has_children(record->pid, *thread)) {
            open_stream(short_lived, *thread, snapshot);
            left--;
        }
    }
}

static void note_host_forks(struct short_lived *short_lived, const struct snapshot *snapshot) {
    int64_t cpu_ns = snapshot->usage.of[USAGE_CPU_NS];
    if (snapshot->host_births * TASK_CPU_MIN_NS > cpu_ns - short_lived->sampled_cpu_ns)
        short_lived->forking_until_ns = cpu_ns + FORKING_LASTS_NS;
    short_lived->sampled_cpu_ns = cpu_ns;
}

/* The kernel does not count a process's children, so two other counts stand in. A parent wakes for each child
 * that it waits for, and the host counts every fork. A parent that reads a pipe also wakes often, and a busy
 * host forks for others, so both counts must be high. */
static bool does_little_but_fork(const struct short_lived *short_lived, const struct program_record *record) {
    char text[PROC_LINE_MAX];
    int64_t schedstat[3]; /* the last is how often it was given a CPU */
    return short_lived->sampled_cpu_ns < short_lived->forking_until_ns &&
           proc_read(record->process->thread, "schedstat", NULL, text, sizeof(text)) >= 0 &&
           proc_numbers_parse(text, schedstat, ELEMENTSOF(schedstat)) >= 0 &&
           schedstat[2] / WAKES_PER_CHILD * TASK_CPU_MIN_NS > record_total(record).of[AMOUNT_CPU_NS];
}

void short_lived_extend(struct short_lived *short_lived, struct record_table *table,
                        const struct snapshot *snapshot) {
    assert(short_lived && table && snapshot);
    if (table->traced || short_lived->state == SHORT_LIVED_COSTLY || snapshot->final)
        return;
    if (short_lived->exact && table->root && table->root->process && !table->root->under_perf)
        follow(short_lived, table->root, snapshot);
    note_host_forks(short_lived, snapshot);
    int64_t least_ns = MAX(UNSEEN_MIN_NS, snapshot->usage.of[USAGE_CPU_NS] / UNSEEN_SHARE);
    FOREACH (process, snapshot->processes, snapshot->count) {
        struct program_record *record = (*process)->ran ? (*process)->program->record : NULL;
        if (!record || record->under_perf ||
            record_unseen(record).of[AMOUNT_CPU_NS] + record->estimated_ns < least_ns)
            continue;
        if (short_lived->exact || !does_little_but_fork(short_lived, record))
            follow(short_lived, record, snapshot);
    }
}
