#include "agent/engine/rule.h"

#include <assert.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <pwd.h>

#include "core/base/buffer.h"
#include "core/base/cleanup.h"
#include "core/base/log.h"
#include "core/base/text.h"

#define ENVIRONMENT_PREFIX "env:"

struct rule {
    char *key;
    pcre2_code *pattern;
    pcre2_match_data *match;
    int64_t user; /* -1 for any */
    char *variable, *value;
    bool complained;
};

bool selector_is_empty(const struct selector *selector) {
    assert(selector);
    return !selector->pid && !selector->pidfile && !selector->cgroup && !selector->match && !selector->user &&
           !selector->env;
}

bool selector_scans(const struct selector *selector) {
    assert(selector);
    return selector->match || selector->user || selector->env;
}

void rule_free(struct rule *rule) {
    if (!rule)
        return;
    pcre2_match_data_free(rule->match);
    pcre2_code_free(rule->pattern);
    free(rule->key);
    free(rule->variable);
    free(rule->value);
    free(rule);
}
DEFINE_CLEANUP(struct rule *, rule_free)

static int compile_pattern(struct rule *rule, const char *pattern, struct error *error) {
    int code;
    size_t offset;
    rule->pattern =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_DOTALL, &code, &offset, NULL);
    if (!rule->pattern) {
        PCRE2_UCHAR cause[160];
        pcre2_get_error_message(code, cause, sizeof(cause));
        return error_set(error, -EINVAL, "bad pattern in match, at character %zu: %s", offset + 1, cause);
    }
    rule->match = xcheck(pcre2_match_data_create_from_pattern(rule->pattern, NULL));
    return 0;
}

static int resolve_user(struct rule *rule, const char *user, struct error *error) {
    char *end;
    rule->user = strtoll(user, &end, 10);
    if (end != user && !*end && rule->user >= 0)
        return 0;
    const struct passwd *entry = getpwnam(user);
    if (!entry)
        return error_set(error, -ENOENT,
                         "no user is called \"%s\"; give a name or a number that this host knows", user);
    rule->user = entry->pw_uid;
    return 0;
}

static char *describe(const struct selector *selector) {
    const char *parts[][2] = {{"pidfile", selector->pidfile},
                              {"cgroup", selector->cgroup},
                              {"match", selector->match},
                              {"user", selector->user},
                              {"env", selector->env}};
    struct buffer key = {0};
    if (selector->pid)
        buffer_printf(&key, "pid %lld", (long long)selector->pid);
    FOREACH (part, parts, ELEMENTSOF(parts))
        if ((*part)[1])
            buffer_printf(&key, "%s%s %s", key.length ? ", " : "", (*part)[0], (*part)[1]);
    return text_make_utf8(buffer_take(&key));
}

int rule_new(const struct selector *selector, struct rule **ret, struct error *error) {
    assert(selector);
    if (!!selector->pid + !!selector->pidfile + !!selector->cgroup + selector_scans(selector) > 1)
        return error_set(error, -EINVAL,
                         "pid, pidfile and cgroup each select a worker alone; keep one selector");

    CLEANUP(rule_freep) struct rule *rule = NEW(struct rule);
    *rule = (struct rule){.key = describe(selector), .user = -1};
    int r = selector->match ? compile_pattern(rule, selector->match, error) : 0;
    if (r < 0 || (selector->user && (r = resolve_user(rule, selector->user, error)) < 0))
        return r;
    if (selector->env) {
        const char *equals = strchrnul(selector->env, '=');
        if (equals == selector->env)
            return error_set(error, -EINVAL, "env takes NAME or NAME=VALUE");
        rule->variable = xstrndup(selector->env, (size_t)(equals - selector->env));
        rule->value = *equals ? xstrdup(equals + 1) : NULL;
    }
    *ret = TAKE_POINTER(rule);
    return 0;
}

const char *rule_key(const struct rule *rule) {
    assert(rule);
    return rule->key;
}

bool rule_matches(struct rule *rule, const struct process_info *info) {
    assert(rule && info);
    if (rule->user >= 0 && rule->user != info->user)
        return false;
    const char *value = rule->variable ? process_info_variable(info, rule->variable) : NULL;
    if (rule->variable && (!value || (rule->value && !text_equal(value, rule->value))))
        return false;
    if (!rule->pattern)
        return rule->variable || rule->user >= 0;

    int r = pcre2_match(rule->pattern, (PCRE2_SPTR)info->command_line, info->command_line_length, 0, 0,
                        rule->match, NULL);
    if (r < 0 && r != PCRE2_ERROR_NOMATCH)
        log_complain(&rule->complained, "%s: too much backtracking on a command line; simplify the pattern",
                     rule->key);
    return r >= 0;
}

static int append_reference(const struct rule *rule, const char *name, const struct process_info *info,
                            struct buffer *out, struct error *error) {
    const char *variable = text_after(name, ENVIRONMENT_PREFIX);
    if (variable) {
        const char *value = info ? process_info_variable(info, variable) : NULL;
        buffer_puts(out, value ? value : "");
        return 0;
    }
    int group = *name && !name[strspn(name, "0123456789")] ? (int)MIN(strtol(name, NULL, 10), INT32_MAX) : -1;
    if (rule->pattern && group < 0)
        group = pcre2_substring_number_from_name(rule->pattern, (PCRE2_SPTR)name);
    if (!rule->pattern || group < 0 || (uint32_t)group >= pcre2_get_ovector_count(rule->match))
        return error_set(error, -EINVAL, "${%s} names no group; add (?<%s>...) to match, or write ${env:%s}",
                         name, name, name);

    PCRE2_UCHAR *text;
    size_t length;
    if (info && pcre2_substring_get_bynumber(rule->match, (uint32_t)group, &text, &length) == 0) {
        buffer_append(out, text, length);
        pcre2_substring_free(text);
    }
    return 0;
}

/* With no info, it only checks. */
static int expand(const struct rule *rule, const char *template, const struct process_info *info,
                  struct buffer *out, struct error *error) {
    for (const char *at = template; *at;) {
        const char *name = text_after(at, "${");
        if (!name) {
            buffer_putc(out, *at);
            at += text_after(at, "$$") ? 2 : 1;
            continue;
        }
        if (!(at = strchr(name, '}')))
            return error_set(error, -EINVAL, "\"%s\" lacks a closing }", template);
        CLEANUP_FREE char *reference = xstrndup(name, (size_t)(at++ - name));
        int r = append_reference(rule, reference, info, out, error);
        if (r < 0)
            return r;
    }
    return 0;
}

int rule_check_template(const struct rule *rule, const char *template, struct error *error) {
    CLEANUP(buffer_done) struct buffer unused = {0};
    return template ? expand(rule, template, NULL, &unused, error) : 0;
}

char *rule_expand(const struct rule *rule, const char *template, const struct process_info *info) {
    if (!template)
        return NULL;
    struct buffer text = {0};
    expand(rule, template, info, &text, NULL);
    return buffer_take(&text);
}
