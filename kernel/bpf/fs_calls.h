/* The system calls that move or map bytes: name, number on x86-64, number on arm64, and role. */
#pragma once

#define FS_CALLS(X) \
    X(read, 0, 63, CALL_READ) \
    X(write, 1, 64, CALL_WRITE) \
    X(pread64, 17, 67, CALL_READ) \
    X(pwrite64, 18, 68, CALL_WRITE) \
    X(readv, 19, 65, CALL_READ) \
    X(writev, 20, 66, CALL_WRITE) \
    X(preadv, 295, 69, CALL_READ) \
    X(pwritev, 296, 70, CALL_WRITE) \
    X(preadv2, 327, 286, CALL_READ) \
    X(pwritev2, 328, 287, CALL_WRITE) \
    X(sendto, 44, 206, CALL_WRITE) \
    X(recvfrom, 45, 207, CALL_RECVFROM) \
    X(sendmsg, 46, 211, CALL_WRITE) \
    X(recvmsg, 47, 212, CALL_RECVMSG) \
    X(sendmmsg, 307, 269, CALL_SENDMMSG) \
    X(recvmmsg, 299, 243, CALL_RECVMMSG) \
    X(sendfile, 40, 71, CALL_SENDFILE) \
    X(copy_file_range, 326, 285, CALL_SPLICE) \
    X(splice, 275, 76, CALL_SPLICE) \
    X(tee, 276, 77, CALL_TEE) \
    X(vmsplice, 278, 75, CALL_VMSPLICE) \
    X(mmap, 9, 222, CALL_MMAP) \
    X(io_submit, 209, 2, CALL_AIO)

enum fs_call_role {
    CALL_OTHER,
    CALL_READ,
    CALL_WRITE,
    CALL_RECVFROM,
    CALL_RECVMSG,
    CALL_RECVMMSG,
    CALL_SENDMMSG,
    CALL_SENDFILE,
    CALL_SPLICE,
    CALL_TEE,
    CALL_VMSPLICE,
    CALL_MMAP,
    CALL_AIO,
    CALL_32_BIT,
};
