/* The command line and the environment, and the order in which the layers apply. */
#include "core/config/config.h"

#include <assert.h>
#include <stdio.h>

#include "core/base/cleanup.h"
#include "core/base/file.h"
#include "core/base/spelling.h"
#include "core/base/text.h"
#include "core/config/field.h"

#define FILE_BYTES_MAX (1 << 20)

/* The flags are read first, since one of them names the file, and applied last. */
struct setting_list {
    struct setting {
        struct slot *slot;
        const char *value;
    } * items;
    size_t count, capacity;
};

static void setting_list_done(struct setting_list *settings) {
    free(settings->items);
}

static struct slot *find_flag(const struct slot_list *slots, const char *name) {
    FOREACH (slot, slots->items, slots->count)
        if (name && text_equal(slot->flag, name))
            return slot;
    return NULL;
}

static int refuse_flag(const struct slot_list *slots, const char *word, struct error *error) {
    CLEANUP_FREE char *typed = xstrndup(word, strcspn(word, "="));
    struct spelling spelling = {.typed = typed + strspn(typed, "-")};
    FOREACH (slot, slots->items, slots->count)
        if (slot->flag)
            spelling_consider(&spelling, slot->flag);
    if (spelling.nearest)
        return error_set(error, -EINVAL, "unknown option %.64s; did you mean --%s?", typed, spelling.nearest);
    return error_set(error, -EINVAL, "unknown option %.64s; --help lists the options", typed);
}

/* Reads one flag. Returns 1 if it took `next` as its value. */
static int read_flag(const struct slot_list *slots, const char *word, const char *next, struct setting *ret,
                     struct error *error) {
    const char *start = text_after(word, "--"), *equals = strchr(word, '=');
    FOREACH (slot, slots->items, slots->count) {
        if (slot->flag && slot->field->letter == word[1] && !word[2]) {
            *ret = (struct setting){slot, "true"};
            return 0;
        }
    }
    if (!start)
        return refuse_flag(slots, word, error);
    CLEANUP_FREE char *name = xstrndup(start, strcspn(start, "="));
    struct slot *slot = find_flag(slots, name);
    if (!slot) {
        slot = find_flag(slots, text_after(name, "no-"));
        if (!slot || slot->field->type != CONFIG_BOOL || equals)
            return refuse_flag(slots, word, error);
        *ret = (struct setting){slot, "false"};
        return 0;
    }
    if (equals || slot->field->type == CONFIG_BOOL) {
        *ret = (struct setting){slot, equals ? equals + 1 : "true"};
        return 0;
    }
    if (!next || text_equal(next, "--") || find_flag(slots, text_after(next, "--")))
        return error_set(error, -EINVAL, "--%s needs a value: --%s=%s", name, name,
                         slot->field->placeholder ?: "VALUE");
    *ret = (struct setting){slot, next};
    return 1;
}

static int read_arguments(const struct config_command *command, const struct slot_list *slots, int argc,
                          char *const *argv, struct setting_list *settings, struct text_list *operands,
                          struct error *error) {
    bool options_over = false;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (options_over || word[0] != '-' || !word[1]) {
            if (!operands)
                return error_set(error, -EINVAL, "unexpected argument \"%.64s\"; usage: %s", word,
                                 command->usage);
            text_list_add(operands, word);
            options_over |= command->options_first;
        } else if (text_equal(word, "--")) {
            options_over = true;
        } else if (text_equal(word, "--help") || text_equal(word, "-h")) {
            return CONFIG_HELP_SHOWN;
        } else {
            struct setting setting = {0};
            int r = read_flag(slots, word, i + 1 < argc ? argv[i + 1] : NULL, &setting, error);
            if (r < 0)
                return r;
            APPEND(settings, setting);
            i += r;
        }
    }
    return 0;
}

/* Returns the slot's variable's value, or NULL. Where the flag differs from the key, either name serves. */
static const char *read_variable(const struct config_command *command, const struct slot *slot,
                                 char **ret_name) {
    if (!command->environment_prefix || !slot->flag || slot->field->flags & CONFIG_FLAG_ONLY)
        return NULL;
    const char *const names[] = {slot->field->key, slot->flag};
    FOREACH (name, names, ELEMENTSOF(names)) {
        free(*ret_name);
        *ret_name = field_variable(command->environment_prefix, *name);
        const char *value = getenv(*ret_name);
        if (!text_is_empty(value))
            return value;
    }
    return NULL;
}

