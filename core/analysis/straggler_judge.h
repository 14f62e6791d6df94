/* Whether one worker straggles, and why. stragglers.h chooses its peers. */
#pragma once

#include "core/analysis/finding_list.h"
#include "core/analysis/peer.h"

/* How sure it is that the peers do the same work. */
enum likeness {
    LIKENESS_SAME,     /* they have one role, or run one command */
    LIKENESS_UNKNOWN,  /* nothing says so, or speaks against it */
    LIKENESS_DIFFERENT /* it is a lone worker beside a family, as a driver is */
};

/* Adds a finding if it does. */
void straggler_judge(const struct peer *peer, const struct norm *norm, enum likeness likeness,
                     struct finding_list *findings);
