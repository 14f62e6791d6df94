/* The live view: reads keys, and redraws the screen when a key or new data has changed it. */
#pragma once

#include "agent/top/poller.h"

/* Runs until the user quits. */
int view_run(struct poller *poller, struct error *error);
