#pragma once

#include <sys/types.h>

#include "core/base/alloc.h"

/* Starts as {0}. Add with APPEND. */
struct pid_list {
    pid_t *items;
    size_t count, capacity;
};

void pid_list_done(struct pid_list *list);
bool pid_list_contains(const struct pid_list *list, pid_t pid);

void pid_list_sort(struct pid_list *list);

/* In a sorted list. NULL if it is not there. */
const pid_t *pid_list_find(const struct pid_list *list, pid_t pid);

/* Adds the numbers in a text such as cgroup.procs. */
void pid_list_parse(struct pid_list *list, const char *text);
