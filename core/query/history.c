#include "core/query/history.h"

#include <assert.h>
#include <stdlib.h>

#include "core/base/alloc.h"

void history_done(struct history *history) {
    assert(history);
    FOREACH (line, history->items, history->count) {
        free(line->worker);
        free(line->attempt);
        free(line->key);
        free(line->items);
    }
    free(history->items);
    *history = (struct history){0};
}

struct history_line *history_add_line(struct history *history, const char *worker, const char *attempt,
                                      const char *key) {
    assert(history && worker && attempt && key);
    APPEND(history, (struct history_line){xstrdup(worker), xstrdup(attempt), xstrdup(key)});
    return &history->items[history->count - 1];
}
