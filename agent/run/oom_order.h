/* When a cgroup runs out of memory, the kernel kills its largest process. Among many small processes, or when
 * files on tmpfs fill the group, that is the agent, and nobody is left to report the kill. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Puts the command before this process and its later children in the order of victims, by a little more than
 * the agent's size. It lowers this process's oom_score_adj if that is permitted, and otherwise raises the
 * command's. Without a limit it does nothing. */
void oom_order_put_first(pid_t command, int64_t memory_limit_bytes);
