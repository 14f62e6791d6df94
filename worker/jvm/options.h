#pragma once

/* The probe's one option, for an attach: leave out what Hadoop has counted so far. */
#define JVM_PROBE_SKIP_PAST "skip-past"
