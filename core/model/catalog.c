#include "core/model/catalog.h"

#include <assert.h>

#include "core/model/key.h"

const struct series_desc series_catalog[] = {
    {"cpu_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "", "CPU time, exited processes included."},
    {"cpu_user_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "", "The part of the CPU time spent in user mode."},
    {"cpu_system_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "", "The part of the CPU time spent in the kernel."},
    {"footprint_bytes", SERIES_GAUGE, UNIT_BYTES, "",
     "Memory that the worker must be given: anonymous, shared, on tmpfs or in swap, each page once."},
    {"footprint_peak_bytes", SERIES_PEAK, UNIT_BYTES, "",
     "The highest footprint, spikes between samples included."},
    {"memory_bytes", SERIES_GAUGE, UNIT_BYTES, "kind",
     "The footprint's parts: anonymous, shared, swap and hugetlb. Mapped files (file) are not one."},
    {"major_faults", SERIES_COUNTER, UNIT_COUNT, "", "Page faults that went to storage."},
    {"rss_bytes", SERIES_GAUGE, UNIT_BYTES, "", "Resident memory; a shared page counts once a process."},
    {"virtual_bytes", SERIES_GAUGE, UNIT_BYTES, "", "Address space of all the processes."},
    {"pss_bytes", SERIES_GAUGE, UNIT_BYTES, "", "Resident memory, each shared page split among its users."},
    {"processes", SERIES_GAUGE, UNIT_COUNT, "", "Live processes."},
    {"threads", SERIES_GAUGE, UNIT_COUNT, "", "Live threads."},
    {"rss_peak_bytes", SERIES_PEAK, UNIT_BYTES, "",
     "The highest sampled RSS, or the high-water mark of one process if that is larger."},
    {"pss_peak_bytes", SERIES_PEAK, UNIT_BYTES, "", "The highest sampled PSS."},
    {"heap_full_bytes", SERIES_PEAK, UNIT_BYTES, "runtime",
     "The heap in use by a JVM or a Node process that ended with it nearly full, if one did."},
    {"heap_peak_bytes", SERIES_PEAK, UNIT_BYTES, "", "The highest sampled heap use, over all runtimes."},
    {"heap_used_peak_bytes", SERIES_PEAK, UNIT_BYTES, "runtime", "The highest sampled use of one heap."},
    {"gc_pause_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "runtime", "Stop-the-world garbage collection time."},
    {"gc_pauses", SERIES_COUNTER, UNIT_COUNT, "runtime", "Stop-the-world garbage collection pauses."},
    {"stall_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "cause",
     "Time held up: waiting for a CPU (summed over threads), stopped, or throttled."},
    {"wall_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "state",
     "Elapsed time, each moment under what the worker did or waited for."},
    {"heap_used_bytes", SERIES_GAUGE, UNIT_BYTES, "runtime",
     "Heap in use; for native, resident anonymous memory."},
    {"heap_committed_bytes", SERIES_GAUGE, UNIT_BYTES, "runtime",
     "Heap taken from the system; for native, private data mappings."},
    {"heap_max_bytes", SERIES_GAUGE, UNIT_BYTES, "runtime", "The most that the heap may grow to."},
    {"io_read_bytes", SERIES_COUNTER, UNIT_BYTES, "", "Bytes returned by read calls, cached or not."},
    {"io_write_bytes", SERIES_COUNTER, UNIT_BYTES, "", "Bytes taken by write calls, cached or not."},
    {"io_read_ops", SERIES_COUNTER, UNIT_COUNT, "", "Read calls."},
    {"io_write_ops", SERIES_COUNTER, UNIT_COUNT, "", "Write calls."},
    {"disk_read_bytes", SERIES_COUNTER, UNIT_BYTES, "", "Bytes fetched from block storage."},
    {"disk_write_bytes", SERIES_COUNTER, UNIT_BYTES, "", "Bytes sent to block storage, or dirtied for it."},
    {"disk_cancelled_write_bytes", SERIES_COUNTER, UNIT_BYTES, "",
     "Bytes dirtied for block storage, then deleted before they were written."},
    {"fs_read_bytes", SERIES_COUNTER, UNIT_BYTES, "scheme,source", "Bytes read from a filesystem scheme."},
    {"fs_write_bytes", SERIES_COUNTER, UNIT_BYTES, "scheme,source", "Bytes written to a filesystem scheme."},
    {"fs_read_ops", SERIES_COUNTER, UNIT_COUNT, "scheme,source", "Reads from a filesystem scheme."},
    {"fs_write_ops", SERIES_COUNTER, UNIT_COUNT, "scheme,source", "Writes to a filesystem scheme."},
    {"fs_large_read_ops", SERIES_COUNTER, UNIT_COUNT, "scheme,source",
     "Batches of a paged directory listing; they are among the reads too."},
    {"oom_kills", SERIES_COUNTER, UNIT_COUNT, "",
     "The worker's processes that were killed for lack of memory."},
    {"oom_kills_unattributed", SERIES_COUNTER, UNIT_COUNT, "",
     "OOM kills in the worker's cgroup that nothing ties to the worker."},
    {"fork_failures", SERIES_COUNTER, UNIT_COUNT, "", "Processes and threads that pids.max refused."},
    {"cgroup_memory_limit_bytes", SERIES_GAUGE, UNIT_BYTES, "",
     "Under run: the lowest memory limit on the worker, even if others share it."},
    {"cgroup_oom_group", SERIES_GAUGE, UNIT_COUNT, "", "Under run: 1 if an OOM kill takes the whole cgroup."},
    {"cgroup_peak_bytes", SERIES_PEAK, UNIT_BYTES, "", "The peak memory of the cgroup, page cache included."},
    {"agent_cpu_ns", SERIES_COUNTER, UNIT_NANOSECONDS, "", "This worker's share of the agent's CPU time."},
    {"agent_rss_peak_bytes", SERIES_PEAK, UNIT_BYTES, "", "The most resident memory that the agent held."},
    {"agent_overruns", SERIES_COUNTER, UNIT_COUNT, "", "Samples that the agent was too late to take."},
    {"agent_push_failures", SERIES_COUNTER, UNIT_COUNT, "", "Pushes that no receiver acknowledged."},
    {"agent_dropped_reports", SERIES_COUNTER, UNIT_COUNT, "", "Reports refused, or cut from a full spool."},
    {"agent_unmatched_rules", SERIES_GAUGE, UNIT_COUNT, "rule",
     "1 for a rule of watch that has found no worker."},
    {0},
};

const struct series_desc *catalog_find(const char *key) {
    assert(key);
    for (const struct series_desc *desc = series_catalog; desc->name; desc++)
        if (key_has_name(key, desc->name))
            return desc;
    return NULL;
}
