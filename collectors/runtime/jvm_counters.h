/* The `jvm` collector: GC pauses and heap of every HotSpot JVM in the tree, from the counter file that each
 * keeps anyway. */
#pragma once

#include "collectors/series_source.h"

/* The JVM's `offer_probe`; see runtime.h. */
enum series_source jvm_counters_offer_probe(uint64_t origin_id, bool last_chance);
