#include "kernel/process_event.h"

#include <assert.h>
#include <stdlib.h>

static int compare_events(const void *a, const void *b) {
    const struct process_event *left = a, *right = b;
    if (left->slot != right->slot)
        return left->slot < right->slot ? -1 : 1;
    if (left->time_ns != right->time_ns)
        return left->time_ns < right->time_ns ? -1 : 1;
    /* A coarse clock can give two events of one process the same time. */
    return (int)left->kind - (int)right->kind;
}

void process_events_sort(struct process_events *events) {
    assert(events);
    if (events->count > 1)
        qsort(events->items, events->count, sizeof(*events->items), compare_events);
}
