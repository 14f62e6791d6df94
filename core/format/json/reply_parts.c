#include "core/format/json/reply_parts.h"

#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/query/run_search.h"

int json_member_text(const struct json_token *object, const char *name, enum json_presence presence,
                     char **ret, struct error *error) {
    const struct json_token *member = json_token_member(object, name);
    return json_token_check(member, name, JSON_STRING, presence, error)
               ?: json_token_text(member, name, JSON_OPTIONAL, RUN_CURSOR_MAX, ret, error);
}

int json_member_count(const struct json_token *object, const char *name, enum json_presence presence,
                      int64_t *ret, struct error *error) {
    return json_token_count(json_token_member(object, name), name, presence, ret, error);
}

bool json_token_is_text(const struct json_token *token, const char *text) {
    return token->type == JSON_STRING && text_equal(token->text, text);
}

void json_put_usage_members(const struct run_usage *usage, struct buffer *out) {
    for (enum run_usage_field field = 0; field < RUN_USAGE_FIELDS; field++) {
        if (usage->known & 1U << field) {
            json_put_name(run_usage_field_names[field], out);
            value_format(usage->of[field], out);
        }
    }
    if (usage->approximate == 0)
        return;
    json_put_name("approximate", out);
    buffer_putc(out, '[');
    for (enum run_usage_field field = 0; field < RUN_USAGE_FIELDS; field++) {
        if (usage->approximate & 1U << field) {
            json_put_comma(out);
            json_put_text(run_usage_field_names[field], out);
        }
    }
    buffer_putc(out, ']');
}

struct run_usage json_get_usage(const struct json_token *object) {
    struct run_usage usage = {0};
    const struct json_token *approximate = json_token_member(object, "approximate");
    for (enum run_usage_field field = 0; field < RUN_USAGE_FIELDS; field++) {
        const struct json_token *member = json_token_member(object, run_usage_field_names[field]);
        if (member->type == JSON_REAL)
            run_usage_set(&usage, field, member->number);
        FOREACH_TOKEN (name, approximate)
            if (json_token_is_text(name, run_usage_field_names[field]))
                usage.approximate |= 1U << field;
    }
    return usage;
}

void json_close_reply(const char *next, int64_t damaged, struct buffer *out) {
    json_put_text_member("next", next, out);
    if (damaged > 0)
        json_put_flag_member("incomplete", true, out);
    buffer_puts(out, "}\n");
}

int json_open_reply(const char *text, size_t length, const char *list, struct json_tokens *ret,
                    char **ret_next, int64_t *damaged, struct error *error) {
    int64_t format = DOCUMENT_FORMAT;
    int r = json_tokens_parse(text ?: "", length, 1, ret, error);
    if (r < 0)
        return r;
    r = json_member_count(ret->items, "format", JSON_OPTIONAL, &format, error);
    if (r == 0 && format > DOCUMENT_FORMAT)
        return error_set(error, -EPROTONOSUPPORT, "its format is newer than this version reads; upgrade it");
    *damaged += json_token_member(ret->items, "incomplete")->type == JSON_TRUE;
    r = r ?: json_token_check(json_token_member(ret->items, list), list, JSON_ARRAY, JSON_REQUIRED, error);
    return r ?: json_member_text(ret->items, "next", JSON_OPTIONAL, ret_next, error);
}
