#include "agent/tree/new_pids.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"

#define PID_MAX_LIMIT (1 << 22)

/* Beyond this many, trying each PID costs more than listing the processes. */
#define TRIES_MAX 100000

/* No host uses up its PIDs faster than this. */
#define LAP_MIN_NS (250 * NS_PER_MS)

static int64_t read_number(const char *path, const char *key, int64_t fallback) {
    CLEANUP(buffer_done) struct buffer text = {0};
    int64_t number;
    return file_read(path, 16 << 20, &text) == 0 && proc_field_parse(text.data, key, &number) == 0 ? number
                                                                                                   : fallback;
}

void new_pids_init(struct new_pids *new_pids, pid_t after) {
    *new_pids = (struct new_pids){
        .loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
        .pid_max = (pid_t)read_number("/proc/sys/kernel/pid_max", "", PID_MAX_LIMIT),
        .older = after,
        .newer = after,
        .list_all = after == 0,
        .forks = -1,
    };
}

void new_pids_done(struct new_pids *new_pids) {
    assert(new_pids);
    closep(&new_pids->loadavg_fd);
    free(new_pids->listed.items);
}

/*   0.08 0.03 0.01 2/148 20517
 * Returns 0 when the file is not the kernel's own, as under lxcfs. */
static pid_t read_latest(const struct new_pids *new_pids) {
    struct statfs filesystem;
    char text[128] = "";
    if (pread(new_pids->loadavg_fd, text, sizeof(text) - 1, 0) <= 0 ||
        fstatfs(new_pids->loadavg_fd, &filesystem) < 0 || filesystem.f_type != PROC_SUPER_MAGIC)
        return 0;
    const char *last = strrchr(text, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

/* The latest PID cannot show a whole lap, but the host's count of forks can. */
static bool may_have_lapped(struct new_pids *new_pids, int64_t now_ns) {
    if (now_ns - new_pids->forks_read_ns < LAP_MIN_NS)
        return false;
    int64_t before = new_pids->forks;
    new_pids->forks = read_number("/proc/stat", "processes ", -1);
    new_pids->forks_read_ns = now_ns;
    return before >= 0 && new_pids->forks - before >= new_pids->pid_max / 4;
}

static void list_folders(struct new_pids *new_pids, bool all, struct pid_list *into) {
    CLEANUP(closedirp) DIR *directory = opendir("/proc");
    struct listing before = TAKE_VALUE(new_pids->listed, (struct listing){0});
    size_t at = 0;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        struct listed_process process = {(pid_t)strtol(entry->d_name, NULL, 10), (uint32_t)entry->d_ino};
        if (process.pid <= 0)
            continue;
        APPEND(&new_pids->listed, process);
        while (at < before.count && before.items[at].pid < process.pid)
            at++;
        if (all || at == before.count || before.items[at].pid != process.pid ||
            before.items[at].inode != process.inode)
            APPEND(into, process.pid);
    }
    free(before.items);
}

void new_pids_find(struct new_pids *new_pids, int64_t now_ns, bool thorough, struct pid_list *into) {
    assert(new_pids);
    pid_t latest = read_latest(new_pids);
    new_pids->pid_max = MAX(new_pids->pid_max, latest + 1);
    pid_t tries = (latest - new_pids->older + new_pids->pid_max) % new_pids->pid_max;
    bool lapped = latest != new_pids->newer && may_have_lapped(new_pids, now_ns);

    if (new_pids->list_all || latest == 0 || lapped || tries > TRIES_MAX) {
        list_folders(new_pids, true, into);
        if (new_pids->newer == 0)
            new_pids->newer = MAX(latest - 64, 1); /* the youngest deserve their second look too */
    } else {
        for (pid_t i = 1; i <= tries; i++) {
            pid_t pid = (new_pids->older + i) % new_pids->pid_max;
            if (pid > 0 && proc_cpu_ns(pid) >= 0)
                APPEND(into, pid);
        }
        if (thorough)
            list_folders(new_pids, false, into);
    }
    new_pids->list_all = false;
    new_pids->older = new_pids->newer;
    new_pids->newer = latest;
}
