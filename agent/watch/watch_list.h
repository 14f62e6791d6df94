/* The rules of `watch`, each with how far it has got. */
#pragma once

#include "agent/engine/options.h"
#include "agent/watch/named_cgroup.h"
#include "agent/watch/pidfile.h"
#include "agent/watch/scanner.h"

struct watch {
    struct rule *rule;
    const struct selector *selector;
    const struct worker_settings *entry; /* NULL for the selector that the agent's own options give */
    uint64_t since_ticks;
    int64_t loaded_ns;

    enum {
        WATCH_SEARCHING,
        WATCH_OVERDUE, /* it has been warned of */
        WATCH_FOUND,
    } progress;
    bool warned_of_overlap;
    bool pid_taken;
    struct pidfile pidfile;
    struct named_cgroup group;
};

struct watch_list {
    struct watch *items;
    size_t count, capacity;
};

/* The options must outlast the list. */
void watch_list_init(struct watch_list *list, const struct agent_options *options, uint64_t since_ticks);
void watch_list_done(struct watch_list *list);

/* By the key of its rule; NULL if there is none. */
struct watch *watch_list_find(const struct watch_list *list, const char *key);

/* The first whose `match`, `user` and `env` fit; NULL if there is none. */
struct watch *watch_list_match(const struct watch_list *list, const struct process_info *info);

/* Sets the client's `parts`, and returns a scanner for it; NULL if no rule needs one. */
struct scanner *watch_list_new_scanner(const struct watch_list *list, struct scanner_client client);

/* Warns, once each, of the rules that have found nothing in `patience_ns`, and lists them in `ret_keys`. */
void watch_list_note_overdue(const struct watch_list *list, int64_t patience_ns, struct text_list *ret_keys);
