/* Counts io_uring's requests as they complete. That happens in the submitter or in one of the ring's own
 * threads, which belong to the same process.
 *
 * The kernel names the request only for its last completion, and only if the ring has room for that one. The
 * other completions come with nothing but the ring and `user_data`. So a request that may complete many times
 * is noted under those two when it is submitted. A completion that leads to no request is a blind spot.
 *
 * The programs are raw_tp, which unlike tp_btf can be loaded where the tracepoint is absent. */
#pragma once

#include "kernel/bpf/fs_rows.bpf.h"

#define MULTISHOTS_MAX 32768

/* Since Linux 6.0, a request holds its file and its result. */
#define REQUESTS_ARE_READABLE bpf_core_type_exists(struct io_cmd_data)

struct multishot_key {
    __u64 process, ring, user_data;
};

struct multishot {
    struct io_kiocb *request; /* NULL if several have this key */
    __u64 header_bytes;       /* the part of each result that is not payload */
};

/* A ring that is torn down may leave entries behind, so the oldest make room. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MULTISHOTS_MAX);
    __type(key, struct multishot_key);
    __type(value, struct multishot);
} multishots SEC(".maps");

static __always_inline struct task_struct___fs *current_task(void) {
    return (void *)bpf_get_current_task_btf();
}

static __always_inline struct multishot_key key_of(__u64 ring, __u64 user_data) {
    return (struct multishot_key){bpf_get_current_pid_tgid() >> 32, ring, user_data};
}

/* A kernel without networking has no io_sr_msg. */
#define SOCKET_FIELD(request, field) \
    (bpf_core_type_exists(struct io_sr_msg) ? BPF_CORE_READ((struct io_sr_msg *)(request), field) : 0)

/* FS_DIRECTIONS for a request that moves no bytes. */
static __always_inline enum fs_direction direction_of(struct io_kiocb *request) {
    switch (BPF_CORE_READ(request, opcode)) {
    case IORING_OP_RECV:
    case IORING_OP_RECVMSG:
        return SOCKET_FIELD(request, msg_flags) & MSG_PEEK ? FS_DIRECTIONS : FS_READ;
    case IORING_OP_READ:
    case IORING_OP_READV:
    case IORING_OP_READ_FIXED:
    case IORING_OP_READV_FIXED:
    case IORING_OP_READ_MULTISHOT:
        return FS_READ;
    case IORING_OP_WRITE:
    case IORING_OP_WRITEV:
    case IORING_OP_WRITE_FIXED:
    case IORING_OP_WRITEV_FIXED:
    case IORING_OP_SEND:
    case IORING_OP_SENDMSG:
    case IORING_OP_SEND_ZC:
    case IORING_OP_SENDMSG_ZC:
    case IORING_OP_SPLICE:
    case IORING_OP_TEE:
        return FS_WRITE;
    default:
        return FS_DIRECTIONS;
    }
}

static __always_inline int is_multishot(struct io_kiocb *request) {
    if (!(BPF_CORE_READ(request, flags) & IOSQE_BUFFER_SELECT))
        return 0;
    switch (BPF_CORE_READ(request, opcode)) {
    case IORING_OP_RECV:
    case IORING_OP_RECVMSG:
        return SOCKET_FIELD(request, flags) & IORING_RECV_MULTISHOT;
    case IORING_OP_SEND:
        return SOCKET_FIELD(request, flags) & IORING_RECVSEND_BUNDLE;
    case IORING_OP_READ_MULTISHOT:
        return 1;
    default:
        return 0;
    }
}

static __always_inline int count_request(__u32 slot, struct io_kiocb *request, __s64 bytes) {
    enum fs_direction direction = direction_of(request);
    if (bytes < 0 || direction == FS_DIRECTIONS)
        return 0;
    if (BPF_CORE_READ(request, opcode) == IORING_OP_SPLICE) {
        struct io_splice *splice = (void *)request;
        __u64 source = 0;
        if (!(BPF_CORE_READ(splice, flags) & SPLICE_F_FD_IN_FIXED))
            source = file_at(current_task(), BPF_CORE_READ(splice, splice_fd_in));
        count(slot, source, FS_READ, bytes);
    }
    return count(slot, (__u64)BPF_CORE_READ(request, cmd.file), direction, bytes);
}

/* A multishot recvmsg starts each buffer with a header, and with room for an address and control data. */
static __always_inline void note_multishot(struct io_kiocb *request) {
    struct multishot_key key =
        key_of((__u64)BPF_CORE_READ(request, ctx), BPF_CORE_READ(request, cqe.user_data));
    struct multishot noted = {request}, *present = bpf_map_lookup_elem(&multishots, &key);
    if (present && present->request != request)
        noted.request = 0;
    if (BPF_CORE_READ(request, opcode) == IORING_OP_RECVMSG) {
        struct user_message message;
        if (bpf_probe_read_user(&message, sizeof(message), SOCKET_FIELD(request, umsg)) < 0)
            noted.request = 0;
        noted.header_bytes = RECVMSG_HEADER_BYTES + message.name_length + message.control_length;
    }
    bpf_map_update_elem(&multishots, &key, &noted, BPF_ANY);
}

