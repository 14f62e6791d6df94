/* From an open file to the row that counts its traffic. */
#pragma once

#include "kernel/bpf/fs_kernel.bpf.h"
#include "kernel/bpf/fs_shared.h"

#define LINK_TRIES 64
#define FILE_HEAD_MAX 256 /* leaves room for a kernel that debugs its locks */
#define OFFSET_OF(type, field) __builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_BYTE_OFFSET)

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, FS_ROWS_MAX);
    __type(key, struct fs_key);
    __type(value, struct fs_row);
} fs_rows SEC(".maps");

/* Too large for the stack. */
static const struct fs_row empty_row;

/* 0 for a task that is not counted. */
static __always_inline __u32 slot_of(struct task_struct___fs *task) {
    struct mark *mark = mark_of((void *)task);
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

static __always_inline struct fs_row *row_find(__u64 slot, __u64 row_id) {
    struct fs_key key = {slot, row_id};
    return bpf_map_lookup_elem(&fs_rows, &key);
}

static __always_inline struct mount *mount_of(struct vfsmount *inner) {
    return (void *)inner - OFFSET_OF(struct mount, mnt);
}

/* Before Linux 6.8 a mount's number is reused, so the kind of filesystem goes with it. */
static __always_inline __u64 row_id_of_mount(struct mount *mount) {
    if (bpf_core_field_exists(mount->mnt_id_unique))
        return FS_ROW_MOUNT | BPF_CORE_READ(mount, mnt_id_unique);
    return FS_ROW_MOUNT | (__u64)BPF_CORE_READ(mount, mnt_id) << 32 |
           (__u32)BPF_CORE_READ(mount, mnt.mnt_sb, s_magic);
}

static __always_inline __u64 row_id_of_filesystem(struct super_block *block) {
    return FS_ROW_FILESYSTEM | (__u64)(BPF_CORE_READ(block, s_magic) & 0xffffff) << 32 |
           BPF_CORE_READ(block, s_dev);
}

/* The path is taken here because a short-lived worker's mount namespace is gone before the agent can look. */
static __always_inline void describe_path(struct fs_row *row, struct mount *mount) {
    struct task_struct___fs *task = (void *)bpf_get_current_task();
    struct mount *root_mount = mount_of(BPF_CORE_READ(task, fs, root.mnt));
    struct dentry *root = BPF_CORE_READ(task, fs, root.dentry), *at = BPF_CORE_READ(mount, mnt.mnt_root);
    for (int step = 0; step < FS_PATH_STEPS_MAX; step++) {
        if (mount == root_mount && at == root) {
            row->path_known = 1;
            return;
        }
        if (at == BPF_CORE_READ(mount, mnt.mnt_root)) {
            at = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = BPF_CORE_READ(mount, mnt_parent);
            continue;
        }
        __u32 length = *(volatile __u32 *)&row->path_length;
        if (length >= FS_PATH_MAX)
            return;
        row->path_length +=
            bpf_probe_read_kernel_str(row->path + length, FS_PATH_MAX, BPF_CORE_READ(at, d_name.name));
        at = BPF_CORE_READ(at, d_parent);
    }
}

/* Of several threads that add a row at once, one describes it and puts it in the ring. All may count. */
static __always_inline struct fs_row *row_add(__u64 slot, __u64 row_id, struct mount *mount) {
    struct fs_row *first = row_find(slot, FS_UNATTRIBUTED);
    if (!first)
        return 0;
    struct super_block *block = BPF_CORE_READ(mount, mnt.mnt_sb);
    if (mount && first->rows >= FS_WORKER_MOUNTS_MAX)
        row_id = row_id_of_filesystem(block);

    struct fs_key key = {slot, row_id};
    int added =
        first->rows < FS_WORKER_ROWS_MAX && bpf_map_update_elem(&fs_rows, &key, &empty_row, BPF_NOEXIST) == 0;
    struct fs_row *row = row_find(slot, row_id);
    if (!row) {
        first->incomplete = 1;
        return first;
    }
    if (!added)
        return row;

    bpf_probe_read_kernel_str(row->type, sizeof(row->type), BPF_CORE_READ(block, s_type, name));
    bpf_probe_read_kernel_str(row->subtype, sizeof(row->subtype), BPF_CORE_READ(block, s_subtype));
    if (row_id & FS_ROW_MOUNT)
        describe_path(row, mount);
    __sync_fetch_and_add(&first->rows, 1);
    for (int try = 0; try < LINK_TRIES; try++) {
        __u64 next = row->next = first->next;
        if (__sync_val_compare_and_swap(&first->next, next, row_id) == next)
            return row;
    }
    first->incomplete = 1;
    return row;
}

/* A mount, or else a fixed row. */
struct target {
    struct mount *mount;
    enum fs_fixed_row row_id;
};

/* Reads of kernel memory are most of the cost of a call. So the start of the file is copied in one, and the
 * inode is left alone where the file's mode already shows a regular file. */
static __always_inline struct target target_of(struct file *file) {
    __u32 mode_at = OFFSET_OF(struct file, f_mode), mount_at = OFFSET_OF(struct file, f_path.mnt);
    __u32 inode_at = OFFSET_OF(struct file, f_inode), last_at = mode_at > mount_at ? mode_at : mount_at;
    __u32 size = (last_at > inode_at ? last_at : inode_at) + sizeof(void *);
    _Alignas(8) char head[FILE_HEAD_MAX];
    if (!file || size > sizeof(head) || bpf_probe_read_kernel(head, size, file) < 0)
        return (struct target){.row_id = FS_UNATTRIBUTED};

    struct inode *inode = *(struct inode **)(head + inode_at);
    switch (*(__u32 *)(head + mode_at) & FMODE_ATOMIC_POS ? S_IFREG : BPF_CORE_READ(inode, i_mode) & S_IFMT) {
    case S_IFIFO:
        return (struct target){.row_id = FS_PIPE};
    case S_IFSOCK:
        return (struct target){.row_id = FS_SOCKET};
    case S_IFCHR:
    case S_IFBLK:
        return (struct target){.row_id = FS_DEVICE};
    default:
        return (struct target){mount_of(*(struct vfsmount **)(head + mount_at))};
    }
}

static __always_inline struct fs_stripe *stripe_of(__u64 slot, __u64 file_address) {
    struct target target = target_of((void *)file_address);
    __u64 row_id = target.mount ? row_id_of_mount(target.mount) : target.row_id;
    struct fs_row *row = row_find(slot, row_id) ?: row_add(slot, row_id, target.mount);
    return row ? &row->stripes[bpf_get_smp_processor_id() % FS_STRIPES] : 0;
}

/* Counts one operation on a file, whose address is 0 if it is not known. The verifier checks a function that
 * is not static only once, but lets it take only numbers. */
__noinline int count(__u64 slot, __u64 file_address, __u64 direction, __u64 bytes) {
    struct fs_stripe *stripe = stripe_of(slot, file_address);
    if (!stripe)
        return 0;
    direction %= FS_DIRECTIONS; /* older verifiers forget a bound that comes from a comparison */
    __sync_fetch_and_add(&stripe->bytes[direction], bytes);
    __sync_fetch_and_add(&stripe->ops[direction], 1);
    return 0;
}

__noinline int count_mapped(__u64 slot, __u64 file_address, __u64 bytes) {
    struct fs_stripe *stripe = stripe_of(slot, file_address);
    if (stripe)
        __sync_fetch_and_add(&stripe->mapped_bytes, bytes);
    return 0;
}

static __always_inline void count_blind(__u64 slot, enum fs_blind_spot spot) {
    struct fs_row *first = row_find(slot, FS_UNATTRIBUTED);
    if (first)
        __sync_fetch_and_add(&first->blind[spot], 1);
}
