/* Counts the bytes that marked workers read and write, by the mount or the kind of file. It runs at the end
 * of every system call on the host, so the cheapest reasons to leave come first. */
#include "collectors/bpf/fs_calls.h"
#include "collectors/bpf/fs_rows.bpf.h"

#define X86_CASE(name, x86, arm64, role) \
    case x86: \
        return role;
#define ARM64_CASE(name, x86, arm64, role) \
    case arm64: \
        return role;

/* The object holds both architectures. The verifier drops the other's half as dead code. */
#define ON_X86 bpf_core_field_exists(((struct pt_regs___x86 *)0)->orig_ax)
#define ARGUMENT(registers, on_x86, on_arm64) \
    (ON_X86 ? ((struct pt_regs___x86 *)(registers))->on_x86 \
            : ((struct pt_regs___arm64 *)(registers))->on_arm64)
#define FIRST(registers) ARGUMENT(registers, di, orig_x0)
#define SECOND(registers) ARGUMENT(registers, si, regs[1])
#define THIRD(registers) ARGUMENT(registers, dx, regs[2])
#define FOURTH(registers) ARGUMENT(registers, r10, regs[3])

static __always_inline enum fs_call_role role_of(struct task_struct___fs *task, void *registers) {
    // NOLINTBEGIN(bugprone-branch-clone): the cases come from a table
    if (ON_X86) {
        if (task->thread_info.status & X86_TS_COMPAT)
            return CALL_32_BIT;
        switch ((int)((struct pt_regs___x86 *)registers)->orig_ax) { FS_CALLS(X86_CASE) }
    } else {
        if (((struct pt_regs___arm64 *)registers)->pstate & ARM64_PSR_MODE32)
            return CALL_32_BIT;
        switch (((struct pt_regs___arm64 *)registers)->syscallno) { FS_CALLS(ARM64_CASE) }
    }
    // NOLINTEND(bugprone-branch-clone)
    return CALL_OTHER;
}

/* 0 for a task that is not counted. */
static __always_inline __u32 slot_of(struct task_struct___fs *task) {
    struct mark *mark = bpf_task_storage_get(&marks, (void *)task, 0, 0);
    return mark && mark->ready && !mark->muted ? mark->slot : 0;
}

/* 0 if another thread has closed the descriptor since the call began. */
static __always_inline __u64 file_at(struct task_struct___fs *task, __u32 fd) {
    struct fdtable *table = task->files->fdt;
    __u64 file = 0;
    if (fd < table->max_fds)
        bpf_probe_read_kernel(&file, sizeof(file), table->fd + fd);
    return file;
}

/* sendmmsg and recvmmsg return a count of messages, and leave each one's length beside it. */
__noinline int count_messages(__u64 slot, __u64 file, __u64 direction, __u64 vector, __u64 messages) {
    __u64 bytes = 0;
    for (__u64 i = 0; i < UIO_MAXIOV && i < messages; i++) {
        __u32 length;
        bpf_probe_read_user(&length, sizeof(length), &((struct user_mmsghdr *)vector)[i].length);
        bytes += length;
    }
    return count(slot, file, direction, bytes);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_call, void *registers, long result) {
    struct task_struct___fs *task = (void *)bpf_get_current_task_btf();
    if (!task->bpf_storage || result < 0)
        return 0;
    enum fs_call_role role = role_of(task, registers);
    __u32 slot = role == CALL_OTHER ? 0 : slot_of(task);
    if (!slot)
        return 0;

    __u64 file = file_at(task, FIRST(registers));
    switch (role) {
    case CALL_READ:
        return count(slot, file, FS_READ, result);
    case CALL_WRITE:
        return count(slot, file, FS_WRITE, result);
    case CALL_RECVFROM:
        return FOURTH(registers) & MSG_PEEK ? 0 : count(slot, file, FS_READ, result);
    case CALL_RECVMSG:
        return THIRD(registers) & MSG_PEEK ? 0 : count(slot, file, FS_READ, result);
    case CALL_RECVMMSG:
        return FOURTH(registers) & MSG_PEEK ? 0
                                            : count_messages(slot, file, FS_READ, SECOND(registers), result);
    case CALL_SENDMMSG:
        return count_messages(slot, file, FS_WRITE, SECOND(registers), result);
    case CALL_SENDFILE:
        count(slot, file_at(task, SECOND(registers)), FS_READ, result);
        return count(slot, file, FS_WRITE, result);
    case CALL_SPLICE:
        count(slot, file, FS_READ, result);
        return count(slot, file_at(task, THIRD(registers)), FS_WRITE, result);
    case CALL_TEE:
        return count(slot, file_at(task, SECOND(registers)), FS_WRITE, result);
    case CALL_VMSPLICE:
        return count(slot, file,
                     BPF_CORE_READ((struct file *)file, f_mode) & FMODE_WRITE ? FS_WRITE : FS_READ, result);
    default:
        count_blind(slot, role == CALL_AIO ? FS_BLIND_AIO : FS_BLIND_32_BIT);
        return 0;
    }
}