static __always_inline int submit(struct io_kiocb *request) {
    __u32 slot = REQUESTS_ARE_READABLE ? slot_of(current_task()) : 0;
    if (!slot)
        return 0;
    if (BPF_CORE_READ(request, flags) & IOSQE_CQE_SKIP_SUCCESS && direction_of(request) != FS_DIRECTIONS)
        count_blind(slot, FS_BLIND_URING_SKIPPED);
    if (BPF_CORE_READ(request, opcode) == IORING_OP_RECV_ZC)
        count_blind(slot, FS_BLIND_URING_ZERO_COPY);
    if (is_multishot(request))
        note_multishot(request);
    return 0;
}

/* The tracepoint has had two names. */
SEC("raw_tp/io_uring_submit_sqe")
int BPF_PROG(on_submit_sqe, struct io_kiocb *request) {
    return submit(request);
}

SEC("raw_tp/io_uring_submit_req")
int BPF_PROG(on_submit_req, struct io_kiocb *request) {
    return submit(request);
}

static __always_inline int count_last(__u32 slot, __u64 ring, struct io_kiocb *request) {
    __s64 bytes = BPF_CORE_READ(request, cqe.res);
    if (!is_multishot(request))
        return count_request(slot, request, bytes);

    struct multishot_key key = key_of(ring, BPF_CORE_READ(request, cqe.user_data));
    struct multishot *noted = bpf_map_lookup_elem(&multishots, &key);
    if (noted && noted->request == request) {
        bytes -= (__s64)noted->header_bytes;
        bpf_map_delete_elem(&multishots, &key);
    } else if (bytes > 0 && BPF_CORE_READ(request, opcode) == IORING_OP_RECVMSG) {
        count_blind(slot, FS_BLIND_URING_MULTISHOT);
    }
    return count_request(slot, request, bytes);
}

/* A completion of unknown origin that filled a buffer is most likely a read. */
static __always_inline int count_intermediate(__u32 slot, __u64 ring, const struct user_cqe *posted) {
    if (!(posted->flags & IORING_CQE_F_BUFFER) || !(posted->flags & IORING_CQE_F_MORE) || posted->result < 0)
        return 0;
    struct multishot_key key = key_of(ring, posted->user_data);
    struct multishot *noted = bpf_map_lookup_elem(&multishots, &key);
    if (noted && noted->request)
        return count_request(slot, noted->request, posted->result - (__s64)noted->header_bytes);
    count_blind(slot, FS_BLIND_URING_MULTISHOT);
    return count(slot, 0, FS_READ, posted->result);
}

/* Linux 6.12 passes the completion's fields, before it writes them to the ring. Later kernels pass a pointer.
 * The reads are volatile because the kernel refuses a program that may read past its arguments. */
SEC("raw_tp/io_uring_complete")
int on_complete(const volatile __u64 *arguments) {
    __u32 slot = slot_of(current_task());
    if (!slot)
        return 0;
    if (!REQUESTS_ARE_READABLE) {
        count_blind(slot, FS_BLIND_OLD_URING);
        return 0;
    }
    __u64 ring = arguments[0], request = arguments[1];
    if (request)
        return count_last(slot, ring, (void *)request);

    struct user_cqe posted;
    if (bpf_core_type_exists(btf_trace_io_uring_complete___fields))
        posted = (struct user_cqe){arguments[2], (__s32)arguments[3], (__u32)arguments[4]};
    else
        bpf_probe_read_kernel(&posted, sizeof(posted), (void *)arguments[2]);
    return count_intermediate(slot, ring, &posted);
}

/* A multishot request that finds the ring full ends, and its last completion comes here. */
SEC("raw_tp/io_uring_cqe_overflow")
int BPF_PROG(on_overflow, __u64 ring, __u64 user_data, __s32 result, __u32 flags) {
    __u32 slot = REQUESTS_ARE_READABLE ? slot_of(current_task()) : 0;
    if (!slot || flags & IORING_CQE_F_NOTIF)
        return 0;
    struct multishot_key key = key_of(ring, user_data);
    struct multishot *noted = bpf_map_lookup_elem(&multishots, &key);
    struct io_kiocb *request = noted ? noted->request : 0;
    if (request && BPF_CORE_READ(request, cqe.res) == result && BPF_CORE_READ(request, cqe.flags) == flags)
        return count_last(slot, ring, request);
    if (result >= 0)
        count_blind(slot, FS_BLIND_URING_OVERFLOW);
    return 0;
}
