/* Reads of /proc/PID. A process that has gone gives -ESRCH, and one that the mount hides gives -EPERM. Only
 * proc_read_whole and proc_read_rollup may block. */
#pragma once

#include "core/base/buffer.h"
#include "kernel/procfs/parse.h"
#include "kernel/procfs/pid_list.h"

/* Enough for stat, statm, io and schedstat. */
#define PROC_LINE_MAX 1024

/* Raises the soft limit on open files to the hard one, and lets readers keep most of that many. */
void proc_budget_init(void);
bool proc_budget_is_spent(void);

/* Reads the start of a file and ends it with a NUL. Returns its length. `kept` is NULL, or points to -1 or
 * to a descriptor that an earlier call left there, budget allowing. Keeping is for the sampling thread. */
int proc_read(pid_t pid, const char *name, int *kept, char *text, size_t size);

/* Closes a descriptor that proc_read kept, if any. */
void proc_release(int *kept);

int proc_read_stat(pid_t pid, int *kept, struct proc_stat *ret);

/* One number of a "Key: value" file, such as status. */
int proc_read_field(pid_t pid, const char *name, const char *key, int64_t *ret);

int proc_read_memory(pid_t pid, struct proc_memory *ret);

/* The kernel walks every page for this, at about 13 ms a GiB, and the process's mmap calls wait meanwhile. */
int proc_read_rollup(pid_t pid, struct proc_rollup *ret);

/* Do two processes use one address space, as a vfork child and its parent do? */
bool proc_share_memory(pid_t a, pid_t b);

/* For cmdline, environ and maps, which wait for the process's memory: keep it off the sampling thread. */
int proc_read_whole(pid_t pid, const char *name, struct buffer *into);

/* The CPU time of all its threads, dead ones too, in one system call. Negative when there is no such
 * process, and for a thread's id. */
int64_t proc_cpu_ns(pid_t pid);

int proc_list_threads(pid_t pid, struct pid_list *into);

/* Once a process's first thread has ended, /proc shows its memory and its files only under the id of another
 * thread. Returns such an id, or `pid` if there is none. */
pid_t proc_last_thread(pid_t pid);

/* Adds the children of all its threads, those that /proc hides included. */
void proc_list_children(pid_t pid, struct pid_list *into);
