/* Counts the bytes that marked workers read and write, by the mount or the kind of file. It runs at the end
 * of every system call on the host, so the cheapest reasons to leave come first. */
#include "kernel/bpf/fs_calls.h"
#include "kernel/bpf/fs_rows.bpf.h"
#include "kernel/bpf/fs_uring.bpf.h"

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
#define FIFTH(registers) ARGUMENT(registers, r8, regs[4])

#define MAP_ANONYMOUS 0x20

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

/* sendmmsg and recvmmsg return a count of messages, and leave each one's length beside it. */
__noinline int count_messages(__u64 slot, __u64 file, __u64 direction, __u64 vector, __u64 messages) {
    __u64 bytes = 0;
    for (__u64 i = 0; i < UIO_MAXIOV && i < messages; i++) {
        __u32 length;
        if (bpf_probe_read_user(&length, sizeof(length), &((struct user_mmsghdr *)vector)[i].length) < 0)
            count_blind(slot, FS_BLIND_MESSAGES);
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

    if (role == CALL_MMAP)
        return FOURTH(registers) & MAP_ANONYMOUS
                   ? 0
                   : count_mapped(slot, file_at(task, FIFTH(registers)), SECOND(registers));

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