static __always_inline int count_request(struct task_struct___fs *task, __u32 slot,
                                         struct io_kiocb *request) {
    __s32 result = BPF_CORE_READ(request, cqe.res);
    __u64 file = (__u64)BPF_CORE_READ(request, cmd.file);
    if (result < 0)
        return 0;
    switch (BPF_CORE_READ(request, opcode)) {
    case IORING_OP_RECV:
    case IORING_OP_RECVMSG:
        if (bpf_core_type_exists(struct io_sr_msg) &&
            BPF_CORE_READ((struct io_sr_msg *)request, msg_flags) & MSG_PEEK)
            return 0;
        /* fall through */
    case IORING_OP_READ:
    case IORING_OP_READV:
    case IORING_OP_READ_FIXED:
    case IORING_OP_READV_FIXED:
    case IORING_OP_READ_MULTISHOT:
        return count(slot, file, FS_READ, result);
    case IORING_OP_SPLICE: {
        struct io_splice *splice = (void *)request;
        int registered = BPF_CORE_READ(splice, flags) & SPLICE_F_FD_IN_FIXED ? 1 : 0;
        count(slot, registered ? 0 : file_at(task, BPF_CORE_READ(splice, splice_fd_in)), FS_READ, result);
    }
        /* fall through */
    case IORING_OP_WRITE:
    case IORING_OP_WRITEV:
    case IORING_OP_WRITE_FIXED:
    case IORING_OP_WRITEV_FIXED:
    case IORING_OP_SEND:
    case IORING_OP_SENDMSG:
    case IORING_OP_SEND_ZC:
    case IORING_OP_SENDMSG_ZC:
    case IORING_OP_TEE:
        return count(slot, file, FS_WRITE, result);
    default:
        return 0;
    }
}

/* A request completes in its submitter or in one of the ring's own threads, which belong to the same process.
 * The tracepoint's later arguments change between kernels. Unlike tp_btf, raw_tp loads where it is absent. */
SEC("raw_tp/io_uring_complete")
int BPF_PROG(on_uring, struct io_ring_ctx *ring, struct io_kiocb *request) {
    struct task_struct___fs *task = (void *)bpf_get_current_task_btf();
    __u32 slot = task->bpf_storage ? slot_of(task) : 0;
    if (!slot)
        return 0;
    if (!bpf_core_type_exists(struct io_cmd_data)) {
        count_blind(slot, FS_BLIND_OLD_URING);
        return 0;
    }
    if (request)
        return count_request(task, slot, request);

    /* A multishot read posts its results with no request, so only their size is known. */
    struct user_cqe posted;
    bpf_probe_read_kernel(&posted, sizeof(posted), (struct user_cqe *)BPF_CORE_READ(ring, cqe_cached) - 1);
    return posted.flags & IORING_CQE_F_BUFFER && posted.result > 0 ? count(slot, 0, FS_READ, posted.result)
                                                                   : 0;
}
