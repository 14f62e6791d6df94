#include "core/format/text/cells.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/format/text/quantity.h"

void cell_add_amount(struct grid *grid, const struct measures *measures, const char *series, double amount) {
    assert(grid && measures && series);
    if (amount >= 0)
        grid_add(grid, "%s%s", figure_note(&measures->approximate, series) ? "~" : "",
                 quantity_show(series, value_integer(value_to_integer(value_real(amount)))).text);
    else
        grid_add(grid, GRID_ABSENT);
}

void cell_add_share(struct grid *grid, double part, double whole) {
    assert(grid);
    if (part >= 0 && whole > 0)
        grid_add(grid, "%.1f%%", 100 * part / whole);
    else
        grid_add(grid, GRID_ABSENT);
}
