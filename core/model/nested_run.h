/* A `proctally run` inside another names the outer attempt in its report's `within`. The outer attempt
 * measures the inner one's processes too, so a sum that holds both must leave the inner one out:
 *
 *   attempt a              cpu 10 s        a and b together: 10 s
 *   attempt b, within a    cpu  4 s        b alone:           4 s
 *
 * An attempt is "enclosed" when its outer attempt is among those summed, in the same run of the same job.
 * group_outermost looks for the outer attempt in a list, and the sink looks for it in an index. */
#pragma once

#include "core/base/text.h"

/* The attempt to look for, or NULL. An attempt that names itself is within nothing. */
static inline const char *outer_attempt(const char *attempt, const char *within) {
    return text_equal(attempt, within) ? NULL : within;
}
