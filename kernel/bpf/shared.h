/* What the kernel programs and the agent both read. */
#pragma once

#include <linux/types.h>

/* The first fields are those of enum usage_field. */
#define TRACED_USAGE_FIELDS 12
#define TRACED_WAIT_NS 12
#define TRACED_FIELDS 13

#define TRACER_SLOTS_MAX 65536
#define TRACER_EVENTS_MAX 32768 /* between two samples; a process makes four */

/* Holds one byte, which the loader sets to 1 if the kernel has refused the programs as they are. */
#define LOCKDOWN_SECTION ".rodata.lockdown"

/* What the agent's processes are called, which is how a tree that `run` counts is known from outside. */
#define AGENT_PROCESS_NAME "proctally"

/* Kept with each task of a traced worker, and copied to the tasks that it makes. */
struct mark {
    __u32 slot;                  /* the worker */
    __u8 ready;                  /* 0 from the agent's marking of it, or of its maker, until a sweep */
    __u8 from_start;             /* count what the process used before it was marked */
    __u8 muted;                  /* count nothing more */
    __u8 fenced;                 /* to be muted if it executes the agent */
    __u32 running, open;         /* 1 while the task is among its slot's `running_tasks` and `open_tasks` */
    __u32 pid, pid_level;        /* of its process, in the agent's PID namespace; and how deep that lies */
    __u64 exec_high_water_pages; /* the process's mark at its last exec, which is the earlier program's */
    __u64 exited_ns;             /* this and the next are kept in the mark of the process's first thread */
    __u64 exited_read_bytes, exited_write_bytes; /* of its threads that have exited */
    __u64 old_high_water_pages;                  /* reached before the attempt began */
    __u64 credited[TRACED_FIELDS]; /* how much of the task's own counts the slot has been given */
};

enum traced_event_kind {
    TRACED_FORK,
    TRACED_EXEC,
    TRACED_EXIT,
    TRACED_END,
};

struct traced_event {
    __u32 kind, slot, pid;
    __s32 parent_or_status;
    __u64 time_ns;
    union {
        char name[16];
        struct {
            __u64 cpu_ns, read_bytes, write_bytes;
            __u32 high_water_pages, exec_high_water_pages;
        };
    };
};

struct traced_totals {
    __u64 of[TRACED_FIELDS];
    __u64 unmarked[TRACED_USAGE_FIELDS]; /* the part of that which tasks used before they were marked */
    __u64 high_water_pages;              /* of the processes that have ended */
    __u64 fenced_off;                    /* 1 once a task has been muted for that */
    __s64 running_tasks;                 /* that have not begun to exit */
    __s64 open_tasks;                    /* that may still add to the totals */
    __u64 lost_tasks;                    /* that the kernel refused to mark */
    __u64 lost_events;                   /* for which the queue had no room */
    __u64 missed_before;                 /* the host's count of missed events when the slot was added */
};
