/* The native heap of the processes whose heap no other source reports. */
#include "collectors/collector.h"
#include "core/base/text.h"

/* A JVM commits its heap before it makes its counter file, so no source has claimed it by then. */
static bool is_jvm(const struct process *process) {
    static const char *const launchers[] = {"java", "javac", "javadoc", "javap", "jar", "jshell", "jsvc"};
    FOREACH (name, launchers, process->name[0] == 'j' ? ELEMENTSOF(launchers) : 0)
        if (text_equal(process->name, *name))
            return true;
    return false;
}

static int heap_sample(UNUSED void *state, const struct snapshot *snapshot, struct emitter *out,
                       UNUSED struct error *error) {
    int64_t used_bytes = 0, committed_bytes = 0;
    bool any = false;
    FOREACH (process, snapshot->processes, snapshot->count) {
        if ((*process)->heap_source != SOURCE_NONE || is_jvm(*process))
            continue;
        any = true;
        used_bytes += (*process)->anonymous_bytes;
        committed_bytes = saturating_add(committed_bytes, (*process)->data_bytes);
    }
    /* Each fork shows the pages that it has in common with its parent. */
    if (snapshot->footprint_bytes > 0)
        used_bytes = MIN(used_bytes, snapshot->footprint_bytes);
    if (any) {
        out->gauge(out, "heap_used_bytes{runtime=\"native\"}", value_integer(used_bytes));
        out->gauge(out, "heap_committed_bytes{runtime=\"native\"}", value_integer(committed_bytes));
    }
    return COLLECTOR_IDLE;
}

const struct collector collector_heap = {
    .name = "heap",
    .help = "the native heap of processes with no managed one",
    .series = (const char *const[]){"heap_used_bytes", "heap_committed_bytes", NULL},
    .needs = NEEDS_MEMORY,
    .sample = heap_sample,
};
