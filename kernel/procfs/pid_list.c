#include "kernel/procfs/pid_list.h"

#include <assert.h>
#include <stdlib.h>

void pid_list_done(struct pid_list *list) {
    assert(list);
    free(list->items);
    *list = (struct pid_list){0};
}

bool pid_list_contains(const struct pid_list *list, pid_t pid) {
    assert(list);
    FOREACH (item, list->items, list->count)
        if (*item == pid)
            return true;
    return false;
}

static int compare_pids(const void *a, const void *b) {
    return *(const pid_t *)a - *(const pid_t *)b;
}

void pid_list_sort(struct pid_list *list) {
    assert(list);
    if (list->count > 0)
        qsort(list->items, list->count, sizeof(pid_t), compare_pids);
}

const pid_t *pid_list_find(const struct pid_list *list, pid_t pid) {
    assert(list);
    return list->count > 0 ? bsearch(&pid, list->items, list->count, sizeof(pid_t), compare_pids) : NULL;
}

void pid_list_parse(struct pid_list *list, const char *text) {
    assert(list);
    for (char *end;; text = end) {
        long pid = strtol(text, &end, 10);
        if (end == text)
            return;
        /* A process outside the reader's PID namespace is listed as 0. */
        if (pid > 0 && pid <= INT32_MAX)
            APPEND(list, (pid_t)pid);
    }
}
