#include "collectors/shm/missing_probes.h"

#include <assert.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "collectors/runtime/probes.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/model/key.h"

/* A child that is about to call exec still shows its parent's program, but has used less CPU than this. */
#define STARTED_CPU_NS (3 * NS_PER_MS)

/* A running process is given this long to load its probe. */
#define LOADING_NS (2 * NS_PER_S)

void missing_probes_see_process(struct shm_owner *owner) {
    assert(owner);
    const struct prepared_probe *rows = probes_prepared();
    const struct process *process = owner->process;
    if (!rows[0].runtime || process->cpu_ns < STARTED_CPU_NS ||
        text_equal(process->name, owner->name_at_check))
        return;
    memcpy(owner->name_at_check, process->name, sizeof(owner->name_at_check));

    /* A script gives the process its own name, so the program comes from the link. */
    char link[32], program[PATH_MAX] = "";
    snprintf(link, sizeof(link), "/proc/%d/exe", process->thread);
    if (readlink(link, program, sizeof(program) - 1) < 0)
        return;
    owner->probes_due = 0;
    for (size_t i = 0; rows[i].runtime; i++)
        if (fnmatch(rows[i].runtime->programs, basename(program), FNM_EXTMATCH) == 0)
            owner->probes_due |= 1u << i;
}

void missing_probes_see_file(struct missing_probes *probes, const struct shm_content *content,
                             struct shm_owner *writer) {
    assert(probes);
    assert(content);
    const struct prepared_probe *rows = probes_prepared();
    for (size_t i = 0; rows[i].runtime; i++) {
        if (!MAP_FIND(&content->series, rows[i].runtime->pauses_key))
            continue;
        probes->seen |= 1u << i;
        if (writer)
            writer->probes_seen |= 1u << i;
    }
}

static unsigned missing_from(const struct shm_owner *owner) {
    return owner->probes_due & ~owner->probes_seen;
}

static void mark_pauses(const struct runtime *runtime, const char *reason, struct lasting_reasons *reasons,
                        struct emitter *out) {
    const char *const names[] = {"gc_pause_ns", "gc_pauses"};
    FOREACH (name, names, ELEMENTSOF(names)) {
        CLEANUP_FREE char *key = key_build(*name, "runtime", runtime->name, NULL);
        lasting_reasons_approximate(reasons, key, reason, out);
    }
}

void missing_probes_emit(struct missing_probes *probes, const struct shm_owner *owners,
                         const struct shm_owner *gone, bool final, struct lasting_reasons *reasons,
                         struct emitter *out) {
    assert(probes);
    assert(reasons);
    assert(out);
    const struct prepared_probe *rows = probes_prepared();
    if (!rows[0].runtime)
        return;
    for (; gone; gone = gone->next)
        probes->missed |= missing_from(gone);
    unsigned overdue = 0;
    uint64_t now_ns = (uint64_t)clock_read_ns(CLOCK_BOOTTIME);
    for (; owners; owners = owners->next)
        if (now_ns > owners->started_ns + LOADING_NS)
            overdue |= missing_from(owners);
    if (final)
        probes->missed |= overdue;

    for (size_t i = 0; rows[i].runtime; i++) {
        const struct runtime *runtime = rows[i].runtime;
        bool seen = probes->seen & 1u << i, missed = probes->missed & 1u << i;
        bool some_lack_it = missed || overdue & 1u << i;
        if (!some_lack_it && !(final && rows[i].named && !seen))
            continue;
        CLEANUP_FREE char *subject = xasprintf("probe_%s", runtime->name);
        CLEANUP_FREE char *reason =
            xasprintf("%s %s probe; %s", some_lack_it ? "a process ran without the" : "no process loaded the",
                      runtime->name, runtime->probe_obstacles);
        out->unavailable(out, subject, reason);
        /* Where there is a counter file, the pauses come from it, and its collector marks them if it fails.
         */
        if (missed && seen && !runtime->offer_probe)
            mark_pauses(runtime, reason, reasons, out);
    }
}
