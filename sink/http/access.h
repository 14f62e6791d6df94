/* Who may push, and who may read. */
#pragma once

#include "sink/http/request.h"
#include "sink/options.h"

enum access_need {
    ACCESS_OPEN,
    ACCESS_READ,
    ACCESS_PUSH,
};

/* Starts as {0}. A token is NULL when there is none. */
struct access {
    char *push_token, *read_token;
};

/* Call access_done whatever it returned. */
int access_load(const struct sink_options *options, struct access *ret, struct error *error);
void access_done(struct access *access);

/* Refuses the request unless its Authorization header, which may be NULL, meets the need. */
void access_check(const struct access *access, enum access_need need, const char *authorization,
                  struct request *request);
