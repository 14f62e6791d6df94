/* Within core/config: one field at a time, whatever its value came from. */
#pragma once

#include "core/base/buffer.h"
#include "core/config/schema.h"

/* Where values come from. Each beats those before it. */
enum layer {
    LAYER_FILE,
    LAYER_ENVIRONMENT,
    LAYER_FLAGS,
};

/* The fields of one level, with includes flattened, each beside its member. */
struct slot_list {
    struct slot {
        const struct config_field *field;
        void *member;   /* NULL if there is no target */
        char *flag;     /* without the dashes; NULL if the field is file only */
        enum layer top; /* the last layer that sets it, if that is not the file */
    } * items;
    size_t count, capacity;
};

void slot_list_add(struct slot_list *slots, const struct config_field *fields, void *target);
void slot_list_done(struct slot_list *slots);

/* Returns the variable for a key or a flag, for the caller to free. */
char *field_variable(const char *prefix, const char *name);

/* Sets a scalar, adds an item to a list, or adds K=V to a map. */
int field_set(const struct config_field *field, void *member, const char *text, struct error *error);

/* Calls the field's check on the value that a layer has set, unless a later layer will replace it: a file
 * that the config names need not be readable when a flag names another. */
int slot_check(const struct slot *slot, enum layer layer, struct error *error);

/* Frees the member and leaves it unset. */
void field_clear(const struct config_field *field, void *member);
void fields_clear(const struct config_field *fields, void *target);

int fields_set_defaults(const struct config_field *fields, void *target, struct error *error);

/* Reads a YAML document into the slots. `name` is the file's, for messages. */
int slots_read_yaml(struct slot_list *slots, const char *name, const struct buffer *text,
                    struct error *error);
