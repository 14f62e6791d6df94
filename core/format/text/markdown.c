#include "core/format/text/markdown.h"

#include <assert.h>
#include <ctype.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"

/* Two tildes, even in different words, strike out what lies between them. */
static bool is_plain(const char *word, bool lone_tilde) {
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(".,;%+-/()'", *at) && !(*at == ':' && !at[1]) &&
            !(*at == '~' && lone_tilde))
            return false;
    return !strcasestr(word, "www.");
}

/* Code ends at a row of as many backticks as began it. One space at each end is dropped. */
static void put_code(const char *word, bool in_table, struct buffer *out) {
    size_t ticks = 1;
    for (const char *at = word; (at = strchr(at, '`')); at += strspn(at, "`"))
        ticks = MAX(ticks, strspn(at, "`") + 1);
    CLEANUP_FREE char *fence = memset(xcalloc(ticks + 1, 1), '`', ticks);
    const char *space = ticks > 1 ? " " : "";
    buffer_printf(out, "%s%s", fence, space);
    for (const char *at = word; *at; at++)
        buffer_printf(out, "%s%c", in_table && *at == '|' ? "\\" : "", *at);
    buffer_printf(out, "%s%s", space, fence);
}

void markdown_put_text(const char *raw, bool in_table, struct buffer *out) {
    assert(raw && out);
    CLEANUP_FREE char *text = text_make_printable(xstrdup(raw));
    bool lone_tilde = strchr(text, '~') == strrchr(text, '~');
    for (char *rest = text, *word; (word = strsep(&rest, " "));) {
        if (is_plain(word, lone_tilde))
            buffer_puts(out, word);
        else
            put_code(word, in_table, out);
        buffer_puts(out, rest ? " " : "");
    }
}
