#include "agent/top/screen.h"

#include <assert.h>
#include <langinfo.h>
#include <locale.h>
#include <wchar.h>

#include "core/base/library.h"
#include "core/base/text.h"

#define ESCAPE_DELAY_MS 50

// clang-format off
#define FUNCTIONS(X) \
    X(newterm) X(endwin) X(delscreen) X(tigetstr) X(newwin) X(cbreak) X(noecho) X(keypad) X(nodelay) \
    X(set_escdelay) X(curs_set) X(has_colors) X(start_color) X(use_default_colors) X(init_pair) \
    X(COLOR_PAIR) X(getmaxy) X(getmaxx) X(wgetch) X(werase) X(wrefresh) X(clearok) X(wattrset) \
    X(mvwhline) X(mvwaddnwstr)
// clang-format on
#define MEMBER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses): a name being declared
#define SYMBOL(name) #name,

static struct { FUNCTIONS(MEMBER) } curses;
static struct library library = {"libncursesw.so.6", (const char *const[]){FUNCTIONS(SYMBOL) NULL}, &curses};

static SCREEN *terminal;
static WINDOW *window; /* it covers the screen, so ncurses resizes it with the screen */
static FILE *keyboard;
static bool coloured, unicode;

static void start_colours(void) {
    static const short colours[] = {[TONE_GOOD] = COLOR_GREEN,
                                    [TONE_WARNING] = COLOR_YELLOW,
                                    [TONE_BAD] = COLOR_RED,
                                    [TONE_ACCENT] = COLOR_CYAN};
    coloured = text_is_empty(getenv("NO_COLOR")) && curses.has_colors() && curses.start_color() == OK &&
               curses.use_default_colors() == OK;
    for (short tone = TONE_GOOD; coloured && tone <= TONE_ACCENT; tone++)
        curses.init_pair(tone, colours[tone], -1);
}

int screen_open(struct error *error) {
    int r = library_load(&library, error);
    if (r < 0)
        return r;
    setlocale(LC_CTYPE, "");
    unicode = text_equal(nl_langinfo(CODESET), "UTF-8");
    keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!keyboard)
        return error_set(error, -errno, "cannot read keys from /dev/tty: %m; --once prints one table");
    terminal = curses.newterm(NULL, stdout, keyboard);
    if (!terminal || !curses.tigetstr("cup")) {
        if (terminal)
            screen_close();
        return error_set(error, -ENOTTY,
                         "cannot draw on a terminal of type \"%s\"; set TERM, or add --once for one table",
                         getenv("TERM") ?: "");
    }
    window = xcheck(curses.newwin(0, 0, 0, 0));
    curses.cbreak();
    curses.noecho();
    curses.keypad(window, true);
    curses.nodelay(window, true);
    curses.set_escdelay(ESCAPE_DELAY_MS);
    curses.curs_set(0);
    start_colours();
    return fileno(keyboard);
}

void screen_close(void) {
    curses.endwin();
    curses.delscreen(terminal);
    if (keyboard != stdin)
        fclose(keyboard);
}

int screen_lines(void) {
    return curses.getmaxy(window);
}

int screen_columns(void) {
    return curses.getmaxx(window);
}

int screen_key(void) {
    return curses.wgetch(window);
}

void screen_erase(void) {
    curses.werase(window);
}

void screen_show(void) {
    curses.wrefresh(window);
}

void screen_forget(void) {
    curses.clearok(window, true);
}

void screen_blank(int y, int x, int width, attr_t style) {
    curses.wattrset(window, (int)style);
    curses.mvwhline(window, y, x, ' ', width);
}

attr_t screen_style(enum tone tone) {
    return tone == TONE_QUIET ? A_DIM : coloured ? (attr_t)curses.COLOR_PAIR((int)tone) : A_NORMAL;
}

/* Returns characters that the terminal can show, for the caller to free. Each of the others becomes '?'. */
static wchar_t *widen(const char *text) {
    CLEANUP_FREE char *printable = text_make_printable(xstrdup(text));
    for (char *at = printable; !unicode && *at; at++)
        if (*at & 0x80)
            *at = '?';
    size_t room = strlen(printable) + 1;
    wchar_t *wide = xcalloc(room, sizeof(*wide));
    mbstowcs(wide, printable, room);
    for (wchar_t *at = wide; *at; at++)
        if (wcwidth(*at) < 0)
            *at = '?';
    return wide;
}

int screen_width(const char *text) {
    CLEANUP_FREE wchar_t *wide = widen(text);
    return wcswidth(wide, wcslen(wide));
}

/* How many characters fit in `width` columns. */
static int count_fitting(const wchar_t *text, int width) {
    int count = 0;
    while (text[count] && (width -= wcwidth(text[count])) >= 0)
        count++;
    return count;
}

static int draw(int y, int x, attr_t style, const wchar_t *text, int count) {
    curses.wattrset(window, (int)style);
    curses.mvwaddnwstr(window, y, x, text, count);
    return x + wcswidth(text, (size_t)count);
}

int screen_put(int y, int x, int width, attr_t style, const char *text) {
    CLEANUP_FREE wchar_t *wide = widen(text);
    width = MIN(width, screen_columns() - x);
    if (width <= 0)
        return x;
    int count = count_fitting(wide, width);
    if (wide[count]) {
        count = count_fitting(wide, width - 1);
        wide[count++] = unicode ? L'…' : L'>';
    }
    return draw(y, x, style, wide, count);
}

int screen_wrap(int y, int x, int top, int bottom, attr_t style, const char *text) {
    CLEANUP_FREE wchar_t *wide = widen(text);
    const wchar_t *rest = wide;
    do {
        int fitting = count_fitting(rest, screen_columns() - x), count = fitting;
        while (rest[fitting] && count > 0 && rest[count] != ' ')
            count--;
        count = count ?: fitting;
        if (y >= top && y < bottom)
            draw(y, x, style, rest, count);
        y++;
        if (count == 0)
            break;
        rest += count + (rest[count] == ' ');
    } while (*rest);
    return y;
}

void screen_bars(int y, int x, int width, attr_t style, const float *values, size_t count, float least) {
    assert(values);
    const wchar_t *levels = unicode ? L"▁▂▃▄▅▆▇█" : L"_.:-=+*#";
    int shown = MAX(MIN((int)count, MIN(width, screen_columns() - x)), 0);
    values += count - (size_t)shown;
    float top = least;
    for (int i = 0; i < shown; i++)
        top = fmaxf(top, values[i]);
    for (int i = 0; i < shown; i++)
        if (values[i] >= 0)
            draw(y, x + MIN(width, screen_columns() - x) - shown + i, style,
                 &levels[lroundf(fminf(values[i] / top, 1) * 7)], 1);
}
