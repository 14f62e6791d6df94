#include "kernel/procfs/parse.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"

#define PF_EXITING 0x00000004
#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000

/* Field numbers, as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_CHILDREN_MINOR_FAULTS = 11,
    STAT_MAJOR_FAULTS = 12,
    STAT_CHILDREN_MAJOR_FAULTS = 13,
    STAT_USER = 14,
    STAT_SYSTEM = 15,
    STAT_CHILDREN_USER = 16,
    STAT_CHILDREN_SYSTEM = 17,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_VIRTUAL = 23,
    STAT_RESIDENT = 24,
    STAT_STACK = 28,
    STAT_IGNORED_SIGNALS = 33,
};

/* Returns the end of the number, or NULL if there is none. Saturates, since the kernel writes "no limit" as
 * 2^64-1. This is the sampler's hottest loop, where strtoll costs several times as much. */
static const char *number_parse(const char *at, int64_t *ret) {
    while (*at == ' ' || *at == '\t')
        at++;
    bool negative = *at == '-';
    const char *first = at += negative;
    int64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        value = value > INT64_MAX / 10 ? INT64_MAX : saturating_add(value * 10, *at - '0');
    *ret = negative ? -value : value;
    return at == first ? NULL : at;
}

int proc_numbers_parse(const char *text, int64_t *ret, size_t count) {
    assert(ret);
    for (size_t i = 0; i < count; i++)
        if (!(text = number_parse(text, &ret[i])))
            return -EBADMSG;
    return 0;
}

int proc_stat_parse(const char *text, struct proc_stat *ret) {
    assert(ret);
    const char *opening = strchr(text, '('), *closing = strrchr(text, ')');
    int64_t field[STAT_IGNORED_SIGNALS + 1];
    if (!opening || !closing || closing < opening || closing[1] != ' ' || !closing[2] ||
        proc_numbers_parse(closing + 3, field + STAT_PARENT, ELEMENTSOF(field) - STAT_PARENT) < 0)
        return -EBADMSG;

    *ret = (struct proc_stat){
        .state = closing[2],
        .parent = (pid_t)(field[STAT_PARENT] & INT_MAX),
        .kernel_thread = field[STAT_FLAGS] & PF_KTHREAD,
        .exiting = field[STAT_FLAGS] & PF_EXITING,
        .forked = field[STAT_FLAGS] & PF_FORKNOEXEC,
        .ignores_children = field[STAT_IGNORED_SIGNALS] & 1 << (SIGCHLD - 1),
        .has_reaped = field[STAT_CHILDREN_MINOR_FAULTS] > 0,
        .threads = (int)(field[STAT_THREADS] & INT_MAX),
        .minor_faults = field[STAT_MINOR_FAULTS],
        .major_faults = field[STAT_MAJOR_FAULTS],
        .children_minor_faults = field[STAT_CHILDREN_MINOR_FAULTS],
        .children_major_faults = field[STAT_CHILDREN_MAJOR_FAULTS],
        .stack_address = field[STAT_STACK],
        .virtual_bytes = field[STAT_VIRTUAL],
        .resident_pages = field[STAT_RESIDENT],
        .user_ticks = field[STAT_USER],
        .system_ticks = field[STAT_SYSTEM],
        .children_user_ticks = field[STAT_CHILDREN_USER],
        .children_system_ticks = field[STAT_CHILDREN_SYSTEM],
        .start_ticks = (uint64_t)field[STAT_START],
    };
    memcpy(ret->name, opening + 1, MIN((size_t)(closing - opening - 1), sizeof(ret->name) - 1));
    return 0;
}

int proc_statm_parse(const char *text, struct proc_statm *ret) {
    assert(ret);
    int64_t field[6];
    if (proc_numbers_parse(text, field, ELEMENTSOF(field)) < 0)
        return -EBADMSG;
    *ret = (struct proc_statm){field[0], field[1], field[2], field[5]};
    return 0;
}

int proc_io_parse(const char *text, struct usage *ret) {
    assert(ret);
    /* In the order of enum usage_field, which is the file's own. */
    static const char *const keys[] = {
        "rchar:", "wchar:", "syscr:", "syscw:", "read_bytes:", "write_bytes:", "cancelled_write_bytes:"};
    int64_t field[ELEMENTSOF(keys)];
    for (size_t i = 0; i < ELEMENTSOF(keys); i++) {
        if (!(text = text_after(text, keys[i])) || !(text = number_parse(text, &field[i])) || *text++ != '\n')
            return -EBADMSG;
    }
    memcpy(&ret->of[USAGE_FIRST_IO], field, sizeof(field));
    return 0;
}

int proc_field_parse(const char *text, const char *key, int64_t *ret) {
    assert(key);
    assert(ret);
    const char *rest;
    while (!(rest = text_after(text, key))) {
        if (!(text = strchr(text, '\n')))
            return -EBADMSG;
        text++;
    }
    if (!(rest = number_parse(rest, ret)))
        return -EBADMSG;
    if (text_after(rest, " kB") && __builtin_mul_overflow(*ret, 1024, ret))
        return -EBADMSG;
    return 0;
}

int proc_memory_parse(const char *status, struct proc_memory *ret) {
    assert(ret);
    struct proc_memory memory = {0};
    const char *text = strstr(status, "\nVmHWM:");
    if (!text || proc_field_parse(text, "VmHWM:", &memory.high_water_bytes) < 0 ||
        proc_field_parse(text, "VmRSS:", &memory.rss_bytes) < 0 ||
        proc_field_parse(text, "RssAnon:", &memory.anonymous_bytes) < 0 ||
        proc_field_parse(text, "RssShmem:", &memory.shared_bytes) < 0 ||
        proc_field_parse(text, "VmSwap:", &memory.swap_bytes) < 0)
        return -EBADMSG;
    /* A kernel that was built without huge pages has no such line. */
    proc_field_parse(text, "HugetlbPages:", &memory.hugetlb_bytes);
    *ret = memory;
    return 0;
}

int proc_rollup_parse(const char *text, struct proc_rollup *ret) {
    assert(ret);
    int64_t pss_bytes, clean_bytes, dirty_bytes;
    if (proc_field_parse(text, "Pss:", &pss_bytes) < 0 ||
        proc_field_parse(text, "Shared_Clean:", &clean_bytes) < 0 ||
        proc_field_parse(text, "Shared_Dirty:", &dirty_bytes) < 0 ||
        proc_field_parse(text, "Anonymous:", &ret->anonymous_bytes) < 0 ||
        proc_field_parse(text, "Swap:", &ret->swap_bytes) < 0 ||
        proc_field_parse(text, "SwapPss:", &ret->swap_share_bytes) < 0)
        return -EBADMSG;
    ret->common_bytes = saturating_add(clean_bytes, dirty_bytes);
    /* Linux 5.3 brought the parts of Pss. The whole bounds each of them. */
    if (proc_field_parse(text, "Pss_Anon:", &ret->anonymous_share_bytes) < 0)
        ret->anonymous_share_bytes = MIN(pss_bytes, ret->anonymous_bytes);
    if (proc_field_parse(text, "Pss_Shmem:", &ret->shared_share_bytes) < 0)
        ret->shared_share_bytes = pss_bytes;
    return 0;
}

uint64_t proc_status_last(const char *status, const char *key, int base) {
    assert(key);
    const char *line = strstr(status, key);
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return tab ? strtoull(tab, NULL, base) : 0;
}

int64_t proc_ticks_to_ns(int64_t ticks) {
    return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}
