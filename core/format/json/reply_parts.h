/* What the JSON of runs and the JSON of usage have in common. */
#pragma once

#include "core/format/json/tokens.h"
#include "core/query/run_usage.h"

/* As json_token_text and json_token_count, for a member of an object. Even a required text may be empty, as a
 * run id or the name of a row can be. */
int json_member_text(const struct json_token *object, const char *name, enum json_presence presence,
                     char **ret, struct error *error);
int json_member_count(const struct json_token *object, const char *name, enum json_presence presence,
                      int64_t *ret, struct error *error);
bool json_token_is_text(const struct json_token *token, const char *text);

/* The fields that are known, and "approximate", as members of an object. */
void json_put_usage_members(const struct run_usage *usage, struct buffer *out);
struct run_usage json_get_usage(const struct json_token *object);

/* Ends a reply, with the cursor of the next page unless that is NULL. */
void json_close_reply(const char *next, int64_t damaged, struct buffer *out);

/* Parses a reply, and checks all but the entries of its list. Call json_tokens_done whatever it returned. */
int json_open_reply(const char *text, size_t length, const char *list, struct json_tokens *ret,
                    char **ret_next, int64_t *damaged, struct error *error);
