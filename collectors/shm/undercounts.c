#include "collectors/shm/undercounts.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "core/base/clock.h"

/* A probe with work to finish shows progress four times a second. */
#define STALLED_NS (3 * NS_PER_S)

static const struct undercount {
    const char *name;
    const char *label;   /* of the counters that it concerns */
    const char *subject; /* under `unavailable`; NULL if it only marks counters */
    const char *reason;
} undercounts[] = {
    {SHM_UNDERCOUNT_HADOOP_POLL, "source=\"hadoop\"", "probe_jvm",
     "the probe could not read a JVM's latest Hadoop counts: the JVM was killed, or Hadoop blocked or threw"},
    {SHM_UNDERCOUNT_JVM_ATTACHED, "runtime=\"jvm\"", NULL,
     "a JVM's pauses before the probe was attached are missing; start it with -agentpath: and the probe's "
     "path"},
    {SHM_UNDERCOUNT_JVM_CMS, "runtime=\"jvm\"", NULL,
     "with -XX:+ExplicitGCInvokesConcurrent, CMS does not report the pause of System.gc()"},
    {SHM_UNDERCOUNT_JVM_OLD_G1, "runtime=\"jvm\"", NULL,
     "before JDK 11, G1 does not report its cleanup pauses"},
    {SHM_UNDERCOUNT_NODE_THREAD, "runtime=\"node\"", "probe_node",
     "a Node worker thread did not load the probe; keep NODE_OPTIONS in the thread's `env`"},
    {SHM_UNDERCOUNT_PYTHON_CALLBACK, "runtime=\"python\"", NULL,
     "a Python program removed the probe from gc.callbacks, so its later pauses are missing"},
};

static bool has_stalled(struct shm_series *progress, int64_t now_ns) {
    if (progress->level != progress->seen_level) {
        progress->seen_level = progress->level;
        progress->seen_ns = now_ns;
    }
    return progress->level > SHM_UNDERCOUNT_CERTAIN && now_ns - progress->seen_ns > STALLED_NS;
}

static void mark_counters(const struct shm_content *content, const struct undercount *undercount,
                          bool standby_counts, struct lasting_reasons *reasons, struct emitter *out) {
    FOREACH (entry, content->series.items, content->series.count)
        if (entry->series->kind == SHM_COUNTER && (standby_counts || !entry->series->standby) &&
            strstr(entry->key, undercount->label))
            lasting_reasons_approximate(reasons, entry->key, undercount->reason, out);
}

void undercounts_emit(struct shm_content *content, struct undercount_check check,
                      struct lasting_reasons *reasons, struct emitter *out) {
    assert(content);
    assert(reasons);
    assert(out);
    FOREACH (undercount, undercounts, ELEMENTSOF(undercounts)) {
        const struct shm_entry *entry = MAP_FIND(&content->series, undercount->name);
        if (!entry || entry->series->kind != SHM_UNDERCOUNT)
            continue;
        bool stalled = has_stalled(entry->series, check.now_ns);
        if (!isfinite(entry->series->level))
            continue;
        /* A mark lasts for good, and a stalled probe may yet catch up. */
        bool certain =
            entry->series->level == SHM_UNDERCOUNT_CERTAIN || check.ended || (stalled && check.final);
        if (certain)
            mark_counters(content, undercount, check.standby_counts, reasons, out);
        if (certain && undercount->subject)
            lasting_reasons_unavailable(reasons, undercount->subject, undercount->reason);
        else if (stalled && undercount->subject)
            out->unavailable(out, undercount->subject, undercount->reason);
    }
}
