#include "collectors/shm/lasting_reasons.h"

#include <assert.h>

#define MARKED_MAX 100

void lasting_reasons_done(struct lasting_reasons *reasons) {
    assert(reasons);
    text_map_done(&reasons->unavailable);
    text_list_done(&reasons->marked);
}

void lasting_reasons_unavailable(struct lasting_reasons *reasons, const char *subject, const char *reason) {
    assert(reasons);
    assert(subject);
    assert(reason);
    text_map_set(&reasons->unavailable, subject, reason);
}

void lasting_reasons_approximate(struct lasting_reasons *reasons, const char *key, const char *reason,
                                 struct emitter *out) {
    assert(reasons);
    assert(key);
    assert(reason);
    assert(out);
    if (text_list_contains(&reasons->marked, key))
        return;
    if (reasons->marked.count == MARKED_MAX) {
        lasting_reasons_unavailable(reasons, "pages", reason);
        return;
    }
    text_list_add(&reasons->marked, key);
    out->approximate(out, key, reason);
}

void lasting_reasons_emit(const struct lasting_reasons *reasons, struct emitter *out) {
    assert(reasons);
    assert(out);
    FOREACH (reason, reasons->unavailable.items, reasons->unavailable.count)
        out->unavailable(out, reason->key, reason->value);
}
