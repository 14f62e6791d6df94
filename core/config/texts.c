#include "core/config/texts.h"

#include <assert.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/config/field.h"

void config_visit_texts(const struct config_field *fields, void *target, config_text_visitor *visit,
                        void *context) {
    assert(visit);
    CLEANUP(slot_list_done) struct slot_list slots = {0};
    slot_list_add(&slots, fields, target);
    FOREACH (slot, slots.items, slots.count) {
        const struct config_field *field = slot->field;
        if (field->type == CONFIG_TEXT && !text_is_empty(*(char **)slot->member)) {
            visit(field, *(char **)slot->member, context);
        } else if (field->type == CONFIG_SECTION) {
            config_visit_texts(field->fields, slot->member, visit, context);
        } else if (field->type == CONFIG_RECORDS) {
            const struct config_records *records = slot->member;
            for (size_t i = 0; i < records->count; i++)
                config_visit_texts(field->fields, (char *)records->items + i * field->size, visit, context);
        }
    }
}
