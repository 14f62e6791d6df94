#include "agent/watch/pidfile.h"

#include <assert.h>
#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/offload.h"
#include "core/base/text.h"
#include "kernel/procfs/reader.h"

/* Covers coarse file times, and a file server's clock. */
#define AGE_SLACK_NS (60 * NS_PER_S)

struct pidfile_reading {
    char *path;
    int result; /* a PID, 0 for an empty file, or a negative errno */
    pid_t second;
    struct timespec modified;
};

/* Returns the number that the text begins with, or -EBADMSG, and moves past it. */
static int take_pid(const char **text) {
    char *end;
    long pid = strtol(*text, &end, 10);
    *text = end;
    return pid <= 0 || pid > INT32_MAX || (*end && !isspace((unsigned char)*end)) ? -EBADMSG : (int)pid;
}

static void reading_run(void *argument) {
    struct pidfile_reading *reading = argument;
    CLEANUP_CLOSE int fd = open(reading->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    char text[64] = "";
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0 || read(fd, text, sizeof(text) - 1) < 0) {
        reading->result = -errno;
        return;
    }
    reading->modified = file.st_mtim;
    const char *at = text_after(text, "\xef\xbb\xbf") ?: text;
    if (at[strspn(at, " \t\r\n")] && (reading->result = take_pid(&at)) > 0)
        reading->second = take_pid(&at);
}

static void reading_free(void *argument) {
    struct pidfile_reading *reading = argument;
    free(reading->path);
    free(reading);
}

void pidfile_done(struct pidfile *pidfile) {
    assert(pidfile);
    offload_release(TAKE_POINTER(pidfile->offload));
}

/* A file left by a dead worker can name a candidate, once the PIDs have wrapped. */
static int check_age(struct pidfile *pidfile, const struct pidfile_reading *reading) {
    if (memcmp(&pidfile->modified, &reading->modified, sizeof(pidfile->modified)) != 0) {
        int64_t age_s = MIN(time(NULL) - MAX(reading->modified.tv_sec, 0), INT32_MAX);
        pidfile->modified = reading->modified;
        pidfile->written_ns = clock_read_ns(CLOCK_BOOTTIME) - MAX(age_s, 0) * NS_PER_S;
    }
    struct proc_stat stat;
    if (reading->result <= 0 || proc_read_stat(reading->result, NULL, &stat) < 0)
        return MIN(reading->result, 0);
    bool stale = pidfile->written_ns + AGE_SLACK_NS < proc_ticks_to_ns((int64_t)stat.start_ticks);
    return stale ? -ESTALE : reading->result;
}

/* What follows the PID can be a port or a time, so a second number is not taken for a worker. */
static void warn_of_second(const char *path, pid_t first, pid_t second) {
    struct proc_stat stat;
    if (second > 0 && second != first && proc_cpu_ns(second) >= 0 &&
        proc_read_stat(second, NULL, &stat) == 0 && stat.parent != first)
        log_warning(
            "%s: only its first PID, %d, is watched, and not %d; give each a file, or use match or cgroup",
            path, first, second);
}

pid_t pidfile_read(struct pidfile *pidfile, const char *path, int64_t deadline_ns) {
    assert(pidfile);
    if (pidfile->offload) {
        deadline_ns = 0;
    } else {
        pidfile->reading = NEW(struct pidfile_reading);
        pidfile->reading->path = xstrdup(path);
        pidfile->offload = offload_start(reading_run, reading_free, pidfile->reading);
    }
    if (!offload_wait(pidfile->offload, deadline_ns))
        return 0;
    int r = check_age(pidfile, pidfile->reading);
    pid_t second = pidfile->reading->second;
    pidfile_done(pidfile);

    if (r < 0 && r != -ENOENT && r != pidfile->last_result) {
        pidfile->warned = true;
        log_warning("%s: %s", path,
                    r == -ESTALE
                        ? "the file is older than the process that it names; touch it if that is the worker"
                    : r == -EBADMSG ? "the file does not begin with a PID"
                                    : strerror(-r));
    }
    if (r > 0 && (r != pidfile->last_result || second != pidfile->last_second))
        warn_of_second(path, r, second);
    pidfile->last_result = r;
    pidfile->last_second = second;
    return MAX(r, 0);
}
