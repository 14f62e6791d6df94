/* A JSON value as one flat array, which costs no allocation for each value inside it. A container is followed
 * by its contents, and `size` leads to whatever comes after them:
 *
 *   {"a":[7,8],"b":"x"}     index   0        1       2       3       4
 *                           type    object   array   number  number  string
 *                           name             a                       b
 *                           size    5        3       1       1       1
 */
#pragma once

#include <jansson.h>

#include "core/base/error.h"
#include "core/model/value.h"

struct json_token {
    json_type type;   /* JSON_REAL for every number */
    uint32_t size;    /* tokens, with this one */
    size_t count;     /* members, elements, or bytes of text */
    const char *name; /* of a member */
    union {
        const char *text;
        struct value number; /* 2.0 and 1e9 are integers */
    };
};

/* Starts as {0}. The first token is the whole value. */
struct json_tokens {
    struct json_token *items;
    size_t count, capacity;
    char *texts;  /* what the tokens point into, if they were made from text */
    json_t *tree; /* or from a tree of their own */
};

/* Declares `child`, each member or element of `parent` in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses): `child` is a name being declared
#define FOREACH_TOKEN(child, parent) \
    for (const struct json_token *child = (parent) + 1; child < (parent) + (parent)->size; \
         child += child->size)
// NOLINTEND(bugprone-macro-parentheses)

/* Refuses repeated names and \u0000. An integer that 64 bits cannot hold becomes the nearest that they can.
 * Messages count lines from `first_line`. Call json_tokens_done whatever it returned. */
int json_tokens_parse(const char *text, size_t length, size_t first_line, struct json_tokens *ret,
                      struct error *error);

/* The tokens point into `tree`. NULL is taken as null. */
void json_tokens_of_tree(const json_t *tree, struct json_tokens *ret);
void json_tokens_done(struct json_tokens *tokens);

struct value json_number_of(double real);

/* A token for the value alone, without its contents. */
struct json_token json_token_of(const json_t *value);

/* Returns a token of null if there is no such member, or if `object` is not an object. */
const struct json_token *json_token_member(const struct json_token *object, const char *name);

enum json_presence {
    JSON_OPTIONAL, /* when the member is missing or null, *ret is left as it is */
    JSON_REQUIRED,
};

/* These check a member, and call it `name` in the error. Text is a copy for the caller to free. */
int json_token_check(const struct json_token *member, const char *name, json_type type,
                     enum json_presence presence, struct error *error);
int json_token_text(const struct json_token *member, const char *name, enum json_presence presence,
                    size_t length_max, char **ret, struct error *error);
int json_token_count(const struct json_token *member, const char *name, enum json_presence presence,
                     int64_t *ret, struct error *error);
