/* The kernel's types, as far as the tracer reads them. libbpf finds the real offsets when it loads. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "kernel/bpf/shared.h"

#define EBUSY 16

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_io_accounting {
    __u64 rchar, wchar, syscr, syscw, read_bytes, write_bytes, cancelled_write_bytes;
};

struct upid {
    int nr;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    unsigned flags;
    int group_exit_code;
    __u64 utime, stime, cutime, cstime;
    unsigned long long sum_sched_runtime;
    unsigned long maxrss, cmaxrss, min_flt, maj_flt, cmin_flt, cmaj_flt;
    struct task_io_accounting ioac;
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct sched_info {
    unsigned long long run_delay;
};

struct task_struct {
    int exit_state, exit_code, tgid;
    struct pid *thread_pid;
    char comm[16];
    __u64 utime, stime;
    unsigned long min_flt, maj_flt;
    struct sched_entity se;
    struct sched_info sched_info;
    struct task_struct *group_leader;
    struct signal_struct *signal;
    struct task_io_accounting ioac;
    void *bpf_storage;
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct mark);
} marks SEC(".maps");

/* Always empty. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, int);
} busy_probe SEC(".maps");

/* Counts the events whose task could not be looked up, so that their worker is not known. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} missed SEC(".maps");

/* Linux 6.2 brought this kind of map, and also lookups in task storage that are never refused. */
enum bpf_map_type___recent {
    BPF_MAP_TYPE_CGRP_STORAGE___recent
};
#define LOOKUPS_ARE_RELIABLE \
    bpf_core_enum_value_exists(enum bpf_map_type___recent, BPF_MAP_TYPE_CGRP_STORAGE___recent)

/* An older kernel refuses a lookup while code that this CPU has interrupted is using any task's storage. The
 * refusal looks like a task with no mark, but a delete tells the two apart, because it has an error code. */
static __always_inline int lookup_is_refused(struct task_struct *task) {
    return !LOOKUPS_ARE_RELIABLE && bpf_task_storage_delete(&busy_probe, task) == -EBUSY;
}

/* NULL for a task with no mark, and for a missed event. */
static __always_inline struct mark *mark_of(struct task_struct *task) {
    if (!task->bpf_storage)
        return 0;
    struct mark *mark = bpf_task_storage_get(&marks, task, 0, 0);
    if (mark || !lookup_is_refused(task))
        return mark;
    __u64 *count = bpf_map_lookup_elem(&missed, &(__u32){0});
    if (count)
        __sync_fetch_and_add(count, 1);
    return 0;
}

/* The kernel lets only programs under a GPL-compatible licence read its structures. */
char licence[] SEC("license") = "Dual MIT/GPL";
