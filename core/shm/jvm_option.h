/* What the agent may pass to the JVM probe when it attaches the probe to a running JVM. */
#pragma once

/* Leave out what Hadoop has counted so far. */
#define JVM_PROBE_SKIP_PAST "skip-past"