static void find_top_layers(const struct config_command *command, struct slot_list *slots,
                            const struct setting_list *settings) {
    FOREACH (slot, slots->items, slots->count) {
        CLEANUP_FREE char *variable = NULL;
        if (read_variable(command, slot, &variable))
            slot->top = LAYER_ENVIRONMENT;
    }
    FOREACH (setting, settings->items, settings->count)
        setting->slot->top = LAYER_FLAGS;
}

static int apply_file(const struct config_command *command, struct slot_list *slots,
                      const struct setting_list *settings, struct error *error) {
    const char *path = NULL;
    FOREACH (slot, slots->items, slots->count) {
        CLEANUP_FREE char *variable = NULL;
        if (slot->field->flags & CONFIG_IS_FILE)
            path = read_variable(command, slot, &variable) ?: slot->field->fallback;
    }
    FOREACH (setting, settings->items, settings->count)
        if (setting->slot->field->flags & CONFIG_IS_FILE)
            path = setting->value;
    if (text_is_empty(path))
        return 0;

    CLEANUP(buffer_done) struct buffer text = {0};
    int r = file_read_or_pipe(path, FILE_BYTES_MAX, &text);
    if (r == -EFBIG)
        return error_set(error, r, "%s is larger than 1 MiB, the limit for a config file", path);
    if (r < 0)
        return error_set(error, r, "cannot read the config file %s: %s", path, file_explain(r));
    return slots_read_yaml(slots, path, &text, error);
}

static int apply_variable(const struct slot *slot, const char *value, struct error *error) {
    if (slot->field->type == CONFIG_LIST)
        field_clear(slot->field, slot->member);
    CLEANUP_FREE char *copy = xstrdup(value);
    const char *separators = slot->field->type == CONFIG_MAP ? "," : "";
    for (char *rest = copy, *item; (item = strsep(&rest, separators));) {
        int r = field_set(slot->field, slot->member, item, error);
        if (r < 0)
            return r;
    }
    return slot_check(slot, LAYER_ENVIRONMENT, error);
}

int config_load(const struct config_command *command, int argc, char *const *argv, void *target,
                struct text_list *operands, struct error *error) {
    assert(command && argv);
    CLEANUP(slot_list_done) struct slot_list slots = {0};
    CLEANUP(setting_list_done) struct setting_list settings = {0};
    slot_list_add(&slots, command->fields, target);

    int r = read_arguments(command, &slots, argc, argv, &settings, operands, error);
    if (r == CONFIG_HELP_SHOWN) {
        CLEANUP(buffer_done) struct buffer help = {0};
        config_help(command, &help);
        fputs(help.data, stdout);
    }
    find_top_layers(command, &slots, &settings);
    if (r == 0)
        r = fields_set_defaults(command->fields, target, error);
    if (r == 0)
        r = apply_file(command, &slots, &settings, error);
    if (r != 0)
        return r;

    FOREACH (slot, slots.items, slots.count) {
        CLEANUP_FREE char *variable = NULL;
        const char *value = read_variable(command, slot, &variable);
        r = value ? apply_variable(slot, value, error) : 0;
        if (r < 0)
            return error_wrap(error, r, "%s: ", variable);
    }
    FOREACH (slot, slots.items, slots.count)
        if (slot->field->type == CONFIG_LIST && slot->top == LAYER_FLAGS)
            field_clear(slot->field, slot->member);
    FOREACH (setting, settings.items, settings.count) {
        const struct slot *slot = setting->slot;
        r = field_set(slot->field, slot->member, setting->value, error)
                ?: slot_check(slot, LAYER_FLAGS, error);
        if (r < 0)
            return error_wrap(error, r, "--%s: ", slot->flag);
    }
    return 0;
}

void config_done(const struct config_field *fields, void *target) {
    fields_clear(fields, target);
}
