#pragma once

#include "agent/top/poller.h"

/* Draws the worker that has these attempts in full, from line `y` on. Returns the line after it. */
int draw_worker(struct poller *poller, const struct report_list *attempts, int y);
