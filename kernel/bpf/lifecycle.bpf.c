/* Follows the tasks of marked workers from birth to their last instruction, and adds what each one itself
 * used to its worker's slot. Nothing depends on who waits for whom. Other tasks are not recorded. */
#include "kernel/bpf/events.bpf.h"

#define CLONE_VM 0x100
#define CLONE_THREAD 0x10000
#define EXITED_MAX 32768
#define RAISE_TRIES 8

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, TRACER_SLOTS_MAX);
    __type(key, __u32);
    __type(value, struct traced_totals);
} slots SEC(".maps");

/* Where lookups can be refused, that befalls on_free, which runs in an interrupt. So the mark of each task
 * that has exited is also kept here, by the task's address, until the task is freed. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, EXITED_MAX);
    __type(key, __u64);
    __type(value, struct mark);
} exited SEC(".maps");

#define READ_IO(counts, accounting) \
    do { \
        (counts)[3] = (accounting).rchar; \
        (counts)[4] = (accounting).wchar; \
        (counts)[5] = (accounting).syscr; \
        (counts)[6] = (accounting).syscw; \
        (counts)[7] = (accounting).read_bytes; \
        (counts)[8] = (accounting).write_bytes; \
        (counts)[9] = (accounting).cancelled_write_bytes; \
    } while (0)

static __always_inline struct traced_totals *totals_of(const struct mark *mark) {
    if (!mark)
        return 0;
    __u32 slot = mark->slot;
    return bpf_map_lookup_elem(&slots, &slot);
}

/* A birth and a sweep can both add the mark, and the one that comes second then fails and must look again. */
static __always_inline struct mark *add_mark(struct task_struct *task, struct traced_totals *totals) {
    struct mark *mark = bpf_task_storage_get(&marks, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!mark)
        mark = bpf_task_storage_get(&marks, task, 0, 0);
    if (!mark)
        __sync_fetch_and_add(&totals->lost_tasks, 1);
    return mark;
}

static __always_inline struct mark *copy_of_mark(struct task_struct *task) {
    return LOOKUPS_ARE_RELIABLE ? 0 : bpf_map_lookup_elem(&exited, &(__u64){(__u64)task});
}

