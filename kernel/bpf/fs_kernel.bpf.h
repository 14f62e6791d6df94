/* The kernel's types, as far as the filesystem programs read them. libbpf ignores a "___" suffix. */
#pragma once

#include "kernel/bpf/kernel.bpf.h"

#define S_IFMT 0170000
#define S_IFIFO 0010000
#define S_IFCHR 0020000
#define S_IFBLK 0060000
#define S_IFREG 0100000
#define S_IFSOCK 0140000
#define FMODE_WRITE 0x2
#define FMODE_ATOMIC_POS 0x8000 /* set only on regular files and folders */
#define MSG_PEEK 0x2
#define UIO_MAXIOV 1024
#define X86_TS_COMPAT 0x2
#define ARM64_PSR_MODE32 0x10
#define IOSQE_BUFFER_SELECT 0x20 /* a request's flags start with those of its submission */
#define IOSQE_CQE_SKIP_SUCCESS 0x40
#define IORING_RECV_MULTISHOT 0x2
#define IORING_RECVSEND_BUNDLE 0x10
#define IORING_CQE_F_BUFFER 0x1
#define IORING_CQE_F_MORE 0x2
#define IORING_CQE_F_NOTIF 0x8
#define RECVMSG_HEADER_BYTES 16 /* struct io_uring_recvmsg_out */
#define SPLICE_F_FD_IN_FIXED (1U << 31)

enum {
    IORING_OP_READV = 1,
    IORING_OP_WRITEV = 2,
    IORING_OP_READ_FIXED = 4,
    IORING_OP_WRITE_FIXED = 5,
    IORING_OP_SENDMSG = 9,
    IORING_OP_RECVMSG = 10,
    IORING_OP_READ = 22,
    IORING_OP_WRITE = 23,
    IORING_OP_SEND = 26,
    IORING_OP_RECV = 27,
    IORING_OP_SPLICE = 30,
    IORING_OP_TEE = 33,
    IORING_OP_SEND_ZC = 47,
    IORING_OP_SENDMSG_ZC = 48,
    IORING_OP_READ_MULTISHOT = 49,
    IORING_OP_RECV_ZC = 58,
    IORING_OP_READV_FIXED = 60,
    IORING_OP_WRITEV_FIXED = 61,
};

/* These three are shared with programs, so their layout is fixed. */
struct user_message {
    __u64 name;
    __u32 name_length, padding;
    __u64 vector, vector_length, control, control_length, flags;
};

struct user_mmsghdr {
    struct user_message header;
    __u32 length, padding;
};

struct user_cqe {
    __u64 user_data;
    __s32 result;
    __u32 flags;
};

/* The tracepoint's arguments up to Linux 6.12. libbpf finds this type only if they are the same. */
typedef void (*btf_trace_io_uring_complete___fields)(void *, void *, void *, __u64, int, unsigned, __u64,
                                                     __u64);

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs___x86 {
    unsigned long orig_ax, di, si, dx, r10, r8;
};

struct pt_regs___arm64 {
    __u64 regs[31], pstate, orig_x0;
    __s32 syscallno;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct file_system_type {
    const char *name;
};

struct super_block {
    __u32 s_dev;
    unsigned long s_magic;
    struct file_system_type *s_type;
    const char *s_subtype;
};

struct vfsmount {
    struct dentry *mnt_root;
    struct super_block *mnt_sb;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    int mnt_id;
    __u64 mnt_id_unique;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct inode {
    unsigned short i_mode;
};

struct file {
    unsigned int f_mode;
    struct inode *f_inode;
    struct path f_path;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path root;
};

struct thread_info {
    __u32 status;
};

struct task_struct___fs {
    struct thread_info thread_info;
    struct fs_struct *fs;
    struct files_struct *files;
    void *bpf_storage;
};

struct io_cqe {
    __u64 user_data;
    __s32 res;
    __u32 flags;
};

struct io_cmd_data {
    struct file *file;
};

struct io_kiocb {
    struct io_cmd_data cmd;
    __u8 opcode;
    unsigned int flags; /* wider in later kernels, where these are the low bits */
    struct io_ring_ctx *ctx;
    struct io_cqe cqe;
};

/* Each of these two overlays the start of an io_kiocb. */
struct io_splice {
    int splice_fd_in;
    unsigned int flags;
};

struct io_sr_msg {
    struct user_msghdr *umsg;
    unsigned int msg_flags;
    __u16 flags;
};

#pragma clang attribute pop
