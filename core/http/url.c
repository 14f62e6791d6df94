#include "core/http/url.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "core/base/alloc.h"
#include "core/base/text.h"

bool url_is_http(const char *text) {
    assert(text);
    return strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0;
}

static const char *find_authority(const char *url) {
    const char *mark = strstr(url, "://");
    return mark ? mark + 3 : url;
}

static const char *find_host(const char *url) {
    const char *authority = find_authority(url);
    const char *at = memrchr(authority, '@', strcspn(authority, "/?#"));
    return at ? at + 1 : authority;
}

int url_check(const void *member, struct error *error) {
    assert(member);
    const char *url = *(char *const *)member;
    if (text_is_empty(url))
        return 0;
    if (!url_is_http(url))
        return error_set(error, -EINVAL, "a URL must start with http:// or https://");
    const char *host = find_host(url);
    if (strcspn(host, ":/?#") == 0)
        return error_set(error, -EINVAL, "the URL names no host");
    /* Otherwise a password with a slash would be taken for a port and a path, and shown in messages. */
    const char *port = host + (*host == '[' ? strcspn(host, "]") : 0);
    port += strcspn(port, ":/?#");
    if (*port == ':' && strspn(port + 1, "0123456789") != strcspn(port + 1, "/?#"))
        return error_set(error, -EINVAL,
                         "the URL's port is not a number; in a password, write / ? # as %%2F %%3F %%23");
    for (const char *at = url; *at; at++)
        if ((unsigned char)*at <= ' ')
            return error_set(error, -EINVAL, "a URL cannot hold white space; write a space as %%20");
    return 0;
}

char *url_redact(const char *url) {
    assert(url);
    const char *host = find_host(url);
    return xasprintf("%.*s%.*s", (int)(find_authority(url) - url), url, (int)strcspn(host, "?#"), host);
}

bool url_has_path(const char *url) {
    assert(url);
    const char *host = find_host(url), *path = host + strcspn(host, "/?#");
    return strspn(path, "/") < strcspn(path, "?#");
}

char *url_join(const char *base, const char *path) {
    assert(base);
    assert(path);
    const char *query = base + strcspn(base, "?#"), *end = query;
    while (end > base && end[-1] == '/')
        end--;
    return xasprintf("%.*s%s%s", (int)(end - base), base, path, query);
}

void url_escape(const char *text, struct buffer *out) {
    assert(text);
    assert(out);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (isascii(*at) && (isalnum(*at) || strchr("-._~", *at)))
            buffer_putc(out, (char)*at);
        else
            buffer_printf(out, "%%%02X", *at);
    }
}

int url_unescape(char *text) {
    assert(text);
    char *to = text;
    for (const char *from = text; *from; from++, to++) {
        *to = *from;
        if (*from != '%')
            continue;
        if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
            return -EINVAL;
        *to = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
        if (!*to)
            return -EINVAL;
        from += 2;
    }
    *to = '\0';
    return 0;
}

void url_add_parameter(struct buffer *url, const char *name, const char *value) {
    assert(url);
    assert(name);
    if (!value)
        return;
    buffer_printf(url, "%c%s=", strchr(url->data, '?') ? '&' : '?', name);
    url_escape(value, url);
}
