#include "core/base/text.h"

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

/* Returns the length of the character at `text`, or 0 if it is not valid. mbrtowc would depend on the
 * locale, which belongs to the user. */
static inline size_t decode(const char *text, uint32_t *ret) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t code = (unsigned char)*text;
    if (code < 0x80) {
        *ret = code;
        return 1;
    }
    size_t length = (size_t)__builtin_clz(~(code << 24));
    if (length == 1 || length > 4)
        return 0;
    code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (uint32_t)(text[i] & 0x3f);
    }
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *ret = code;
    return length;
}

/* The joiners U+200C and U+200D are not among these, since some scripts cannot be written without them. */
static bool is_control(uint32_t code) {
    static const uint32_t ranges[][2] = {
        {0x7f, 0x9f},     /* delete, and the second set of controls */
        {0x61c, 0x61c},   /* the Arabic letter mark */
        {0x200b, 0x200b}, /* a space of no width */
        {0x200e, 0x200f}, /* left-to-right and right-to-left marks */
        {0x2028, 0x202e}, /* line breaks, embeddings and overrides */
        {0x2060, 0x206f}, /* invisible operators, and isolates */
        {0xfeff, 0xfeff}, /* the byte order mark */
    };
    FOREACH (range, ranges, code >= 0x7f ? ELEMENTSOF(ranges) : 0)
        if (code >= (*range)[0] && code <= (*range)[1])
            return true;
    return code < 0x20;
}

bool text_is_utf8(const char *text) {
    uint32_t code;
    for (size_t length; *text; text += length)
        if ((length = decode(text, &code)) == 0)
            return false;
    return true;
}

static char *replace_bad_bytes(char *text, bool controls_too) {
    for (char *at = text; *at;) {
        uint32_t code = 0;
        size_t length = decode(at, &code);
        if (length == 0 || (controls_too && is_control(code)))
            *at++ = '?';
        else
            at += length;
    }
    return text;
}

char *text_make_utf8(char *text) {
    return replace_bad_bytes(text, false);
}

char *text_make_printable(char *text) {
    return replace_bad_bytes(text, true);
}

uint64_t text_hash(uint64_t seed, const void *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        seed = (seed ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return seed;
}
