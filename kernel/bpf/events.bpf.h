/* Tells the agent of each marked process as it starts, executes and ends. A queue needs no mapping, so an
 * agent whose workers start nothing holds no memory for it. */
#pragma once

#include "kernel/bpf/kernel.bpf.h"

#define SIGNAL_GROUP_EXIT 4

struct {
    __uint(type, BPF_MAP_TYPE_QUEUE);
    __uint(max_entries, TRACER_EVENTS_MAX);
    __uint(value_size, sizeof(struct traced_event));
} events SEC(".maps");

/* A kernel in lockdown lets a program follow typed pointers, but refuses one that could call a helper to read
 * memory. The loader then sets this, and the verifier drops that call. */
const volatile __u8 locked_down SEC(LOCKDOWN_SECTION) = 0;

/* For a first thread. Returns 0 if the number cannot be read. */
static __always_inline __u32 pid_at_level(struct task_struct *task, __u32 level) {
    if (level == 0)
        return (__u32)task->tgid;
    if (locked_down)
        return 0;
    const char *numbers =
        (const char *)BPF_CORE_READ(task, thread_pid) + bpf_core_field_offset(struct pid, numbers);
    return (__u32)BPF_CORE_READ(
        (const struct upid *)(numbers + (__u64)level * bpf_core_type_size(struct upid)), nr);
}

static __always_inline void tell(struct traced_event *event, const struct mark *mark,
                                 struct traced_totals *totals) {
    event->slot = mark->slot;
    event->pid = mark->pid;
    if (mark->pid && mark->ready && !mark->muted && bpf_map_push_elem(&events, event, 0) < 0)
        totals->lost_events = 1;
}

static __always_inline struct traced_event event_of(enum traced_event_kind kind, __u64 time_ns) {
    struct traced_event event;
    __builtin_memset(&event, 0, sizeof(event));
    event.kind = kind;
    event.time_ns = time_ns;
    return event;
}

static __always_inline void tell_of_fork(const struct mark *mark, const struct mark *maker,
                                         struct traced_totals *totals) {
    struct traced_event event = event_of(TRACED_FORK, bpf_ktime_get_ns());
    event.parent_or_status = (__s32)maker->pid;
    tell(&event, mark, totals);
}

static __always_inline void tell_of_exec(struct task_struct *task, struct mark *mark,
                                         struct traced_totals *totals) {
    struct traced_event event = event_of(TRACED_EXEC, bpf_ktime_get_ns());
#pragma unroll
    for (unsigned i = 0; i < sizeof(event.name) - 1; i++)
        event.name[i] = task->comm[i];
    mark->exec_high_water_pages = task->signal->maxrss;
    tell(&event, mark, totals);
}

/* The kernel's own sum of a process's I/O has its reaped children in it, so its threads' is summed here. */
static __always_inline void note_exit(struct task_struct *thread, struct mark *first) {
    if (!first)
        return;
    __sync_fetch_and_add(&first->exited_read_bytes, thread->ioac.rchar);
    __sync_fetch_and_add(&first->exited_write_bytes, thread->ioac.wchar);
    first->exited_ns = bpf_ktime_get_ns();
}

static __always_inline void add_io_and_peak(struct traced_event *event, struct signal_struct *signal,
                                            const struct mark *mark) {
    __u64 earlier_pages = mark->exec_high_water_pages, old_pages = mark->old_high_water_pages;
    event->read_bytes = mark->exited_read_bytes;
    event->write_bytes = mark->exited_write_bytes;
    event->high_water_pages = (__u32)signal->maxrss;
    event->exec_high_water_pages = (__u32)(earlier_pages > old_pages ? earlier_pages : old_pages);
}

/* For the last thread as it exits. The figures lack its last moments, but they stand in for those of
 * tell_of_end, which never comes for a zombie and which the kernel sometimes skips. */
static __always_inline void tell_of_exit(struct task_struct *thread, const struct mark *first,
                                         struct traced_totals *totals) {
    struct signal_struct *signal = thread->signal;
    if (!first || signal->live.counter != 0)
        return;
    struct traced_event event = event_of(TRACED_EXIT, first->exited_ns);
    struct task_struct *leader = thread->group_leader;
    __u64 own_ns = thread->se.sum_exec_runtime, first_ns = leader->se.sum_exec_runtime;
    int code = signal->group_exit_code;
    event.parent_or_status = signal->flags & SIGNAL_GROUP_EXIT ? code : -1;
    event.cpu_ns = signal->sum_sched_runtime + own_ns + (leader == thread ? 0 : first_ns);
    add_io_and_peak(&event, signal, first);
    tell(&event, first, totals);
}

/* For a first thread that is being freed. All the process's threads have added their time to `signal` by
 * then, but the first may have run on a little since. */
static __always_inline void tell_of_end(struct task_struct *task, const struct mark *mark,
                                        struct traced_totals *totals) {
    struct signal_struct *signal = task->signal;
    struct traced_event event = event_of(TRACED_END, mark->exited_ns ?: bpf_ktime_get_ns());
    __u64 all_ns = signal->sum_sched_runtime, first_ns = task->se.sum_exec_runtime;
    int group_code = signal->group_exit_code, own_code = task->exit_code;
    event.parent_or_status = signal->flags & SIGNAL_GROUP_EXIT ? group_code : own_code;
    event.cpu_ns = all_ns > first_ns ? all_ns : first_ns;
    add_io_and_peak(&event, signal, mark);
    tell(&event, mark, totals);
}

/* For a process that goes on, uncounted. */
static __always_inline void tell_of_leaving(struct task_struct *task, const struct mark *mark,
                                            struct traced_totals *totals) {
    struct traced_event event = event_of(TRACED_END, bpf_ktime_get_ns());
    event.parent_or_status = -1;
    event.cpu_ns = task->se.sum_exec_runtime;
    event.read_bytes = task->ioac.rchar;
    event.write_bytes = task->ioac.wchar;
    tell(&event, mark, totals);
}
