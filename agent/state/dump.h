/* The output of --dump: one file with the latest report of each of this agent's attempts. */
#pragma once

#include "agent/output.h"

extern const struct output_type dump_output;

struct dump *dump_new(const char *path);

/* Does a dump of this name get Prometheus text, and not JSON? */
bool dump_is_textfile(const char *path);
