/* Attaches the probe to each JVM in a worker's tree, off the sampling thread, and tries again while a JVM is
 * not ready. */
#pragma once

#include "collectors/runtime/runtime.h"

extern const struct runtime_attach jvm_attach_retry;
