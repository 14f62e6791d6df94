/* Figures as the cells of a grid. */
#pragma once

#include "core/format/text/grid.h"
#include "core/model/report.h"

/* Adds an amount in the unit that the series' name ends in, or a dash if it is negative or NAN. It gets a `~`
 * if `measures` call that series approximate. */
void cell_add_amount(struct grid *grid, const struct measures *measures, const char *series, double amount);

/* The same for a figure of a row of `list`, "programs" or "steps". Where the list is approximate, a row may
 * lack some of its CPU time and I/O. */
void cell_add_of_row(struct grid *grid, const struct measures *measures, const char *list, const char *field,
                     int64_t amount);
bool cell_of_row_is_approximate(const struct measures *measures, const char *list, const char *field);

/* Adds `part` as a percentage of `whole`, or a dash if there is no such thing. */
void cell_add_share(struct grid *grid, double part, double whole);
