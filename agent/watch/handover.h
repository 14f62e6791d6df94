/* An agent that has been told to stop may still be saving its state when its successor starts. So the
 * successor waits a little for that agent's locks. */
#pragma once

#include "core/base/clock.h"
#include "core/base/macros.h"

#define HANDOVER_NS (3 * NS_PER_S)

/* Sleeps between two tries at a lock. Returns false if there is to be no other try: the deadline has passed,
 * or this agent has been told to stop. `watch` blocks SIGTERM and SIGINT, so they wait as pending signals. */
bool handover_wait(int64_t deadline_ns);
