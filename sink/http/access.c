#include "sink/http/access.h"

#include <assert.h>
#include <microhttpd.h>
#include <string.h>

#include "core/http/options.h"

#define SCHEME "Bearer "

static int read_token(const char *path, char **ret, struct error *error) {
    if (!path)
        return 0;
    CLEANUP(buffer_done) struct buffer token = {0};
    int r = http_read_secret(path, &token, error);
    if (r == 0)
        *ret = buffer_take(&token);
    return r;
}

int access_load(const struct sink_options *options, struct access *ret, struct error *error) {
    assert(options && ret);
    return read_token(options->token_file, &ret->push_token, error)
               ?: read_token(options->read_token_file, &ret->read_token, error);
}

void access_done(struct access *access) {
    assert(access);
    free(access->push_token);
    free(access->read_token);
}

/* Takes a time that depends on the length of `given`, and not on how much of it is right. */
static bool is_token(const char *given, const char *token) {
    if (!token)
        return false;
    size_t given_length = strlen(given), length = strlen(token);
    volatile unsigned difference = given_length != length;
    for (size_t i = 0; i < given_length; i++)
        difference |= (unsigned char)(given[i] ^ token[i % length]);
    return difference == 0;
}

void access_check(const struct access *access, enum access_need need, const char *authorization,
                  struct request *request) {
    assert(access && request);
    const char *token = need == ACCESS_READ && access->read_token ? access->read_token : access->push_token;
    if (need == ACCESS_OPEN || !token)
        return;
    if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0) {
        request_refuse(request, MHD_HTTP_UNAUTHORIZED, "a token is needed, in \"Authorization: Bearer\"");
        return;
    }
    const char *given = authorization + strlen(SCHEME);
    given += strspn(given, " ");
    if (is_token(given, token))
        return;
    if (is_token(given, need == ACCESS_READ ? access->push_token : access->read_token))
        request_refuse(request, MHD_HTTP_FORBIDDEN, "this token may only %s",
                       need == ACCESS_READ ? "push; use the read token" : "read; use the push token");
    else
        request_refuse(request, MHD_HTTP_UNAUTHORIZED, "the token is wrong");
}
