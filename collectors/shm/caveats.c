#include "collectors/shm/caveats.h"

#include <math.h>
#include <string.h>

#include "core/base/clock.h"

/* A probe with work to finish shows progress four times a second. */
#define STALLED_NS (3 * NS_PER_S)

static const struct caveat {
    const char *name;
    const char *label;   /* of the counters that it concerns */
    const char *subject; /* under `unavailable`; NULL if it only marks counters */
    const char *reason;
} caveats[] = {
    {PAGE_CAVEAT_HADOOP_POLL, "source=\"hadoop\"", "probe_jvm",
     "the probe could not read a JVM's latest Hadoop counts: the JVM was killed, or Hadoop blocked or threw"},
    {PAGE_CAVEAT_JVM_ATTACHED, "runtime=\"jvm\"", NULL,
     "a JVM's pauses before the probe was attached are missing; start it with -agentpath: and the probe's "
     "path"},
    {PAGE_CAVEAT_JVM_CMS, "runtime=\"jvm\"", NULL,
     "with -XX:+ExplicitGCInvokesConcurrent, CMS does not report the pause of System.gc()"},
    {PAGE_CAVEAT_JVM_OLD_G1, "runtime=\"jvm\"", NULL, "before JDK 11, G1 does not report its cleanup pauses"},
    {PAGE_CAVEAT_NODE_THREAD, "runtime=\"node\"", "probe_node",
     "a Node worker thread did not load the probe; keep NODE_OPTIONS in the thread's `env`"},
    {PAGE_CAVEAT_PYTHON_CALLBACK, "runtime=\"python\"", NULL,
     "a Python program removed the probe from gc.callbacks, so its later pauses are missing"},
};

static bool has_stalled(struct page_series *progress, int64_t now_ns) {
    if (progress->level != progress->seen_level) {
        progress->seen_level = progress->level;
        progress->seen_ns = now_ns;
    }
    return progress->level > PAGE_CAVEAT_CERTAIN && now_ns - progress->seen_ns > STALLED_NS;
}

static void mark_counters(const struct page_content *content, const struct caveat *caveat,
                          bool standby_counts, struct notes *notes, struct emitter *out) {
    FOREACH (entry, content->series.items, content->series.count)
        if (entry->series->kind == PAGE_COUNTER && (standby_counts || !entry->series->standby) &&
            strstr(entry->key, caveat->label))
            notes_mark(notes, entry->key, caveat->reason, out);
}

void caveats_emit(struct page_content *content, struct caveat_check check, struct notes *notes,
                  struct emitter *out) {
    FOREACH (caveat, caveats, ELEMENTSOF(caveats)) {
        const struct page_entry *entry = MAP_FIND(&content->series, caveat->name);
        if (!entry || entry->series->kind != PAGE_CAVEAT)
            continue;
        bool stalled = has_stalled(entry->series, check.now_ns);
        if (!isfinite(entry->series->level))
            continue;
        /* A mark lasts for good, and a stalled probe may yet catch up. */
        bool certain = entry->series->level == PAGE_CAVEAT_CERTAIN || check.ended || (stalled && check.final);
        if (certain)
            mark_counters(content, caveat, check.standby_counts, notes, out);
        if (certain && caveat->subject)
            notes_keep(notes, caveat->subject, caveat->reason);
        else if (stalled && caveat->subject)
            out->unavailable(out, caveat->subject, caveat->reason);
    }
}
