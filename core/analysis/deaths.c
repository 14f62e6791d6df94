#include "core/analysis/deaths.h"

#include <assert.h>
#include <signal.h>

#include "core/analysis/figures.h"
#include "core/base/units.h"
#include "core/resource/spec.h"

#define NEAR_LIMIT 0.9
#define LOST_NEAR_LIMIT 0.5 /* memory can grow much between the last report and the kill */

static void describe_memory(const struct report *report, struct buffer *text) {
    double peak = figure_memory_peak(&report->measures).bytes;
    if (!(peak > 0))
        return;
    buffer_printf(text, "; memory peaked at %s", units_bytes(peak).text);
    double request = figure_of(&report->request, RESOURCE_MEMORY);
    double limit = figure_of(&report->measures.gauges, "cgroup_memory_limit_bytes");
    if (request > 0)
        buffer_printf(text, ", %.0f%% of its request", 100 * peak / request);
    if (limit > 0 && limit != request)
        buffer_printf(text, ", under a cgroup limit of %s", units_bytes(limit).text);
}

bool death_hints_at_oom(const struct report *report) {
    assert(report);
    const struct measures *measures = &report->measures;
    if (report->state != REPORT_LOST)
        return figure_of(&measures->counters, "oom_kills_unattributed") > 0;
    double limit = figure_of(&measures->gauges, "cgroup_memory_limit_bytes");
    return figure_of(&measures->gauges, "cgroup_oom_group") > 0 ||
           figure_memory_peak(measures).bytes >= limit * LOST_NEAR_LIMIT;
}

static void describe_loss(const struct report *report, struct buffer *text) {
    buffer_puts(text, "stopped reporting: its agent was killed, or its host is down or cut off");
    describe_memory(report, text);
    if (figure_of(&report->measures.gauges, "cgroup_oom_group") > 0)
        buffer_puts(text, "; an OOM kill in its cgroup takes the agent too (memory.oom.group), so see dmesg");
    else if (death_hints_at_oom(report))
        buffer_puts(text, "; an OOM kill may have taken the agent, so see dmesg");
}

static const char *sender_of_kill(const struct report *report) {
    const struct measures *measures = &report->measures;
    if (death_hints_at_oom(report))
        return "its cgroup counted an OOM kill, which may have hit another process, so see dmesg";
    if (figure_of(&measures->counters, "oom_kills") == 0 && !figure_note(&measures->approximate, "oom_kills"))
        return "its cgroup counted no OOM kill, so a person or a program sent it";
    return "nothing here shows who sent it, so see the scheduler's log or dmesg";
}

static bool describe_full_node_heap(const struct report *report, struct buffer *text) {
    int signal = report->exit.number - (report->exit.kind == EXIT_SIGNAL ? 0 : 128);
    double used = figure_of(&report->measures.peaks, "heap_full_bytes{runtime=\"node\"}");
    if (signal != SIGABRT || isnan(used))
        return false;
    buffer_printf(text, "; Node's heap was full at %s, so raise --max-old-space-size or look for a leak",
                  units_bytes(used).text);
    return true;
}

static bool describe_full_jvm_heap(const struct report *report, struct buffer *text) {
    const struct measures *measures = &report->measures;
    double limit = figure_of(&measures->gauges, KEY_JVM_HEAP_MAX);
    bool full_at_end = figure_of(&measures->peaks, "heap_full_bytes{runtime=\"jvm\"}") > 0;
    bool last_seen_full =
        figure_of(&measures->gauges, "heap_used_bytes{runtime=\"jvm\"}") >= limit * NEAR_LIMIT;
    if (report->exit.kind != EXIT_CODE || !(full_at_end || last_seen_full))
        return false;
    double peak = figure_of(&measures->peaks, KEY_JVM_HEAP_PEAK);
    if (peak > 0 && limit > 0)
        buffer_printf(text, "; the JVM's heap reached %s of its %s", units_bytes(peak).text,
                      units_bytes(limit).text);
    buffer_puts(text, ", so look for an OutOfMemoryError");
    return true;
}

enum finding_cause death_describe(const struct report *report, struct buffer *text) {
    assert(report && text);
    double oom_kills = figure_of(&report->measures.counters, "oom_kills");
    struct outcome_text outcome = figure_outcome(report);
    bool signalled = report->exit.kind == EXIT_SIGNAL;
    if (oom_kills > 0) {
        buffer_printf(text, "ran out of memory: the kernel killed %.0f of its processes (%s)", oom_kills,
                      outcome.text);
        describe_memory(report, text);
        return CAUSE_OOM_KILL;
    }
    if (report->state == REPORT_LOST) {
        describe_loss(report, text);
        return CAUSE_LOST;
    }
    if (!report_failed(report))
        return CAUSE_UNKNOWN;
    buffer_printf(text, "%s %s", signalled ? "was killed by" : "failed with", outcome.text);
    if (report->exit.number == (signalled ? SIGKILL : 128 + SIGKILL)) {
        buffer_puts(text, signalled ? "" : ", as a shell reports SIGKILL");
        buffer_printf(text, "; %s", sender_of_kill(report));
        describe_memory(report, text);
        return CAUSE_KILLED;
    }
    double refused = figure_of(&report->measures.counters, "fork_failures");
    if (refused > 0) {
        buffer_printf(text, "; its cgroup's pids.max refused %.0f of its new processes or threads", refused);
        return CAUSE_PIDS_LIMIT;
    }
    if (describe_full_jvm_heap(report, text) || describe_full_node_heap(report, text))
        return CAUSE_HEAP_FULL;
    if (death_hints_at_oom(report))
        buffer_printf(text, "; %s", sender_of_kill(report));
    return signalled ? CAUSE_SIGNAL : CAUSE_EXIT_CODE;
}
