#include "kernel/bpf/loader.h"

#include <assert.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "core/base/cleanup.h"
#include "core/base/file.h"
#include "kernel/bpf/shared.h"

/* Those of one handle. Either is -1 if there is none. */
struct descriptors {
    int handle, program;
};

#if HAVE_BPF
#include <bpf/libbpf.h>

static bool is_locked_down(void) {
    CLEANUP(buffer_done) struct buffer modes = {0};
    return file_read("/sys/kernel/security/lockdown", 1024, &modes) == 0 &&
           strstr(modes.data, "[confidentiality]");
}

static int explain_refusal(int code, struct error *error) {
    if (code == -EPERM)
        return error_set(error, code, "BPF is not permitted; " LOADER_REMEDY);
    if (is_locked_down())
        return error_set(
            error, code,
            "the kernel is in lockdown (confidentiality), which forbids BPF programs to read its memory");
    return error_set(error, code,
                     "the kernel refused the BPF programs (%m); they need Linux 5.13 or later, with BTF");
}

/* Sets `ret` even if the kernel refuses the object. */
static int load_object(const void *bytes, size_t size, const struct loader_handle *handles, size_t count,
                       uint8_t locked_down, struct bpf_object **ret, struct error *error) {
    struct bpf_object *object = bpf_object__open_mem(bytes, size, NULL);
    if (!object)
        return error_set(error, -errno, "libbpf cannot open the kernel programs: %m");
    FOREACH (handle, handles, count)
        if (handle->fd >= 0 &&
            bpf_map__reuse_fd(bpf_object__find_map_by_name(object, handle->name), handle->fd) < 0)
            return error_set(error, -errno, "cannot share the BPF map %s: %m", handle->name);

    struct bpf_map *setting = bpf_object__find_map_by_name(object, LOCKDOWN_SECTION);
    int r = setting ? bpf_map__set_initial_value(setting, &locked_down, sizeof(locked_down)) : 0;
    r = r ?: bpf_object__load(object);
    *ret = object;
    return r < 0 ? explain_refusal(r, error) : 0;
}

/* Leaves everything open, for the child to pass on before it ends. */
static int load_here(const void *bytes, size_t size, const struct loader_handle *handles, size_t count,
                     struct descriptors *fds, struct error *error) {
    if (!getenv("PROCTALLY_DEBUG_BPF"))
        libbpf_set_print(NULL);
    struct bpf_object *object = NULL;
    int r = load_object(bytes, size, handles, count, 0, &object, error);
    /* Not every container can see lockdown, so a refusal is the sign to try without what it forbids. */
    if (r < 0 && r != -EPERM && object && bpf_object__find_map_by_name(object, LOCKDOWN_SECTION))
        r = load_object(bytes, size, handles, count, 1, &object, error);
    if (r < 0)
        return r;
    for (size_t i = 0; r >= 0 && i < count; i++) {
        struct bpf_program *program = bpf_object__find_program_by_name(object, handles[i].name);
        struct bpf_link *link = program ? bpf_program__attach(program) : NULL;
        if (!program) {
            r = fds[i].handle = bpf_object__find_map_fd_by_name(object, handles[i].name);
        } else if (link) {
            fds[i] = (struct descriptors){bpf_link__fd(link), bpf_program__fd(program)};
        } else if (errno != ENOENT || !handles[i].optional) {
            r = -errno;
        }
    }
    return r < 0 ? explain_refusal(r, error) : 0;
}
#else
static int load_here(UNUSED const void *bytes, UNUSED size_t size, UNUSED const struct loader_handle *handles,
                     UNUSED size_t count, UNUSED struct descriptors *fds, struct error *error) {
    return error_set(error, -ENOTSUP,
                     "this build has no BPF programs; install clang and libbpf, and build again");
}
#endif

struct outcome {
    int result;
    struct error error;
    struct descriptors fds[LOADER_HANDLES_MAX]; /* as the child numbers them */
};

/* The message carries the descriptors that exist, in order. These two put one in, and take one out. */
static void put_descriptor(struct cmsghdr *rights, int fd) {
    if (fd < 0)
        return;
    memcpy((char *)rights + rights->cmsg_len, &fd, sizeof(fd));
    rights->cmsg_len += sizeof(fd);
}

static int take_descriptor(const unsigned char **next, int fd_in_child) {
    int fd = -1;
    if (fd_in_child >= 0) {
        memcpy(&fd, *next, sizeof(fd));
        *next += sizeof(fd);
    }
    return fd;
}

