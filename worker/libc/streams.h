/* Counts stdio. glibc's streams make their system calls directly, so no wrapper sees them. But each stream
 * goes through a table of functions, and three of its slots read, write and close the descriptor. */
#pragma once

#include <stdbool.h>

/* Replaces those slots. Returns false, having changed nothing, unless the tables are as expected. */
bool streams_hook(void);
