/* A JVM's GC figures can come from its counter file or from the probe. The file comes first. Once the probe
 * has taken over, the file is not read again, so no pause is counted from both.
 *
 * The pages collector reads the probe's figures, and asks here. It samples before the jvm collector does, so
 * it can still ask about a JVM that has gone since the last sample. */
#pragma once

#include "core/base/macros.h"

enum jvm_source {
    JVM_SOURCE_UNDECIDED, /* the file is still being looked for */
    JVM_SOURCE_FILE,
    JVM_SOURCE_PROBE,
};

/* Offers the probe's figures for the JVM with this origin_of() id. `last_chance` forces a decision. */
enum jvm_source jvm_offer_probe(uint64_t origin_id, bool last_chance);
