#pragma once

#include "agent/engine/options.h"

/* Prints, for each rule of `watch`, the processes that it would select now. Nothing if there is no rule. */
void check_rules(const struct agent_options *options);
