/* A JVM starts to listen on /tmp/.java_pidN when it gets SIGQUIT while /tmp/.attach_pidN exists. Both names
 * are as the JVM sees them, and it serves only its own user. */
#include "collectors/runtime/jvm_attach.h"

#include <assert.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "collectors/runtime/jvm_detect.h"
#include "collectors/runtime/jvm_probe_file.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/random.h"
#include "core/base/text.h"
#include "core/shm/jvm_option.h"
#include "kernel/procfs/parse.h"
#include "kernel/procfs/reader.h"

#define LISTEN_WAIT_NS (10 * NS_PER_S)
#define LISTEN_POLL_US 10000
#define ANSWER_WAIT_S 30
#define ANSWER_MAX 4096
#define REMEDY "start it with -agentpath: and the probe's path"

struct jvm {
    const struct jvm_target *target;
    int inner_pid;
    uid_t user;
    gid_t group;
    bool takes_signal, forbids_attach;
};

static bool file_holds(pid_t pid, const char *name, const char *text) {
    CLEANUP(buffer_done) struct buffer content = {0};
    return proc_read_whole(pid, name, &content) == 0 &&
           memmem(content.data, content.length, text, strlen(text));
}

/* SIGQUIT kills a JVM that is still starting, or that runs with -Xrs. Neither has this thread. */
static bool has_signal_thread(pid_t pid) {
    CLEANUP(pid_list_done) struct pid_list threads = {0};
    proc_list_threads(pid, &threads);
    FOREACH (thread, threads.items, threads.count)
        if (file_holds(*thread, "comm", "Signal Dispatch"))
            return true;
    return false;
}

/* Returns 1 if it needs the probe. */
static int inspect(struct jvm *jvm, struct error *error) {
    pid_t thread = jvm->target->thread;
    CLEANUP(jvm_inspection_done) struct jvm_inspection found = {0};
    int r = jvm_inspect(thread, &found);
    if (r < 0)
        return error_set(error, r, "%m; run as its user, or as root");
    if (strstr(found.maps.data, "/proctally/jvm.so") || strstr(found.maps.data, JVM_FILE_COPY_PREFIX))
        return 0;
    if (strstr(found.status.data, "\nState:\tT"))
        return error_set(error, -EAGAIN, "it is stopped");

    jvm->inner_pid = found.inner_pid;
    jvm->user = found.user;
    jvm->group = found.group;
    uint64_t caught = proc_status_last(found.status.data, "\nSigCgt:", 16);
    jvm->takes_signal = (caught & 1 << (SIGQUIT - 1)) && has_signal_thread(jvm->target->pid);
    /* Such a JVM would answer the signal with a thread dump on its standard output. */
    jvm->forbids_attach = file_holds(thread, "cmdline", "+DisableAttachMechanism") ||
                          file_holds(thread, "environ", "+DisableAttachMechanism");
    return 1;
}

