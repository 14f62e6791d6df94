#include "collectors/collector.h"

/* Four orders matter. `trend` and `programs` come after `footprint`, whose figures they follow. `heap` comes
 * after the sources that outrank it (series_source.h). `pages` comes before `jvm`, so that it can still offer
 * the probe of a JVM that `jvm` is about to forget. `waits` comes after those that count pauses and
 * throttling. */
#define COLLECTORS(X) \
    X(cpu) \
    X(memory) \
    X(footprint) \
    X(io) \
    X(stall) \
    X(pss) \
    X(cgroup) \
    X(fs) \
    X(probes) \
    X(pages) \
    X(jvm) \
    X(plugin) \
    X(heap) \
    X(gpu) \
    X(waits) \
    X(programs) \
    X(trend)

#define DECLARE(name) extern const struct collector collector_##name;
#define LIST(name) &collector_##name,

COLLECTORS(DECLARE)

const struct collector *const collector_registry[] = {COLLECTORS(LIST) NULL};
const size_t collector_count = ELEMENTSOF(collector_registry) - 1;

_Static_assert(ELEMENTSOF(collector_registry) <= COLLECTORS_MAX, "raise COLLECTORS_MAX");

void collectors_before_exec(const char *program) {
    FOREACH (collector, collector_registry, collector_count)
        if ((*collector)->before_exec)
            (*collector)->before_exec(program);
}
