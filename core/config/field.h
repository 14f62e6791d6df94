/* Within core/config: one field at a time, whatever its value came from. */
#pragma once

#include "core/config/config.h"

/* The fields of one level, with includes flattened, each beside its member. */
struct slot_list {
    struct slot {
        const struct config_field *field;
        void *member; /* NULL if there is no target */
        char *flag;   /* without the dashes; NULL if the field is file only */
        size_t mark;  /* for the caller; starts as 0 */
    } * items;
    size_t count, capacity;
};

void slot_list_add(struct slot_list *slots, const struct config_field *fields, void *target);
void slot_list_done(struct slot_list *slots);

/* Returns the variable for a key or a flag, for the caller to free. */
char *field_variable(const char *prefix, const char *name);

/* Sets a scalar, adds an item to a list, or adds K=V to a map. */
int field_set(const struct config_field *field, void *member, const char *text, struct error *error);
int field_check(const struct config_field *field, const void *member, struct error *error);

/* Frees the member and leaves it unset. */
void field_clear(const struct config_field *field, void *member);

int fields_set_defaults(const struct config_field *fields, void *target, struct error *error);

/* Reads a YAML document into `target`. `name` is the file's, for messages. */
int fields_read_yaml(const struct config_field *fields, void *target, const char *name,
                     const struct buffer *text, struct error *error);
