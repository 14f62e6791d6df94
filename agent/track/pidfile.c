#include "agent/track/pidfile.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/track/host.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/offload.h"
#include "core/base/text.h"

#define READ_WAIT_NS (20 * NS_PER_MS)

/* Covers coarse file times, and a file server's clock. */
#define AGE_SLACK_NS (60 * NS_PER_S)

struct pidfile_reading {
    char *path;
    int result; /* a PID, 0 for an empty file, or a negative errno */
};

static int read_pid(const char *path) {
    CLEANUP_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    char text[64] = "", *end;
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0 || read(fd, text, sizeof(text) - 1) < 0)
        return -errno;
    const char *start = text_after(text, "\xef\xbb\xbf") ?: text;
    long pid = strtol(start, &end, 10);
    if (!start[strspn(start, " \t\r\n")])
        return 0;
    if (pid <= 0 || pid > INT32_MAX || (*end && !isspace((unsigned char)*end)))
        return -EBADMSG;

    /* A file left by a dead worker can name a stranger, once the PIDs have wrapped. */
    struct proc_stat stat;
    if (proc_read_stat((pid_t)pid, NULL, &stat) < 0)
        return 0;
    int64_t process_age_ns = proc_ticks_to_ns((int64_t)(host_now_ticks() - stat.start_ticks));
    int64_t file_age_s = time(NULL) - file.st_mtim.tv_sec;
    return file_age_s > (process_age_ns + AGE_SLACK_NS) / NS_PER_S ? -ESTALE : (int)pid;
}

static void reading_run(void *argument) {
    struct pidfile_reading *reading = argument;
    reading->result = read_pid(reading->path);
}

static void reading_free(void *argument) {
    struct pidfile_reading *reading = argument;
    free(reading->path);
    free(reading);
}

void pidfile_done(struct pidfile *pidfile) {
    offload_release(TAKE_POINTER(pidfile->offload));
}

pid_t pidfile_poll(struct pidfile *pidfile, const char *path) {
    int64_t deadline_ns = 0;
    if (!pidfile->offload) {
        pidfile->reading = NEW(struct pidfile_reading);
        pidfile->reading->path = xstrdup(path);
        pidfile->offload = offload_start(reading_run, reading_free, pidfile->reading);
        deadline_ns = clock_monotonic_ns() + READ_WAIT_NS;
    }
    if (!offload_wait(pidfile->offload, deadline_ns))
        return 0;
    int r = pidfile->reading->result;
    pidfile_done(pidfile);

    if (r < 0 && r != -ENOENT && r != pidfile->complained)
        log_warning("%s: %s", path,
                    r == -ESTALE
                        ? "the file is older than the process that it names; touch it if that is the worker"
                    : r == -EBADMSG ? "the file does not begin with a PID"
                                    : strerror(-r));
    pidfile->complained = r;
    return MAX(r, 0);
}
