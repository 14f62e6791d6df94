/* Figures as the cells of a grid. */
#pragma once

#include "core/format/text/grid.h"
#include "core/model/report.h"

/* Adds an amount in the unit that the series' name ends in, or a dash if it is negative or NAN. It gets a `~`
 * if `measures` call that series approximate. */
void cell_add_amount(struct grid *grid, const struct measures *measures, const char *series, double amount);

/* Adds `part` as a percentage of `whole`, or a dash if there is no such thing. */
void cell_add_share(struct grid *grid, double part, double whole);
