#include "agent/top/view.h"

#include <assert.h>
#include <poll.h>

#include "agent/top/draw.h"
#include "agent/top/screen.h"
#include "core/base/clock.h"
#include "core/base/text.h"

#define KEY_ESCAPE 27
#define CONTROL(letter) ((letter)&0x1f)
#define FILTER_BYTES_MAX 255
#define READING_POLL_MS 20
#define IDLE_POLL_MS 200

static void move_cursor(struct view *view, int to) {
    struct arrangement *list = view_arrangement(view);
    list->cursor = MAX(MIN(to, (int)view->table.count - 1), 0);
    if (view->table.count > 0)
        xreplace(&list->chosen, view->table.items[list->cursor].name);
}

static void arrange(struct view *view) {
    struct arrangement *list = view_arrangement(view);
    struct table *table = &view->table;
    table_done(table);
    if (view->level == LEVEL_DETAIL)
        return;
    if (view->level == LEVEL_RUNS)
        table_of_runs(view->poller, table);
    else
        table_of_workers(view->poller, table);
    view->unfiltered_count = table->count;
    table_filter(table, list->filter.data ?: "");
    if (list->sorted)
        table_sort(table, list->sort_column, list->reversed);
    for (size_t i = 0; i < table->count; i++)
        if (text_equal(table->items[i].name, list->chosen))
            list->cursor = (int)i;
    list->cursor = MAX(MIN(list->cursor, (int)table->count - 1), 0);
}

static void go_to_top(struct arrangement *list) {
    xreplace(&list->chosen, NULL);
    list->cursor = 0;
}

static void go_in(struct view *view) {
    if (view->level == LEVEL_DETAIL || view->table.count == 0)
        return;
    move_cursor(view, view_arrangement(view)->cursor);
    if (view->level++ == LEVEL_RUNS) {
        poller_choose(view->poller, view->runs.chosen);
        buffer_done(&view->workers.filter);
        go_to_top(&view->workers);
    } else {
        poller_focus(view->poller, view->workers.chosen);
    }
    view->paused = false;
    view->scroll = 0;
}

static void go_out(struct view *view) {
    if (view->level == LEVEL_DETAIL) {
        view->level = LEVEL_WORKERS;
        poller_focus(view->poller, NULL);
    } else if (view->level == LEVEL_WORKERS) {
        view->level = LEVEL_RUNS;
        poller_choose(view->poller, NULL);
        view->paused = false;
    }
}

/* Moves to the next column that is on the screen. */
static void shift_sort(struct view *view, int step) {
    struct arrangement *list = view_arrangement(view);
    size_t count = view->table.column_count, column = list->sort_column;
    do
        column = (column + count + (size_t)step) % count;
    while (column != 0 && (view->widths[column] == 0 || view->table.columns[column].kind == COLUMN_BARS));
    list->sort_column = column;
    list->sorted = true;
    list->reversed = false;
    go_to_top(list);
}

/* Keys arrive as bytes, so a character may take several. */
static void edit_filter(struct view *view, int key) {
    struct buffer *filter = &view_arrangement(view)->filter;
    if (key == KEY_BACKSPACE || key == 0x7f || key == '\b') {
        size_t length = filter->length;
        while (length > 0 && (filter->data[--length] & 0xc0) == 0x80)
            continue;
        buffer_truncate(filter, length);
    } else if (key == KEY_ESCAPE || key == CONTROL('u')) {
        buffer_done(filter);
    } else if (key >= ' ' && key <= UCHAR_MAX && filter->length < FILTER_BYTES_MAX) {
        buffer_putc(filter, (char)key);
    }
    view->typing = key != KEY_ESCAPE && key != '\n' && key != KEY_ENTER;
}

/* How many lines a key moves by; 0 if it is not such a key. */
static int lines_moved(const struct view *view, int key) {
    const struct {
        int key, letter, lines;
    } moves[] = {
        {KEY_UP, 'k', -1},
        {KEY_DOWN, 'j', 1},
        {KEY_PPAGE, 'b', -view->page_lines},
        {KEY_NPAGE, ' ', view->page_lines},
        {KEY_HOME, 'g', -INT_MAX / 4},
        {KEY_END, 'G', INT_MAX / 4},
    };
    FOREACH (entry, moves, ELEMENTSOF(moves))
        if (key == entry->key || key == entry->letter)
            return entry->lines;
    return 0;
}

static void command(struct view *view, int key) {
    struct arrangement *list = view_arrangement(view);
    bool listing = view->level != LEVEL_DETAIL;
    if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT || key == 'l') {
        go_in(view);
    } else if (key == KEY_ESCAPE && listing && list->filter.length > 0) {
        buffer_done(&list->filter);
    } else if (key == KEY_ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE || key == 'h') {
        go_out(view);
    } else if (listing && (key == 's' || key == '>' || key == 'S' || key == '<')) {
        shift_sort(view, key == 's' || key == '>' ? 1 : -1);
    } else if (listing && key == 'r') {
        list->sorted = true;
        list->reversed = !list->reversed;
        go_to_top(list);
    } else if (listing && key == '/') {
        view->typing = true;
    } else if (view->level == LEVEL_RUNS && key == 'm') {
        poller_list_more(view->poller);
    } else if (key == 'p') {
        view->paused = !view->paused;
    } else if (key == '?' || key == KEY_F(1)) {
        view->helping = true;
        view->scroll = 0;
    }
}

/* Returns false to quit. */
static bool press(struct view *view, int key) {
    int lines = lines_moved(view, key);
    if (key == KEY_RESIZE || key == CONTROL('l')) {
        screen_forget();
    } else if (view->typing) {
        edit_filter(view, key);
        arrange(view);
    } else if (key == 'q') {
        return false;
    } else if (lines != 0 && (view->helping || view->level == LEVEL_DETAIL)) {
        view->scroll += lines;
    } else if (lines != 0) {
        move_cursor(view, view_arrangement(view)->cursor + lines);
    } else if (view->helping) {
        view->helping = false;
        view->scroll = 0;
    } else {
        command(view, key);
        arrange(view);
    }
    draw_view(view);
    return true;
}

static void loop(struct view *view, int keys_fd) {
    for (int64_t drawn_ns = 0;;) {
        /* Ages go on counting between reads. */
        if (!view->paused && (poller_step(view->poller) || clock_monotonic_ns() - drawn_ns >= NS_PER_S)) {
            arrange(view);
            draw_view(view);
            drawn_ns = clock_monotonic_ns();
        }
        struct pollfd keys = {keys_fd, POLLIN};
        poll(&keys, 1, view->poller->reading && !view->paused ? READING_POLL_MS : IDLE_POLL_MS);
        if (keys.revents & (POLLHUP | POLLERR))
            return;
        for (int key; (key = screen_key()) != ERR;)
            if (!press(view, key))
                return;
    }
}

int view_run(struct poller *poller, struct error *error) {
    assert(poller);
    int keys_fd = screen_open(error);
    if (keys_fd < 0)
        return keys_fd;
    struct view view = {poller, poller->job ? LEVEL_WORKERS : LEVEL_RUNS};
    loop(&view, keys_fd);
    screen_close();
    table_done(&view.table);
    struct arrangement *lists[] = {&view.runs, &view.workers};
    FOREACH (list, lists, ELEMENTSOF(lists)) {
        buffer_done(&(*list)->filter);
        free((*list)->chosen);
    }
    return 0;
}
