/* Facts about the host. The one place that uses procps, which is too slow for every sample. Its library
 * is libprocps in 3.3, and libproc2 from 4.0 on. */
#pragma once

#include "core/base/error.h"
#include "kernel/procfs/reader.h"

/* Fails when /proc is missing, or belongs to another PID namespace than the agent's. */
int host_check_proc(struct error *error);

/* The lines of the agent's mountinfo that are about cgroups or hidepid. The first call reads them. */
const char *host_mountinfo(void);

/* Is a /proc mounted with hidepid? */
bool host_hides_processes(void);

/* Adds every process in the agent's PID namespace. */
int host_list_processes(struct pid_list *into);

struct capacity {
    int64_t millicores, memory_bytes;
};

/* The host's memory, and the CPUs that the agent may run on. cgroup_own_capacity also heeds cgroup limits. */
int host_capacity(struct capacity *ret, struct error *error);

/* The time since boot, in the unit of a process's start time. */
uint64_t host_now_ticks(void);

/* For the caller to free. */
char *host_name(void);

/* Differs wherever the same PID and start time could name another process: after a reboot, or in another PID
 * namespace. For the caller to free. */
char *host_boot_id(void);
