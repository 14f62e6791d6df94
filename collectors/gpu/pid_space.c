#include "collectors/gpu/pid_space.h"

#include <stdio.h>
#include <sys/stat.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"

/* The kernel's PROC_PID_INIT_INO: the inode of the first PID namespace. */
#define HOST_NAMESPACE_INODE 0xEFFFFFFCU

static bool has_device_open(pid_t pid) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    CLEANUP(closedirp) DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char target[16] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) > 0 &&
            text_after(target, "/dev/nvidia"))
            return true;
    }
    return false;
}

bool gpu_pid_is_local(pid_t pid) {
    struct stat space;
    return stat("/proc/self/ns/pid", &space) < 0 || space.st_ino == HOST_NAMESPACE_INODE ||
           has_device_open(pid);
}
