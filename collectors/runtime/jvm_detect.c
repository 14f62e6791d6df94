#include "collectors/runtime/jvm_detect.h"

#include <assert.h>
#include <errno.h>

#include "core/base/text.h"
#include "kernel/procfs/reader.h"

void jvm_inspection_done(struct jvm_inspection *inspection) {
    assert(inspection);
    buffer_done(&inspection->maps);
    buffer_done(&inspection->status);
}

int jvm_inspect(pid_t thread, struct jvm_inspection *ret) {
    assert(ret);
    int r = proc_read_whole(thread, "maps", &ret->maps);
    if (r < 0 || (r = proc_read_whole(thread, "status", &ret->status)) < 0)
        return r;
    if (ret->maps.length == 0)
        return -ESRCH;
    if (!strstr(ret->maps.data, "/libjvm.so"))
        return -ENOEXEC;
    ret->inner_pid = (pid_t)proc_status_last(ret->status.data, "\nNStgid:", 10)
                         ?: (pid_t)proc_status_last(ret->status.data, "\nTgid:", 10);
    ret->user = (uid_t)proc_status_last(ret->status.data, "\nUid:", 10);
    ret->group = (gid_t)proc_status_last(ret->status.data, "\nGid:", 10);
    return 0;
}

bool jvm_has_failed(const struct process *process, int result) {
    assert(process);
    /* Without the right to read its map, only its name tells a JVM from any other program. */
    if (result == -EACCES)
        return text_equal(process->name, "java");
    return result < 0 && result != -ENOEXEC && result != -ESRCH;
}
