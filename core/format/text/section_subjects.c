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
      {"rss_peak_bytes", SERIES_PEAK, 0, "peak RSS ", ""},
      {"pss_peak_bytes", SERIES_PEAK, 0, "peak PSS ", ""},
      {"cgroup_peak_bytes", SERIES_PEAK, 0, "cgroup peak ", ""},
      {"process_rss_peak_bytes", SERIES_PEAK, 0, "largest process ", ""},
      {"heap_peak_bytes", SERIES_PEAK, 0, "peak heap ", ""},
      {"oom_kills", SERIES_COUNTER, 0, "OOM kills ", ""}}},
    {"Cgroup",
     {{"cgroup_memory_limit_bytes", SERIES_GAUGE, 0, "memory limit ", ""},
      {"cgroup_oom_group", SERIES_GAUGE, 0, "memory.oom.group ", ""},
      {"oom_kills_unattributed", SERIES_COUNTER, BRIEF_UNLESS_ZERO, "OOM kills not tied to this worker ", ""},
      {"fork_failures", SERIES_COUNTER, BRIEF_UNLESS_ZERO, "forks refused by pids.max ", ""}}},
    {SUBJECT_OF_GAUGES,
     {{"footprint_bytes", SERIES_GAUGE, 0, "footprint ", ""},
      {"rss_bytes", SERIES_GAUGE, 0, "RSS ", ""},
      {"pss_bytes", SERIES_GAUGE, 0, "PSS ", ""},
      {"virtual_bytes", SERIES_GAUGE, 0, "virtual ", ""},
      {"processes", SERIES_GAUGE, 0, "processes ", ""},
      {"threads", SERIES_GAUGE, 0, "threads ", ""},
      {"footprint_growth_bytes_per_second", SERIES_GAUGE, NEVER_ZERO, "steady growth ", ""},
      {"rss_growth_bytes_per_second", SERIES_GAUGE, NEVER_ZERO, "RSS growth ", ""}}},
    {"Pages", {{"memory_bytes", SERIES_GAUGE, NEVER_ZERO, "", ""}}},
    {"Heap",
     {{"heap_used_peak_bytes", SERIES_PEAK, BRIEF, "peak ", ""},
      {"heap_used_bytes", SERIES_GAUGE, 0, "used ", ""},
      {"heap_committed_bytes", SERIES_GAUGE, 0, "committed ", ""},
      {"heap_max_bytes", SERIES_GAUGE, BRIEF, "limit ", ""},
      {"heap_full_bytes", SERIES_PEAK, 0, "nearly full at exit with ", ""},
      {"heap_min_bytes", SERIES_PEAK, 0, "least that it starts with ", ""}}},
    {"GC",
     {{"gc_pause_ns", SERIES_COUNTER, BRIEF, "", " paused"},
      {"gc_pauses", SERIES_COUNTER, BRIEF, "pauses ", ""}}},
    {"GPU",
     {{"gpu_busy_ns", SERIES_COUNTER, 0, "busy ", ""},
      {"gpu_held_ns", SERIES_COUNTER, 0, "held ", ""},
      {"gpu_memory_peak_bytes", SERIES_PEAK, 0, "peak memory ", ""},
      {"gpu_memory_bytes", SERIES_GAUGE, 0, "memory ", ""}}},
    {"Stalls", {{"stall_ns", SERIES_COUNTER, NEVER_ZERO, "", ""}}},
    {"I/O",
     {{"io_read_bytes", SERIES_COUNTER, 0, "read ", ""},
      {"io_write_bytes", SERIES_COUNTER, 0, "wrote ", ""},
      {"io_read_ops", SERIES_COUNTER, 0, "reads ", ""},
      {"io_write_ops", SERIES_COUNTER, 0, "writes ", ""}}},
    {"Disk",
     {{"disk_read_bytes", SERIES_COUNTER, 0, "read ", ""},
      {"disk_write_bytes", SERIES_COUNTER, 0, "wrote ", ""},
      {"disk_cancelled_write_bytes", SERIES_COUNTER, NEVER_ZERO, "of which deleted before writeback ", ""},
      {"major_faults", SERIES_COUNTER, NEVER_ZERO, "major faults ", ""}}},
    {"Files",
     {{"fs_read_bytes", SERIES_COUNTER, 0, "read ", ""},
      {"fs_write_bytes", SERIES_COUNTER, 0, "wrote ", ""},
      {"fs_read_ops", SERIES_COUNTER, 0, "reads ", ""},
      {"fs_large_read_ops", SERIES_COUNTER, 0, "large reads ", ""},
      {"fs_write_ops", SERIES_COUNTER, 0, "writes ", ""},
      {"fs_read_ns", SERIES_COUNTER, NEVER_ZERO, "reading ", ""},
      {"fs_write_ns", SERIES_COUNTER, NEVER_ZERO, "writing ", ""},
      {"fs_metadata_ops", SERIES_COUNTER, NEVER_ZERO, "metadata calls ", ""},
      {"fs_metadata_ns", SERIES_COUNTER, NEVER_ZERO, "in those ", ""},
      {"fs_mapped_bytes", SERIES_COUNTER, NEVER_ZERO, "mapped ", ""}}},
    {"Agent",
     {{"agent_cpu_ns", SERIES_COUNTER, 0, "CPU ", ""},
      {"agent_rss_peak_bytes", SERIES_PEAK, 0, "peak RSS ", ""},
      {"agent_overruns", SERIES_COUNTER, 0, "late samples ", ""},
      {"agent_push_failures", SERIES_COUNTER, 0, "failed pushes ", ""},
      {"agent_dropped_reports", SERIES_COUNTER, BRIEF_UNLESS_ZERO, "dropped reports ", ""},
      {"agent_rejected_points", SERIES_COUNTER, BRIEF_UNLESS_ZERO, "rejected points ", ""}}},
    {0},
};

const struct subject section_cache = {
    "Cache",
    {{"cache_size_bytes", SERIES_GAUGE, BRIEF, "size ", ""},
     {"cache_saved_ns", SERIES_COUNTER, BRIEF, "saved ", ""},
     {"cache_missed_ns", SERIES_COUNTER, BRIEF, "missed ", ""},
     {"cache_evicted_hits", SERIES_COUNTER, 0, "misses after eviction ", ""},
     {"cache_writes", SERIES_COUNTER, 0, "writes ", ""},
     {"cache_evictions", SERIES_COUNTER, 0, "evictions ", ""},
     {"cache_spill_read_ns", SERIES_COUNTER, 0, "spill reads ", ""},
     {"cache_spill_write_ns", SERIES_COUNTER, 0, "spill writes ", ""}},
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
