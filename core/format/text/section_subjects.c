#include "core/format/text/section_subjects.h"

#include <assert.h>

#include "core/model/key.h"

const struct subject section_subjects[] = {
    {"CPU",
     {{"cpu_ns", SERIES_COUNTER, 0, "", ""},
      {"cpu_user_ns", SERIES_COUNTER, 0, "user ", ""},
      {"cpu_system_ns", SERIES_COUNTER, 0, "system ", ""}}},
    {"Memory",
     {{"rss_peak_bytes", SERIES_PEAK, 0, "peak RSS ", ""},
      {"pss_peak_bytes", SERIES_PEAK, 0, "peak PSS ", ""},
      {"cgroup_peak_bytes", SERIES_PEAK, 0, "cgroup peak ", ""},
      {"process_rss_peak_bytes", SERIES_PEAK, FULL_ONLY, "largest process ", ""},
      {"heap_peak_bytes", SERIES_PEAK, FULL_ONLY, "peak heap ", ""},
      {"oom_kills", SERIES_COUNTER, UNLESS_ZERO, "OOM kills ", ""}}},
    {SUBJECT_OF_GAUGES,
     {{"rss_bytes", SERIES_GAUGE, FULL_ONLY, "RSS ", ""},
      {"pss_bytes", SERIES_GAUGE, FULL_ONLY, "PSS ", ""},
      {"virtual_bytes", SERIES_GAUGE, FULL_ONLY, "virtual ", ""},
      {"processes", SERIES_GAUGE, FULL_ONLY, "processes ", ""},
      {"threads", SERIES_GAUGE, FULL_ONLY, "threads ", ""},
      {"rss_growth_bytes_per_second", SERIES_GAUGE, FULL_ONLY | NEVER_ZERO, "steady growth ", ""}}},
    {"Heap",
     {{"heap_used_peak_bytes", SERIES_PEAK, 0, "peak ", ""},
      {"heap_used_bytes", SERIES_GAUGE, FULL_ONLY, "used ", ""},
      {"heap_committed_bytes", SERIES_GAUGE, FULL_ONLY, "committed ", ""},
      {"heap_max_bytes", SERIES_GAUGE, 0, "limit ", ""}}},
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
      {"disk_write_bytes", SERIES_COUNTER, UNLESS_ZERO, "wrote ", ""}}},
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
