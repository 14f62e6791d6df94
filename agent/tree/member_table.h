/* The processes of all workers. */
#pragma once

#include "agent/tree/member.h"

/* Starts as {0}. */
struct member_table {
    struct member **items; /* in the order of reading, which puts parents before their children */
    size_t count, capacity;
    struct member *by_pid; /* a hash table of those that have not gone */
};

/* NULL for a process of no worker. */
static inline struct member *member_table_find(const struct member_table *table, pid_t pid) {
    struct member *member;
    HASH_FIND_INT(table->by_pid, &pid, member);
    return member;
}
