/* Waits for children and keeps what the kernel says that each used. For a process with one thread. */
#pragma once

#include "agent/tree/tree.h"

/* Reaps a child that has ended, adds its usage and its own children's to `total`, and returns its status. */
int reaper_collect(pid_t pid, bool is_command, struct reaped *total);

/* Adds this process's children, zombies included. */
void reaper_list_children(struct pid_list *into);

/* Reads a child's stat file. False if /proc hides the child, or shows the PIDs of another namespace. */
bool reaper_read_child(pid_t pid, struct proc_stat *ret);
