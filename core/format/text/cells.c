#include "core/format/text/cells.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/text.h"
#include "core/format/text/quantity.h"

static void add(struct grid *grid, bool approximate, const char *series, double amount) {
    if (amount >= 0)
        grid_add(grid, "%s%s", approximate ? "~" : "",
                 quantity_show(series, value_integer(value_to_integer(value_real(amount)))).text);
    else
        grid_add(grid, GRID_ABSENT);
}

void cell_add_amount(struct grid *grid, const struct measures *measures, const char *series, double amount) {
    assert(grid && measures && series);
    add(grid, figure_note(&measures->approximate, series), series, amount);
}

bool cell_of_row_is_approximate(const struct measures *measures, const char *list, const char *field) {
    assert(measures && list && field);
    const struct text_map *notes = &measures->approximate;
    if (text_map_get(notes, field))
        return true;
    if (text_after(field, "io_"))
        return text_map_get(notes, list) || text_map_get(notes, "programs_io");
    return text_equal(field, "cpu_ns") && text_map_get(notes, list);
}

void cell_add_of_row(struct grid *grid, const struct measures *measures, const char *list, const char *field,
                     int64_t amount) {
    assert(grid);
    add(grid, cell_of_row_is_approximate(measures, list, field), field, (double)amount);
}

void cell_add_share(struct grid *grid, double part, double whole) {
    assert(grid);
    if (part >= 0 && whole > 0)
        grid_add(grid, "%.1f%%", 100 * part / whole);
    else
        grid_add(grid, GRID_ABSENT);
}
