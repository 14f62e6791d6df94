/* How `watch` recognizes a worker: one selector, and the templates that name what it finds. */
#pragma once

#include "agent/tree/process_info.h"
#include "core/base/error.h"
#include "core/base/map.h"

/* As the user wrote it. `match`, `user` and `env` combine; the others stand alone. */
struct selector {
    int64_t pid;
    char *pidfile, *cgroup;
    char *match, *user, *env;
};

bool selector_is_empty(const struct selector *selector);

/* Does it have `match`, `user` or `env`, and so need every process examined? */
bool selector_scans(const struct selector *selector);

struct rule;

int rule_new(const struct selector *selector, struct rule **ret, struct error *error);
void rule_free(struct rule *rule);

/* Names the selector, the same across reloads and restarts. */
const char *rule_key(const struct rule *rule);

/* Tries `match`, `user` and `env`. */
bool rule_matches(struct rule *rule, const struct process_info *info);

/* Refuses a template that is malformed, or names a group which the pattern lacks. */
int rule_check_template(const struct rule *rule, const char *template, struct error *error);

/* Fills in ${group} and ${env:NAME}, for the process that the rule has just matched; $$ is a dollar sign.
 * What is not set is empty. Returns text for the caller to free. */
char *rule_expand(const struct rule *rule, const char *template, const struct process_info *info);
