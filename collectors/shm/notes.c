#include "collectors/shm/notes.h"

#define MARKED_MAX 100

void notes_done(struct notes *notes) {
    text_map_done(&notes->unavailable);
    text_list_done(&notes->marked);
}

void notes_keep(struct notes *notes, const char *subject, const char *reason) {
    text_map_set(&notes->unavailable, subject, reason);
}

void notes_mark(struct notes *notes, const char *key, const char *reason, struct emitter *out) {
    if (text_list_contains(&notes->marked, key))
        return;
    if (notes->marked.count == MARKED_MAX) {
        notes_keep(notes, "pages", reason);
        return;
    }
    text_list_add(&notes->marked, key);
    out->approximate(out, key, reason);
}

void notes_emit(const struct notes *notes, struct emitter *out) {
    FOREACH (note, notes->unavailable.items, notes->unavailable.count)
        out->unavailable(out, note->key, note->value);
}
