/* No text crashes the parsers of /proc and cgroup files. */
#include "core/base/cleanup.h"
#include "kernel/cgroup/cgroup.h"
#include "kernel/procfs/wait_parse.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP_FREE char *text = xstrndup((const char *)data, size);
    struct proc_stat stat;
    struct proc_statm statm;
    struct usage usage;
    int64_t number;
    if (proc_stat_parse(text, &stat) == 0)
        REQUIRE(memchr(stat.name, 0, sizeof(stat.name)) && stat.parent >= 0 && stat.threads >= 0);
    struct proc_syscall call;
    if (proc_syscall_parse(text, &call) == 0)
        REQUIRE(call.fd >= -1);
    proc_wchan_parse(text);
    proc_statm_parse(text, &statm);
    proc_memory_parse(text, &(struct proc_memory){0});
    proc_rollup_parse(text, &(struct proc_rollup){0});
    proc_io_parse(text, &usage);
    proc_field_parse(text, "VmHWM:", &number);

    CLEANUP(pid_list_done) struct pid_list pids = {0};
    pid_list_parse(&pids, text);
    CLEANUP(cgroup_done) struct cgroup cgroup = {0}, named = {0};
    cgroup_locate(text, text, &cgroup);
    free(cgroup_locate_named("/sys/fs/cgroup/a", text, &named));
    FOREACH (folder, cgroup.folders, CGROUP_CONTROLLERS)
        REQUIRE(!folder->path || folder->mount_length <= strlen(folder->path));
    return 0;
}
