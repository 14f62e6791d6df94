/* Text that is stored once, however many hold it. A thousand workers have the same forty keys and the same
 * few reasons, so maps keep their text here. Two interned texts are equal exactly when their addresses are.
 * Safe from any thread. */
#pragma once

/* Returns the shared copy, which the caller must not change, and gives back with intern_release. NULL stays
 * NULL. */
char *intern(const char *text);

/* Likewise, and frees `text`. */
char *intern_take(char *text);

/* Adds a holder to a text that is interned already, which takes no search. */
char *intern_hold(char *interned);

/* Accepts NULL. */
void intern_release(char *interned);

/* Releases *field and interns `text` there, which may be NULL or point into *field. */
void intern_replace(char **field, const char *text);