static __always_inline void read_counts(struct task_struct *task, __u64 *counts) {
    counts[0] = task->se.sum_exec_runtime;
    counts[1] = task->utime;
    counts[2] = task->stime;
    READ_IO(counts, task->ioac);
    counts[10] = task->maj_flt;
    counts[11] = task->min_flt;
    counts[TRACED_WAIT_NS] =
        bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

/* A sweep and the task's own exit can meet here. The exchange keeps the slot equal to the sum of what is
 * marked as credited, whichever of them comes second. */
static __always_inline void credit(struct task_struct *task, struct mark *mark,
                                   struct traced_totals *totals) {
    __u64 counts[TRACED_FIELDS];
    if (!mark->ready || mark->muted)
        return;
    read_counts(task, counts);
    /* Linux 6.1 refuses some of the layouts that the compiler gives a loop, as a "back-edge". */
#pragma unroll
    for (int i = 0; i < TRACED_FIELDS; i++)
        if (counts[i] != mark->credited[i])
            __sync_fetch_and_add(&totals->of[i],
                                 counts[i] - __sync_lock_test_and_set(&mark->credited[i], counts[i]));
}

static __always_inline void open_task(struct mark *mark, struct traced_totals *totals) {
    __sync_fetch_and_add(&totals->open_tasks, 1);
    __sync_fetch_and_add(&totals->running_tasks, 1);
    mark->running = mark->open = 1;
    mark->ready = 1;
}

static __always_inline void end_task(struct mark *mark, struct traced_totals *totals) {
    if (__sync_lock_test_and_set(&mark->running, 0))
        __sync_fetch_and_add(&totals->running_tasks, -1);
}

/* Tasks are freed on several CPUs at once. If the exchange takes out a higher value, that one goes back. */
static __always_inline void raise_high_water(struct traced_totals *totals, __u64 pages) {
    for (int try = 0; try < RAISE_TRIES && pages > totals->high_water_pages; try++)
        pages = __sync_lock_test_and_set(&totals->high_water_pages, pages);
}

static __always_inline void close_task(struct task_struct *task, struct mark *mark,
                                       struct traced_totals *totals) {
    __u64 pages = task->signal->maxrss;
    if (!mark->muted && pages > mark->old_high_water_pages)
        raise_high_water(totals, pages);
    end_task(mark, totals);
    if (__sync_lock_test_and_set(&mark->open, 0))
        __sync_fetch_and_add(&totals->open_tasks, -1);
}

static __always_inline void note_unmarked(const __u64 *counts, struct traced_totals *totals) {
#pragma unroll
    for (int i = 0; i < TRACED_USAGE_FIELDS; i++)
        totals->unmarked[i] += counts[i];
}

/* What a process's ended threads and reaped children used before it was marked. */
static __always_inline void credit_the_past(struct signal_struct *signal, struct traced_totals *totals) {
    __u64 counts[TRACED_USAGE_FIELDS];
    counts[0] = signal->sum_sched_runtime + signal->cutime + signal->cstime;
    counts[1] = signal->utime + signal->cutime;
    counts[2] = signal->stime + signal->cstime;
    READ_IO(counts, signal->ioac);
    counts[10] = signal->maj_flt + signal->cmaj_flt;
    counts[11] = signal->min_flt + signal->cmin_flt;
#pragma unroll
    for (int i = 0; i < TRACED_USAGE_FIELDS; i++)
        __sync_fetch_and_add(&totals->of[i], counts[i]);
    note_unmarked(counts, totals);
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_birth, struct task_struct *task, unsigned long clone_flags) {
    struct mark *maker = mark_of(bpf_get_current_task_btf()->group_leader);
    struct traced_totals *totals = totals_of(maker);
    if (!totals || maker->muted)
        return 0;
    struct mark *mark = add_mark(task, totals);
    if (!mark || mark->ready)
        return 0;
    mark->slot = maker->slot;
    mark->fenced = maker->fenced;
    /* A thread, or a child of posix_spawn, shares its maker's memory and so its high-water mark. */
    mark->old_high_water_pages = clone_flags & CLONE_VM ? maker->old_high_water_pages : 0;
    mark->pid_level = maker->pid_level;
    mark->pid = clone_flags & CLONE_THREAD ? maker->pid : pid_at_level(task, maker->pid_level);
    /* Until its maker has been swept, the task waits for that sweep too. If it is reaped before then, the
     * sweep finds its usage in its parent's past, and must not find it in the slot as well. */
    if (maker->ready)
        open_task(mark, totals);
    else
        mark->from_start = 1;
    if (!(clone_flags & CLONE_THREAD))
        tell_of_fork(mark, maker, totals);
    return 0;
}

/* A `proctally run` counts its own tree, however briefly it lives. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task) {
    const char agent[] = AGENT_PROCESS_NAME;
    struct mark *mark = mark_of(task);
    struct traced_totals *totals = totals_of(mark);
    if (!totals)
        return 0;
    tell_of_exec(task, mark, totals);
    if (!mark->fenced)
        return 0;
#pragma unroll
    for (unsigned i = 0; i < sizeof(agent); i++)
        if (task->comm[i] != agent[i])
            return 0;
    credit(task, mark, totals);
    tell_of_leaving(task, mark, totals);
    mark->muted = 1;
    totals->fenced_off = 1;
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task) {
    struct mark *mark = mark_of(task);
    struct traced_totals *totals = totals_of(mark);
    if (!totals)
        return 0;
    credit(task, mark, totals);
    end_task(mark, totals);
    struct mark *first = task->group_leader == task ? mark : mark_of(task->group_leader);
    note_exit(task, first);
    tell_of_exit(task, first, totals);
    if (!LOOKUPS_ARE_RELIABLE && bpf_map_update_elem(&exited, &(__u64){(__u64)task}, mark, BPF_ANY) < 0)
        __sync_fetch_and_add(&totals->lost_tasks, 1);
    return 0;
}

/* Tearing down its memory and files comes after the exit event, and is most of a short task's time. */
SEC("tp_btf/sched_process_free")
int BPF_PROG(on_free, struct task_struct *task) {
    if (!task->bpf_storage)
        return 0;
    struct mark *copy = copy_of_mark(task), *mark = bpf_task_storage_get(&marks, task, 0, 0);
    if (!mark)
        mark = copy;
    struct traced_totals *totals = totals_of(mark);
    if (totals) {
        credit(task, mark, totals);
        if (task->group_leader == task)
            tell_of_end(task, mark, totals);
        close_task(task, mark, totals);
    }
    if (copy)
        bpf_map_delete_elem(&exited, &(__u64){(__u64)task});
    return 0;
}

/* Run by the agent: credits the living, and spreads a new mark from a process to its threads. */
SEC("iter/task")
int sweep(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    struct mark *leader = mark_of(task->group_leader);
    struct traced_totals *totals = totals_of(leader);
    struct mark *mark = totals ? add_mark(task, totals) : 0;
    if (!mark)
        return 0;

    int is_new = !mark->ready || mark->slot != leader->slot || (mark->muted && !leader->muted);
    mark->muted = leader->muted;
    if (is_new) {
        __u64 counts[TRACED_FIELDS];
        read_counts(task, counts);
        if (leader->from_start && !mark->muted) {
            note_unmarked(counts, totals);
            if (task->group_leader == task)
                credit_the_past(task->signal, totals);
        }
#pragma unroll
        for (int i = 0; i < TRACED_FIELDS; i++)
            mark->credited[i] = leader->from_start ? 0 : counts[i];
        mark->pid_level = bpf_get_current_task_btf()->thread_pid->level;
        mark->pid = pid_at_level(task->group_leader, mark->pid_level);
        mark->slot = leader->slot;
        mark->fenced = leader->fenced;
        mark->old_high_water_pages = leader->old_high_water_pages;
        /* The kernel also remembers the mark of the program that the process was before its last exec. */
        if (mark->old_high_water_pages && task->signal->maxrss > mark->old_high_water_pages)
            mark->old_high_water_pages = task->signal->maxrss;
        open_task(mark, totals);
    }
    credit(task, mark, totals);
    if (task->exit_state || mark->muted)
        close_task(task, mark, totals);
    struct mark *copy = copy_of_mark(task);
    if (copy)
        *copy = *mark;
    return 0;
}
