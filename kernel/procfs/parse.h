/* Pure parsers for the kernel's text files. Each takes text that ends in a NUL, and returns 0 or -EBADMSG. */
#pragma once

#include <sys/types.h>

#include "kernel/usage.h"

struct proc_stat {
    char name[16];
    char state;
    pid_t parent;
    bool kernel_thread;
    bool exiting;          /* its main thread has begun to exit, and may not be a zombie yet */
    bool forked;           /* it has not called exec since it was made */
    bool ignores_children; /* SIGCHLD is ignored, so the kernel discards what its children used */
    bool has_reaped;       /* it has waited for a child, even if their time shows as 0 ticks */
    int threads;
    int64_t minor_faults, major_faults, children_minor_faults, children_major_faults;
    int64_t stack_address; /* chosen at exec, and kept by a fork; 0 unless we may trace the process */
    int64_t virtual_bytes;
    int64_t resident_pages; /* it can lag statm's by some pages for each CPU */
    int64_t user_ticks, system_ticks, children_user_ticks, children_system_ticks;
    uint64_t start_ticks;
};

/* /proc/PID/stat. A name can hold blanks, line breaks and brackets, so it ends at the last ')':
 *   731 (tmux: (1)) S 1 731 731 0 -1 4194368 ... */
int proc_stat_parse(const char *text, struct proc_stat *ret);

struct proc_statm {
    int64_t virtual_pages, resident_pages, shared_pages, data_pages;
};

/* /proc/PID/statm:
 *   1405 228 205 5 0 123 0 */
int proc_statm_parse(const char *text, struct proc_statm *ret);

struct proc_memory {
    int64_t high_water_bytes, rss_bytes, anonymous_bytes, shared_bytes, swap_bytes, hugetlb_bytes;
};

/* The lines of /proc/PID/status from VmHWM on. A process that is exiting has none. */
int proc_memory_parse(const char *status, struct proc_memory *ret);

/* In a share, each page is divided by the number of processes that map it. */
struct proc_rollup {
    int64_t anonymous_bytes, anonymous_share_bytes, shared_share_bytes, swap_bytes, swap_share_bytes;
    int64_t common_bytes; /* resident, of any kind, and mapped by another process too */
};

/* /proc/PID/smaps_rollup. */
int proc_rollup_parse(const char *text, struct proc_rollup *ret);

/* /proc/PID/io. Sets the I/O fields of `ret` and leaves the others.
 *   rchar: 3980
 *   wchar: 0 ... */
int proc_io_parse(const char *text, struct usage *ret);

/* The first `count` numbers of a line, parted by blanks, as in schedstat and cpu.max. */
int proc_numbers_parse(const char *text, int64_t *ret, size_t count);

/* The number on the line that begins with `key`, which includes its separator: "VmHWM:", "oom_kill ".
 * A figure in kB is returned in bytes. An empty key takes the first line. */
int proc_field_parse(const char *text, const char *key, int64_t *ret);

/* The last number on a line of status, or 0: the innermost PID of "\nNSpid:", the file system's user of
 * "\nUid:", a signal mask in base 16. */
uint64_t proc_status_last(const char *status, const char *key, int base);

/* Clock ticks, as in stat, to nanoseconds. */
int64_t proc_ticks_to_ns(int64_t ticks);
