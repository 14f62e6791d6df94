/* The kernel's types, as far as the tracer reads them. libbpf finds the real offsets when it loads. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "collectors/bpf/shared.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_io_accounting {
    __u64 rchar, wchar, syscr, syscw, read_bytes, write_bytes;
};

struct signal_struct {
    __u64 utime, stime, cutime, cstime;
    unsigned long long sum_sched_runtime;
    unsigned long maxrss, cmaxrss;
    struct task_io_accounting ioac;
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct sched_info {
    unsigned long long run_delay;
};

struct task_struct {
    int exit_state;
    char comm[16];
    __u64 utime, stime;
    struct sched_entity se;
    struct sched_info sched_info;
    struct task_struct *group_leader;
    struct signal_struct *signal;
    struct task_io_accounting ioac;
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

/* The kernel lets only programs under a GPL-compatible licence read its structures. */
char licence[] SEC("license") = "Dual MIT/GPL";
