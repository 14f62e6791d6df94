#include "agent/tree/new_pids.h"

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

void newcomers_init(struct newcomers *newcomers, pid_t after) {
    *newcomers = (struct newcomers){
        .loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
        .pid_max = (pid_t)read_number("/proc/sys/kernel/pid_max", "", PID_MAX_LIMIT),
        .older = after,
        .newer = after,
        .list_all = after == 0,
        .forks = -1,
    };
}

void newcomers_done(struct newcomers *newcomers) {
    closep(&newcomers->loadavg_fd);
    free(newcomers->listed.items);
}

/*   0.08 0.03 0.01 2/148 20517
 * Returns 0 when the file is not the kernel's own, as under lxcfs. */
static pid_t read_latest(const struct newcomers *newcomers) {
    struct statfs filesystem;
    char text[128] = "";
    if (pread(newcomers->loadavg_fd, text, sizeof(text) - 1, 0) <= 0 ||
        fstatfs(newcomers->loadavg_fd, &filesystem) < 0 || filesystem.f_type != PROC_SUPER_MAGIC)
        return 0;
    const char *last = strrchr(text, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

/* The latest PID cannot show a whole lap, but the host's count of forks can. */
static bool may_have_lapped(struct newcomers *newcomers, int64_t now_ns) {
    if (now_ns - newcomers->forks_read_ns < LAP_MIN_NS)
        return false;
    int64_t before = newcomers->forks;
    newcomers->forks = read_number("/proc/stat", "processes ", -1);
    newcomers->forks_read_ns = now_ns;
    return before >= 0 && newcomers->forks - before >= newcomers->pid_max / 4;
}

static void list_folders(struct newcomers *newcomers, bool all, struct pid_list *into) {
    CLEANUP(closedirp) DIR *directory = opendir("/proc");
    struct listing before = TAKE_VALUE(newcomers->listed, (struct listing){0});
    size_t at = 0;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        struct listed_process process = {(pid_t)strtol(entry->d_name, NULL, 10), (uint32_t)entry->d_ino};
        if (process.pid <= 0)
            continue;
        APPEND(&newcomers->listed, process);
        while (at < before.count && before.items[at].pid < process.pid)
            at++;
        if (all || at == before.count || before.items[at].pid != process.pid ||
            before.items[at].inode != process.inode)
            APPEND(into, process.pid);
    }
    free(before.items);
}

void newcomers_find(struct newcomers *newcomers, int64_t now_ns, bool thorough, struct pid_list *into) {
    pid_t latest = read_latest(newcomers);
    newcomers->pid_max = MAX(newcomers->pid_max, latest + 1);
    pid_t tries = (latest - newcomers->older + newcomers->pid_max) % newcomers->pid_max;
    bool lapped = latest != newcomers->newer && may_have_lapped(newcomers, now_ns);

    if (newcomers->list_all || latest == 0 || lapped || tries > TRIES_MAX) {
        list_folders(newcomers, true, into);
        if (newcomers->newer == 0)
            newcomers->newer = MAX(latest - 64, 1); /* the youngest deserve their second look too */
    } else {
        for (pid_t i = 1; i <= tries; i++) {
            pid_t pid = (newcomers->older + i) % newcomers->pid_max;
            if (pid > 0 && proc_cpu_ns(pid) >= 0)
                APPEND(into, pid);
        }
        if (thorough)
            list_folders(newcomers, false, into);
    }
    newcomers->list_all = false;
    newcomers->older = newcomers->newer;
    newcomers->newer = latest;
}
