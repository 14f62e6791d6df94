#pragma once

#include "core/base/units.h"
#include "core/model/value.h"

/* A series' value for people, in the unit that its name ends in: "_ns", "_bytes", "_seconds", or none. */
struct units_text quantity_show(const char *key, struct value value);
