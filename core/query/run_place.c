#include "core/query/run_place.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/base/buffer.h"

#define HEX_DIGITS "0123456789abcdef"

void run_place_done(struct run_place *place) {
    assert(place);
    free(place->job);
    free(place->run_id);
    *place = (struct run_place){0};
}

static void put_name(const char *name, struct buffer *out) {
    buffer_putc(out, '.');
    for (; *name; name++)
        buffer_printf(out, "%02x", (unsigned char)*name);
}

char *run_place_format(const struct run_place *place) {
    assert(place);
    struct buffer text = {0};
    buffer_printf(&text, "r%" PRId64 ".%" PRId64, place->rank_ms, place->started_ms);
    put_name(place->job, &text);
    put_name(place->run_id, &text);
    return buffer_take(&text);
}

/* Each of these reads its mark and what follows, and moves the cursor on. */
static bool parse_number(const char **cursor, char mark, int64_t *ret) {
    char *end;
    if (**cursor != mark)
        return false;
    *ret = strtoll(*cursor + 1, &end, 10);
    bool found = end > *cursor + 1;
    *cursor = end;
    return found;
}

static bool parse_name(const char **cursor, char **ret) {
    if (**cursor != '.')
        return false;
    struct buffer name = {0};
    ++*cursor;
    for (size_t bytes = strspn(*cursor, HEX_DIGITS) / 2; bytes > 0; bytes--, *cursor += 2)
        buffer_putc(&name, (char)strtol((char[]){(*cursor)[0], (*cursor)[1], '\0'}, NULL, 16));
    *ret = buffer_take(&name);
    return true;
}

bool run_place_parse(const char *text, struct run_place *ret) {
    assert(text && ret);
    return parse_number(&text, 'r', &ret->rank_ms) && parse_number(&text, '.', &ret->started_ms) &&
           parse_name(&text, &ret->job) && parse_name(&text, &ret->run_id) && !*text;
}
