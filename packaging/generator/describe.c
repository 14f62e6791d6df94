/* The wording that the outputs share. */
#include <ctype.h>

#include "core/base/text.h"
#include "packaging/generator/generator.h"

char *describe_title(const char *summary) {
    return xstrndup(summary, strlen(summary) - text_ends_with(summary, "."));
}

char *describe_meaning(const struct config_field *field) {
    char *text = xasprintf("%s%s", field->help, text_ends_with(field->help, ".") ? "" : ".");
    text[0] = (char)toupper((unsigned char)text[0]);
    return text;
}

const char *describe_default(const struct config_field *field) {
    return text_is_empty(field->fallback) ? NULL : field->fallback;
}

char *describe_flag(const struct config_option *option) {
    bool on = option->field->type == CONFIG_BOOL && text_equal(option->field->fallback, "true");
    return xasprintf("--%s%s", on ? "no-" : "", option->flag + 2);
}
