/* What the library offers the probes beyond its public interface. */
#pragma once

#include "core/shm/shm_file.h"
#include "worker/proctally.h"

/* As proctally_runtime_get("jvm"), but the agent uses the figures only if it cannot read the counter file. */
proctally_runtime *probe_standby_jvm_get(void);

/* `name` is a SHM_UNDERCOUNT_ name. shm_file.h says what the gauge's values mean; NaN unsets it. */
proctally_gauge *probe_undercount_get(const char *name);
