/* Pauses that any process can suffer: waiting for a CPU, and being stopped. */
#include <stdio.h>

#include "collectors/collector.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "kernel/procfs/reader.h"

#define CPU_WAIT "stall_ns{cause=\"cpu_wait\"}"
#define STOPPED "stall_ns{cause=\"stopped\"}"

/* Without the tracer, run-queue time costs a file a thread. Each file read puts off the next round by this
 * much, which holds the work near 0.05% of a core. */
#define PAUSE_PER_FILE_NS (20 * NS_PER_MS)

struct stall {
    int64_t interval_ns, wait_ns, next_round_ns;
    bool measured;
    bool behind; /* the tree has run since the last round */
};

static int stall_open(const struct collector_context *context, void **ret_state, UNUSED struct error *error) {
    struct stall *stall = NEW(struct stall);
    stall->interval_ns = context->interval_ns;
    *ret_state = stall;
    return 0;
}

/* Over its live threads; -1 if none could be read. */
static int64_t read_wait_ns(const struct process *process) {
    CLEANUP(pid_list_done) struct pid_list threads = {0};
    if (process->threads == 1)
        APPEND(&threads, process->pid);
    else
        proc_list_threads(process->pid, &threads);

    int64_t total_ns = -1;
    FOREACH (thread, threads.items, threads.count) {
        char name[32], text[PROC_LINE_MAX];
        int64_t run_and_wait_ns[2];
        snprintf(name, sizeof(name), "task/%d/schedstat", *thread);
        if (proc_read(process->pid, name, NULL, text, sizeof(text)) > 0 &&
            proc_numbers_parse(text, run_and_wait_ns, 2) == 0)
            total_ns = MAX(total_ns, 0) + run_and_wait_ns[1];
    }
    return total_ns;
}

static void read_round(struct stall *stall, const struct snapshot *snapshot) {
    int64_t files = 0;
    FOREACH (each, snapshot->processes, snapshot->count) {
        struct process *process = *each;
        if (process->run_queue.read && process->run_queue.cpu_ns == process->cpu_ns)
            continue;
        int64_t wait_ns = read_wait_ns(process);
        files += process->threads;
        if (wait_ns < 0)
            continue;
        if (!TAKE_VALUE(process->run_queue.read, true) && process->baselined)
            process->run_queue.wait_ns = wait_ns;
        /* The sum falls when a thread ends. */
        stall->wait_ns += MAX(wait_ns - process->run_queue.wait_ns, 0);
        stall->measured = true;
        process->run_queue.wait_ns = wait_ns;
        process->run_queue.cpu_ns = process->cpu_ns;
    }
    stall->behind = false;
    stall->next_round_ns = snapshot->now_ns + files * PAUSE_PER_FILE_NS;
}

static int stall_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                        UNUSED struct error *error) {
    struct stall *stall = state;
    emit_total(out, STOPPED, snapshot->stopped_ns);
    /* A process runs for a moment when it is stopped or continued, so an unchanged tree was neither. */
    int64_t delay_ns = snapshot->now_ns - snapshot->previous_ns - stall->interval_ns;
    if (snapshot->previous_ns > 0 && snapshot->changed && delay_ns > COLLECTOR_LATE_NS)
        out->approximate(out, STOPPED,
                         "the agent took no sample for a while, and may have been stopped with the worker");
    if (snapshot->cpu_wait_ns >= 0) {
        emit_total(out, CPU_WAIT, snapshot->cpu_wait_ns);
        if (snapshot->tracer_gap)
            out->approximate(out, CPU_WAIT, snapshot->tracer_gap);
        return COLLECTOR_IDLE;
    }

    stall->behind |= snapshot->changed;
    if (snapshot->final || (stall->behind && snapshot->now_ns >= stall->next_round_ns))
        read_round(stall, snapshot);
    if (stall->measured) {
        emit_total(out, CPU_WAIT, stall->wait_ns);
        out->approximate(out, CPU_WAIT,
                         "a thread's last waits are missed when it ends; the kernel tracer counts them");
    }
    return stall->behind ? 0 : COLLECTOR_IDLE;
}

const struct collector collector_stall = {
    .name = "stall",
    .help = "time spent waiting for a CPU, or stopped",
    .series = (const char *const[]){"stall_ns", NULL},
    .open = stall_open,
    .sample = stall_sample,
    .close = free,
};
