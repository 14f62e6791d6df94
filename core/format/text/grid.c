#include "core/format/text/grid.h"

#include <assert.h>
#include <libsmartcols/libsmartcols.h>
#include <locale.h>
#include <stdarg.h>

#include "core/base/alloc.h"
#include "core/base/text.h"
#include "core/format/text/markdown.h"

DEFINE_CLEANUP(struct libscols_iter *, scols_free_iter)

struct grid {
    struct libscols_table *table;
    struct libscols_line *line;
    size_t cells;
};

struct grid *grid_new(const char *const *headings) {
    assert(headings);
    struct grid *grid = NEW(struct grid);
    grid->table = xcheck(scols_new_table());
    /* The same text for a pipe and a terminal: a name that is cut short cannot be passed to --worker. */
    scols_table_set_termforce(grid->table, SCOLS_TERMFORCE_NEVER);
    scols_table_enable_noencoding(grid->table, 1);
    scols_table_set_column_separator(grid->table, "  ");
    for (; *headings; headings++) {
        bool right = **headings == '>';
        UNUSED void *column =
            xcheck(scols_table_new_column(grid->table, *headings + right, 0, right ? SCOLS_FL_RIGHT : 0));
    }
    return grid;
}

void grid_free(struct grid *grid) {
    assert(grid);
    scols_unref_table(grid->table);
    free(grid);
}

void grid_add(struct grid *grid, const char *format, ...) {
    assert(grid && format);
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    size_t column = grid->cells++ % scols_table_get_ncols(grid->table);
    if (column == 0)
        grid->line = xcheck(scols_table_new_line(grid->table, NULL));
    scols_line_refer_data(grid->line, column, text_make_printable(xcheck(length < 0 ? NULL : text)));
}

/* Returns the headings and then the cells, row by row, for the caller to free. */
static const char **list_cells(struct grid *grid, size_t columns, size_t rows) {
    const char **cells = xcheck(calloc(columns * rows, sizeof(*cells))), **next = cells;
    for (size_t i = 0; i < columns; i++)
        *next++ = scols_cell_get_data(scols_column_get_header(scols_table_get_column(grid->table, i))) ?: "";
    CLEANUP(scols_free_iterp) struct libscols_iter *iterator = xcheck(scols_new_iter(SCOLS_ITER_FORWARD));
    for (struct libscols_line *line; scols_table_next_line(grid->table, iterator, &line) == 0;)
        for (size_t i = 0; i < columns; i++)
            *next++ = scols_cell_get_data(scols_line_get_cell(line, i)) ?: "";
    return cells;
}

static int count_characters(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

/* For a host with no UTF-8 locale, where libsmartcols can loop for ever on a cell that is not ASCII. */
static char *align_by_characters(struct grid *grid) {
    size_t columns = scols_table_get_ncols(grid->table), rows = 1 + scols_table_get_nlines(grid->table);
    if (rows == 1 || columns == 0)
        return NULL;
    CLEANUP_FREE const char **cells = list_cells(grid, columns, rows);
    CLEANUP_FREE int *widths = xcheck(calloc(columns, sizeof(*widths)));
    for (size_t i = 0; i < columns * rows; i++)
        widths[i % columns] = MAX(widths[i % columns], count_characters(cells[i]));
    struct buffer text = {0};
    for (size_t i = 0; i < columns * rows; i++) {
        size_t column = i % columns;
        int padding = widths[column] - count_characters(cells[i]);
        int before = scols_column_is_right(scols_table_get_column(grid->table, column)) ? padding : 0;
        buffer_printf(&text, "%*s%s%*s%s", before, "", cells[i], padding - before, "",
                      column + 1 < columns ? "  " : "\n");
    }
    return buffer_take(&text);
}

void grid_write(struct grid *grid, struct buffer *out) {
    assert(grid && out);
    CLEANUP_FREE char *text = NULL;
    /* Cells are UTF-8 whatever the user's locale is, and libsmartcols asks the locale for their widths. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (utf8) {
        locale_t usual = uselocale(utf8);
        scols_print_table_to_string(grid->table, &text);
        uselocale(usual);
        freelocale(utf8);
    } else {
        text = align_by_characters(grid);
    }
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        size_t length = strlen(line);
        while (length > 0 && line[length - 1] == ' ')
            length--;
        buffer_printf(out, "%.*s\n", (int)length, line);
    }
}

static void put_markdown_cell(const struct libscols_cell *cell, struct buffer *out) {
    buffer_putc(out, ' ');
    markdown_put_text(scols_cell_get_data(cell) ?: "", true, out);
    buffer_puts(out, " |");
}

void grid_write_markdown(struct grid *grid, struct buffer *out) {
    assert(grid && out);
    size_t columns = scols_table_get_ncols(grid->table);
    buffer_putc(out, '|');
    for (size_t i = 0; i < columns; i++)
        put_markdown_cell(scols_column_get_header(scols_table_get_column(grid->table, i)), out);
    buffer_puts(out, "\n|");
    for (size_t i = 0; i < columns; i++)
        buffer_puts(out, scols_column_is_right(scols_table_get_column(grid->table, i)) ? "---:|" : "---|");
    CLEANUP(scols_free_iterp) struct libscols_iter *iterator = xcheck(scols_new_iter(SCOLS_ITER_FORWARD));
    for (struct libscols_line *line; scols_table_next_line(grid->table, iterator, &line) == 0;) {
        buffer_puts(out, "\n|");
        for (size_t i = 0; i < columns; i++)
            put_markdown_cell(scols_line_get_cell(line, i), out);
    }
    buffer_putc(out, '\n');
}
