#include "agent/output.h"

#include <assert.h>
#include <uthash.h>

#include "core/model/extremes.h"

void update_list_add(struct update_list *list, const struct update *update) {
    assert(list);
    assert(update);
    APPEND(list, *update);
    packed_report_ref(update->report);
}

void update_list_merge(struct update_list *list) {
    assert(list);
    struct position {
        UT_hash_handle hh;
    };
    /* positions[i] stands for list->items[i] in the table. */
    CLEANUP_FREE struct position *positions = xcalloc(list->count, sizeof(*positions));
    struct position *table = NULL, *found;
    size_t kept = 0;
    FOREACH (update, list->items, list->count) {
        HASH_FIND_STR(table, update->name.text, found);
        if (found) {
            struct update *first = &list->items[found - positions];
            extremes_supersede(&first->report, update->report);
            packed_report_unref(update->report);
            first->journaled = update->journaled;
        } else {
            list->items[kept] = *update;
            const char *name = list->items[kept].name.text;
            HASH_ADD_KEYPTR(hh, table, name, strlen(name), &positions[kept]);
            kept++;
        }
    }
    HASH_CLEAR(hh, table);
    list->count = kept;
}

void update_list_done(struct update_list *list) {
    assert(list);
    FOREACH (update, list->items, list->count)
        packed_report_unref(update->report);
    free(list->items);
    *list = (struct update_list){0};
}
