#include "core/format/text/section_subjects.h"

#include <assert.h>

#include "core/model/key.h"

const struct subject section_subjects[] = {
    {"CPU",
     {{"cpu_ns", SERIES_COUNTER, 0, "", ""},
      {"cpu_user_ns", SERIES_COUNTER, 0, "user ", ""},
      {"cpu_system_ns", SERIES_COUNTER, 0, "system ", ""}}},
    {"Memory",
     {{"footprint_peak_bytes", SERIES_PEAK, 0, "peak footprint ", ""},
      {"rss_peak_bytes", SERIES_PEAK, UNLESS_FOOTPRINT, "peak RSS ", ""},
      {"pss_peak_bytes", SERIES_PEAK, 0, "peak PSS ", ""},
      {"cgroup_peak_bytes", SERIES_PEAK, UNLESS_FOOTPRINT, "cgroup peak ", ""},
      {"process_rss_peak_bytes", SERIES_PEAK, FULL_ONLY, "largest process ", ""},
      {"heap_peak_bytes", SERIES_PEAK, FULL_ONLY, "peak heap ", ""},
      {"oom_kills", SERIES_COUNTER, UNLESS_ZERO, "OOM kills ", ""}}},
    {"Cgroup",
     {{"cgroup_memory_limit_bytes", SERIES_GAUGE, FULL_ONLY, "memory limit ", ""},
      {"cgroup_oom_group", SERIES_GAUGE, FULL_ONLY, "memory.oom.group ", ""},
      {"oom_kills_unattributed", SERIES_COUNTER, UNLESS_ZERO, "OOM kills not tied to this worker ", ""},
      {"fork_failures", SERIES_COUNTER, UNLESS_ZERO, "forks refused by pids.max ", ""}}},
    {SUBJECT_OF_GAUGES,
     {{"footprint_bytes", SERIES_GAUGE, FULL_ONLY, "footprint ", ""},
      {"rss_bytes", SERIES_GAUGE, FULL_ONLY, "RSS ", ""},
      {"pss_bytes", SERIES_GAUGE, FULL_ONLY, "PSS ", ""},
      {"virtual_bytes", SERIES_GAUGE, FULL_ONLY, "virtual ", ""},
      {"processes", SERIES_GAUGE, FULL_ONLY, "processes ", ""},
      {"threads", SERIES_GAUGE, FULL_ONLY, "threads ", ""},
      {"footprint_growth_bytes_per_second", SERIES_GAUGE, FULL_ONLY | NEVER_ZERO, "steady growth ", ""},
      {"rss_growth_bytes_per_second", SERIES_GAUGE, FULL_ONLY | NEVER_ZERO, "RSS growth ", ""}}},
    {"Pages", {{"memory_bytes", SERIES_GAUGE, FULL_ONLY | NEVER_ZERO, "", ""}}},
    {"Heap",
     {{"heap_used_peak_bytes", SERIES_PEAK, 0, "peak ", ""},
      {"heap_used_bytes", SERIES_GAUGE, FULL_ONLY, "used ", ""},
      {"heap_committed_bytes", SERIES_GAUGE, FULL_ONLY, "committed ", ""},
      {"heap_max_bytes", SERIES_GAUGE, 0, "limit ", ""},
      {"heap_full_bytes", SERIES_PEAK, FULL_ONLY, "nearly full at exit with ", ""},
      {"heap_min_bytes", SERIES_PEAK, FULL_ONLY, "least that it starts with ", ""}}},
    {"GC",
     {{"gc_pause_ns", SERIES_COUNTER, 0, "", " paused"}, {"gc_pauses", SERIES_COUNTER, 0, "pauses ", ""}}},
    {"Stalls", {{"stall_ns", SERIES_COUNTER, UNLESS_SHORT | NEVER_ZERO, "", ""}}},
    {"I/O",
     {{"io_read_bytes", SERIES_COUNTER, 0, "read ", ""},
      {"io_write_bytes", SERIES_COUNTER, 0, "wrote ", ""},
      {"io_read_ops", SERIES_COUNTER, FULL_ONLY, "reads ", ""},
      {"io_write_ops", SERIES_COUNTER, FULL_ONLY, "writes ", ""}}},
    {"Disk",
     {{"disk_read_bytes", SERIES_COUNTER, UNLESS_ZERO, "read ", ""},
      {"disk_write_bytes", SERIES_COUNTER, UNLESS_ZERO, "wrote ", ""},
      {"disk_cancelled_write_bytes", SERIES_COUNTER, NEVER_ZERO | UNLESS_ZERO,
       "of which deleted before writeback ", ""},
      {"major_faults", SERIES_COUNTER, FULL_ONLY | NEVER_ZERO, "major faults ", ""}}},
    {"Files",
     {{"fs_read_bytes", SERIES_COUNTER, UNLESS_ZERO, "read ", ""},
      {"fs_write_bytes", SERIES_COUNTER, UNLESS_ZERO, "wrote ", ""},
      {"fs_read_ops", SERIES_COUNTER, FULL_ONLY, "reads ", ""},
      {"fs_large_read_ops", SERIES_COUNTER, FULL_ONLY, "large reads ", ""},
      {"fs_write_ops", SERIES_COUNTER, FULL_ONLY, "writes ", ""}}},
    {"Agent",
     {{"agent_cpu_ns", SERIES_COUNTER, FULL_ONLY, "CPU ", ""},
      {"agent_rss_peak_bytes", SERIES_PEAK, FULL_ONLY, "peak RSS ", ""},
      {"agent_overruns", SERIES_COUNTER, FULL_ONLY, "late samples ", ""},
      {"agent_push_failures", SERIES_COUNTER, FULL_ONLY, "failed pushes ", ""},
      {"agent_dropped_reports", SERIES_COUNTER, UNLESS_ZERO, "dropped reports ", ""}}},
    {0},
};

const struct subject section_cache = {
    "Cache",
    {{"cache_size_bytes", SERIES_GAUGE, 0, "size ", ""},
     {"cache_saved_ns", SERIES_COUNTER, 0, "saved ", ""},
     {"cache_missed_ns", SERIES_COUNTER, 0, "missed ", ""},
     {"cache_evicted_hits", SERIES_COUNTER, FULL_ONLY, "misses after eviction ", ""},
     {"cache_writes", SERIES_COUNTER, FULL_ONLY, "writes ", ""},
     {"cache_evictions", SERIES_COUNTER, FULL_ONLY, "evictions ", ""},
     {"cache_spill_read_ns", SERIES_COUNTER, FULL_ONLY, "spill reads ", ""},
     {"cache_spill_write_ns", SERIES_COUNTER, FULL_ONLY, "spill writes ", ""}},
};

static const struct part *find_part(const struct subject *subject, const char *key) {
    for (const struct part *part = subject->parts; part->name; part++)
        if (key_has_name(key, part->name))
            return part;
    return NULL;
}

const struct part *section_find_part(const char *key) {
    assert(key);
    const struct part *part = find_part(&section_cache, key);
    for (const struct subject *subject = section_subjects; !part && subject->title; subject++)
        part = find_part(subject, key);
    return part;
}