/* The socket may be one that a dead JVM left, or that of a namesake in another PID namespace. */
static int connect_to(const struct jvm *jvm) {
    CLEANUP_FREE char *name = xasprintf(".java_pid%d", jvm->inner_pid);
    CLEANUP_CLOSE int found_fd = open(name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (found_fd < 0)
        return -errno;
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", found_fd);
    struct timeval timeout = {ANSWER_WAIT_S};
    struct ucred peer;
    CLEANUP_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return -errno;
    return peer.pid == jvm->target->pid ? TAKE_FD(fd) : -ENOENT;
}

static bool is_there(const struct jvm_target *target) {
    struct proc_stat stat;
    return proc_read_stat(target->pid, NULL, &stat) == 0 && stat.start_ticks == target->start_ticks &&
           (stat.state != 'Z' || stat.threads > 1);
}

static int call_listener(const struct jvm *jvm, struct error *error) {
    if (jvm->forbids_attach)
        return error_set(error, -EPERM, "it runs with -XX:+DisableAttachMechanism; " REMEDY);
    if (!jvm->takes_signal)
        return error_set(error, -EAGAIN, "it does not take the signal that asks it to listen; " REMEDY);
    CLEANUP_FREE char *trigger = xasprintf(".attach_pid%d", jvm->inner_pid);
    if (mknod(trigger, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return error_set(error, -errno, "cannot write in its /tmp: %m; " REMEDY);

    int fd = -ENOENT;
    int64_t deadline_ns = clock_monotonic_ns() + LISTEN_WAIT_NS;
    bool signalled = is_there(jvm->target) && kill(jvm->target->pid, SIGQUIT) == 0;
    while (signalled && (fd = connect_to(jvm)) < 0 && clock_monotonic_ns() < deadline_ns &&
           is_there(jvm->target))
        usleep(LISTEN_POLL_US);
    unlink(trigger);
    return fd >= 0 ? fd : error_set(error, -ETIMEDOUT, "it did not start to listen; " REMEDY);
}

/* The answer is the listener's result on one line, and then the probe's or a complaint. */
static int request_load(int fd, const char *path, bool skip_past, struct error *error) {
    const char *const words[] = {"1", "load", path, "true", skip_past ? JVM_PROBE_SKIP_PAST : ""};
    CLEANUP(buffer_done) struct buffer request = {0}, answer = {0};
    FOREACH (word, words, ELEMENTSOF(words))
        buffer_append(&request, *word, strlen(*word) + 1);
    if (file_write_all(fd, request.data, request.length) < 0 || file_read_fd(fd, ANSWER_MAX, &answer) < 0 ||
        answer.length == 0)
        return error_set(error, -ETIMEDOUT, "it did not answer; " REMEDY);
    if (text_equal(answer.data, "0\nreturn code: 0\n") || text_equal(answer.data, "0\n0\n"))
        return 0;
    const char *complaint = strchrnul(answer.data, '\n');
    complaint += *complaint != '\0';
    return error_set(error, -EPROTO, "it answered \"%.*s\"; " REMEDY, (int)MIN(strcspn(complaint, "\n"), 300),
                     complaint);
}

/* Keeps no capability, even where the user stays the same. */
static int become_user_of(const struct jvm *jvm) {
    bool same = jvm->user == geteuid() && jvm->group == getegid();
    if (!same && (setgroups(0, NULL) < 0 || setgid(jvm->group) < 0 || setuid(jvm->user) < 0))
        return -errno;
    /* This process has a copy of the agent's memory, tokens included, which that user must not read. */
    prctl(PR_SET_DUMPABLE, 0);
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) < 0 ? -errno : 0;
}

/* Follows links as the JVM would, so never out of its container. Where openat2 is missing or filtered, a link
 * at the end of the path is not followed at all. */
static int find_in_root(int root_fd, const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(__NR_openat2, root_fd, path, &how, sizeof(how));
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        return openat(root_fd, path + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd;
}

/* Takes the JVM's user and moves to its /tmp, for good. That user may be root, in a container, so no link is
 * followed from there. */
static int attach_here(const struct jvm *jvm, const char *probe_path, struct error *error) {
    CLEANUP(buffer_done) struct buffer probe = {0};
    CLEANUP_FREE char *root = xasprintf("/proc/%d/root", jvm->target->thread);
    struct stat ours, theirs;
    int r = stat(probe_path, &ours) < 0 ? -errno : file_read(probe_path, JVM_FILE_MAX, &probe);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", probe_path);
    CLEANUP_CLOSE int root_fd = open(root, O_PATH | O_CLOEXEC);
    if (root_fd < 0 || become_user_of(jvm) < 0)
        return error_set(error, -errno, "%m; run as its user and group, or as root");
    CLEANUP_CLOSE int tmp_fd = find_in_root(root_fd, "/tmp");
    if (tmp_fd < 0 || fchdir(tmp_fd) < 0)
        return error_set(error, -errno, "cannot enter its /tmp: %m; " REMEDY);

    CLEANUP_CLOSE int fd = connect_to(jvm);
    if (fd < 0 && (fd = call_listener(jvm, error)) < 0)
        return fd;
    CLEANUP_CLOSE int probe_fd = find_in_root(root_fd, probe_path);
    if (probe_fd >= 0 && fstat(probe_fd, &theirs) == 0 && faccessat(root_fd, probe_path + 1, R_OK, 0) == 0 &&
        ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
        return request_load(fd, probe_path, jvm->target->skip_past, error);

    CLEANUP_FREE char *copy = xasprintf("/tmp" JVM_FILE_COPY_PREFIX "%016" PRIx64 ".so", random_u64());
    if ((r = file_replace(basename(copy), probe.data, probe.length, 0400, FILE_CACHED)) < 0)
        return error_set(error, r, "cannot copy the probe to its /tmp: %m; " REMEDY);
    r = request_load(fd, copy, jvm->target->skip_past, error);
    unlink(basename(copy));
    return r;
}

static int attach_in_child(const struct jvm *jvm, const char *probe_path, struct error *error) {
    struct outcome {
        int result;
        struct error error;
    } *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return error_set(error, -EAGAIN, "out of memory");
    outcome->result = error_set(&outcome->error, -EAGAIN, "the agent could not run a process to do so");
    pid_t child = fork();
    if (child == 0) {
        /* It may outlive the agent, whose locks and kernel programs must not. */
        closefrom(STDIN_FILENO);
        outcome->result = attach_here(jvm, probe_path, &outcome->error);
        _exit(EXIT_SUCCESS);
    }
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    int r = outcome->result;
    *error = outcome->error;
    munmap(outcome, sizeof(*outcome));
    return r;
}

int jvm_attach(const struct jvm_target *target, const char *probe_path, struct error *error) {
    assert(target);
    assert(probe_path);
    struct jvm jvm = {target};
    int r = inspect(&jvm, error);
    if (r > 0)
        r = attach_in_child(&jvm, probe_path, error);
    if (r >= 0 || r == -ENOEXEC)
        return r;
    return is_there(target) ? error_wrap(error, r, "cannot attach the probe to a JVM: ") : -ESRCH;
}
