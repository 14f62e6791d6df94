/* The terminal. No function here lets a control character out. ncurses is loaded by screen_open, since
 * linking it would slow every start of `run` by a tenth; other files take only constants from its header. */
#pragma once

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "agent/top/table.h"

/* Keys come from the terminal even when stdin is a document. Returns their descriptor or a negative errno. */
int screen_open(struct error *error);
void screen_close(void);

int screen_lines(void);
int screen_columns(void);

/* The next key, or ERR if none waits. */
int screen_key(void);

/* A frame is drawn between these two. After screen_forget, the next one is sent whole. */
void screen_erase(void);
void screen_show(void);
void screen_forget(void);

void screen_blank(int y, int x, int width, attr_t style);

/* The tone's colour, if colours are wanted. */
attr_t screen_style(enum tone tone);

/* How many columns the text takes. */
int screen_width(const char *text);

/* Draws within `width` columns and the screen, marking text that was cut. Returns the column after it. */
int screen_put(int y, int x, int width, attr_t style, const char *text);

/* Draws text over as many lines as it needs, breaking at spaces. Returns the line after it. Only lines from
 * `top` to before `bottom` are drawn. */
int screen_wrap(int y, int x, int top, int bottom, attr_t style, const char *text);

/* Draws the last `width` values as bars that end at the right, the tallest being the largest or `least`. */
void screen_bars(int y, int x, int width, attr_t style, const float *values, size_t count, float least);
