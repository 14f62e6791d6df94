/* Names that a worker chose, made fit for a line of text. */
#pragma once

#define NAME_SHOWN_MAX 40 /* characters */

/* Returned by value, as in units.h. */
struct name_text {
    char text[4 * NAME_SHOWN_MAX + 1];
};

/* Safe for a terminal. A longer name loses its middle, since both the interpreter and the script's ending
 * tell programs apart. */
struct name_text name_shorten(const char *name);

/* The program of a memory_peak, as the subject of a sentence. */
const char *name_of_peak_holder(const char *program);

/* Returns the name as one word of a shell's command, for the caller to free. */
char *name_quote_for_shell(const char *name);
