#pragma once

#include "agent/top/view_state.h"

/* Draws one frame: a title, a line of counts, a body, and a line with the keys or the last error. */
void draw_view(struct view *view);