int loader_load(const void *object, size_t size, struct loader_handle *handles, size_t count,
                struct error *error) {
    assert(object);
    assert(handles);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(error, -errno, "cannot load the BPF programs: %m");
    CLEANUP_CLOSE int receiver = pair[0], sender = pair[1];

    struct outcome outcome = {0};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(outcome.fds))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&outcome, sizeof(outcome)},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    struct cmsghdr *rights = (struct cmsghdr *)control;

    pid_t child = fork();
    if (child < 0)
        return error_set(error, -errno, "cannot load the BPF programs: %m");
    if (child == 0) {
        FOREACH (fds, outcome.fds, count)
            *fds = (struct descriptors){-1, -1};
        outcome.result = load_here(object, size, handles, count, outcome.fds, &outcome.error);
        *rights = (struct cmsghdr){CMSG_LEN(0), SOL_SOCKET, SCM_RIGHTS};
        FOREACH (fds, outcome.fds, count) {
            put_descriptor(rights, fds->handle);
            put_descriptor(rights, fds->program);
        }
        message.msg_controllen = outcome.result < 0 ? 0 : CMSG_ALIGN(rights->cmsg_len);
        _exit(sendmsg(sender, &message, 0) < 0);
    }

    closep(&sender);
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(receiver, &message, MSG_CMSG_CLOEXEC));
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (received != sizeof(outcome) || (message.msg_flags & MSG_CTRUNC))
        return error_set(error, -EIO, "the process that loads the BPF programs failed");
    if (outcome.result < 0)
        return error_set(error, outcome.result, "%s", outcome.error.text);

    const unsigned char *next = CMSG_DATA(rights);
    for (size_t i = 0; i < count; i++) {
        int fd = take_descriptor(&next, outcome.fds[i].handle);
        handles[i].program_fd = take_descriptor(&next, outcome.fds[i].program);
        if (handles[i].fd >= 0)
            close(fd);
        else
            handles[i].fd = fd;
    }
    return 0;
}

void loader_close(struct loader_handle *handles, size_t count) {
    assert(handles);
    FOREACH (handle, handles, count) {
        closep(&handle->fd);
        closep(&handle->program_fd);
    }
}

static int bpf_call(int command, union bpf_attr *attributes) {
    long r = syscall(SYS_bpf, command, attributes, sizeof(*attributes));
    return r < 0 ? -errno : (int)r;
}

int loader_map_call(int command, int map_fd, const void *key, void *value) {
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof(attributes));
    attributes.map_fd = (__u32)map_fd;
    attributes.key = (uintptr_t)key;
    attributes.value = (uintptr_t)value;
    return bpf_call(command, &attributes);
}

uint64_t loader_skipped_events(const struct loader_handle *handles, size_t count) {
    assert(handles);
    uint64_t total = 0;
#if HAVE_BPF /* The kernel headers of a host without it may lack recursion_misses. */
    FOREACH (handle, handles, count) {
        struct bpf_prog_info info;
        union bpf_attr attributes;
        memset(&info, 0, sizeof(info));
        memset(&attributes, 0, sizeof(attributes));
        attributes.info.bpf_fd = (__u32)handle->program_fd;
        attributes.info.info_len = sizeof(info);
        attributes.info.info = (uintptr_t)&info;
        if (handle->program_fd >= 0 && bpf_call(BPF_OBJ_GET_INFO_BY_FD, &attributes) == 0)
            total += info.recursion_misses;
    }
#else
    (void)count;
#endif
    return total;
}

int loader_iterate(int link_fd) {
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof(attributes));
    attributes.iter_create.link_fd = (__u32)link_fd;
    CLEANUP_CLOSE int fd = bpf_call(BPF_ITER_CREATE, &attributes);
    if (fd < 0)
        return fd;
    /* The kernel pauses with EAGAIN after a million objects that wrote nothing. */
    for (char nothing; read(fd, &nothing, 1) < 0;)
        if (errno != EAGAIN && errno != EINTR)
            return -errno;
    return 0;
}

int loader_iterate_process(int program_fd, pid_t pid) {
    /* The `task` member of union bpf_iter_link_info, which older headers lack. */
    struct {
        __u32 tid, pid, pid_fd;
    } tasks = {.pid = (__u32)pid};
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof(attributes));
    attributes.link_create.prog_fd = (__u32)program_fd;
    attributes.link_create.attach_type = BPF_TRACE_ITER;
    attributes.link_create.iter_info = (uintptr_t)&tasks;
    attributes.link_create.iter_info_len = sizeof(tasks);
    CLEANUP_CLOSE int link_fd = bpf_call(BPF_LINK_CREATE, &attributes);
    return link_fd < 0 ? link_fd : loader_iterate(link_fd);
}
