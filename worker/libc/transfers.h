/* Ends the calls that move bytes in ways of their own. libc's functions and `syscall` share these. */
#pragma once

#include <sys/socket.h>

#include "worker/libc/counts.h"

void call_end_receive(struct call call, int flags, ssize_t result);

/* For sendmmsg and recvmmsg, which return a count of messages. */
void call_end_messages(struct call call, enum io_kind direction, int flags, const struct mmsghdr *messages,
                       long count);

/* It reads or writes, by the end of the pipe that `fd` is. */
void call_end_vmsplice(struct call call, int fd, ssize_t result);

void transfers_add_mapping(int fd, int flags, size_t length, const void *result);
