#include "kernel/procfs/host.h"

#include <assert.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#if HAVE_LIBPROCPS
#include <proc/readproc.h>
#else
#include <libproc2/meminfo.h>
#include <libproc2/pids.h>
#endif

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/text.h"

int host_check_proc(struct error *error) {
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) != getpid())
        return error_set(error, -ENOENT, "/proc does not show this PID namespace; mount one that does");
    return 0;
}

const char *host_mountinfo(void) {
    static char *text;
    if (!text) {
        CLEANUP(buffer_done) struct buffer read = {0};
        file_read("/proc/self/mountinfo", 64 << 20, &read);
        /* Hosts of containers have thousands of other mounts. */
        struct buffer kept = {0};
        for (char *cursor = read.data, *line; (line = strsep(&cursor, "\n"));)
            if (strstr(line, " - cgroup") || strstr(line, ",hidepid="))
                buffer_printf(&kept, "%s\n", line);
        text = buffer_take(&kept);
    }
    return text;
}

bool host_hides_processes(void) {
    return strstr(host_mountinfo(), ",hidepid=");
}

#if HAVE_LIBPROCPS
int host_list_processes(struct pid_list *into) {
    assert(into);
    PROCTAB *table = openproc(0);
    if (!table)
        return -errno;
    for (proc_t *process; (process = readproc(table, NULL)); freeproc(process))
        APPEND(into, process->tgid);
    closeproc(table);
    return 0;
}

/* The library's meminfo() exits on a failure, and leaves a descriptor open for children to inherit. */
static int read_total_memory(int64_t *ret_bytes) {
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = file_read("/proc/meminfo", 64 << 10, &text);
    return r < 0 ? r : proc_field_parse(text.data, "MemTotal:", ret_bytes);
}
#else
int host_list_processes(struct pid_list *into) {
    assert(into);
    struct pids_info *info = NULL;
    int r = procps_pids_new(&info, (enum pids_item[]){PIDS_ID_PID}, 1);
    if (r < 0)
        return r;
    /* Not PIDS_VAL, whose arguments differ between releases. */
    for (struct pids_stack *stack; (stack = procps_pids_get(info, PIDS_FETCH_TASKS_ONLY));)
        APPEND(into, stack->head[0].result.s_int);
    procps_pids_unref(&info);
    return 0;
}

static int read_total_memory(int64_t *ret_bytes) {
    struct meminfo_info *info = NULL;
    int r = procps_meminfo_new(&info);
    if (r < 0)
        return r;
    *ret_bytes = (int64_t)MEMINFO_GET(info, MEMINFO_MEM_TOTAL, ul_int) * 1024;
    procps_meminfo_unref(&info);
    return 0;
}
#endif

int host_capacity(struct capacity *ret, struct error *error) {
    assert(ret);
    int r = read_total_memory(&ret->memory_bytes);
    if (r < 0)
        return error_set(error, r, "cannot read /proc/meminfo: %m");

    cpu_set_t allowed[8]; /* room for the kernel's limit of 8,192 */
    if (sched_getaffinity(0, sizeof(allowed), allowed) < 0)
        return error_set(error, -errno, "cannot tell which CPUs may be used: %m");
    ret->millicores = CPU_COUNT_S(sizeof(allowed), allowed) * INT64_C(1000);
    return 0;
}

uint64_t host_now_ticks(void) {
    return (uint64_t)(clock_read_ns(CLOCK_BOOTTIME) / proc_ticks_to_ns(1));
}

char *host_name(void) {
    struct utsname system;
    uname(&system);
    return text_make_utf8(xstrdup(*system.nodename ? system.nodename : "localhost"));
}

char *host_boot_id(void) {
    CLEANUP(buffer_done) struct buffer boot = {0};
    struct stat space = {0};
    file_read("/proc/sys/kernel/random/boot_id", 64, &boot);
    stat("/proc/self/ns/pid", &space);
    return xasprintf("%.36s/%llu", boot.data ? boot.data : "", (unsigned long long)space.st_ino);
}
