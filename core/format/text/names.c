#include "core/format/text/names.h"

#include <assert.h>
#include <stdio.h>

#include "core/base/alloc.h"
#include "core/base/buffer.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/report.h"

#define GAP "..."
#define SHELL_PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%_+:,./-"

static bool starts_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

/* Where the character after the first `count` begins, or the end. */
static const char *skip_characters(const char *text, size_t count) {
    for (; *text && (count > 0 || !starts_character(*text)); text++)
        count -= starts_character(*text);
    return text;
}

struct name_text name_shorten(const char *name) {
    assert(name);
    CLEANUP_FREE char *text = text_make_printable(xstrdup(name));
    size_t count = 0, head = NAME_SHOWN_MAX / 2, tail = NAME_SHOWN_MAX - head - strlen(GAP);
    for (const char *at = text; *at; at++)
        count += starts_character(*at);
    struct name_text shown;
    if (count <= NAME_SHOWN_MAX)
        snprintf(shown.text, sizeof(shown.text), "%s", text);
    else
        snprintf(shown.text, sizeof(shown.text), "%.*s" GAP "%s", (int)(skip_characters(text, head) - text),
                 text, skip_characters(text, count - tail));
    return shown;
}

const char *name_of_peak_holder(const char *program) {
    assert(program);
    return text_equal(program, PEAK_IN_FILES) ? "files on tmpfs" : program;
}

char *name_quote_for_shell(const char *name) {
    assert(name);
    if (*name && !name[strspn(name, SHELL_PLAIN)])
        return xstrdup(name);
    struct buffer word = {0};
    buffer_putc(&word, '\'');
    for (const char *at = name; *at; at++)
        buffer_append(&word, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    buffer_putc(&word, '\'');
    return buffer_take(&word);
}
