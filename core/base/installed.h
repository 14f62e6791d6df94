/* The files that are installed with the program, under lib/proctally. */
#pragma once

#include "core/base/error.h"

/* Finds `name` relative to the running program. The caller frees the path. */
int installed_find(const char *name, char **ret_path, struct error *error);
