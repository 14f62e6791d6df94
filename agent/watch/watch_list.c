#include "agent/watch/watch_list.h"

#include <assert.h>

#include "agent/engine/presets.h"
#include "core/base/log.h"
#include "core/base/text.h"

#define KEY_SHOWN_MAX 200

static void add_watch(struct watch_list *list, const struct selector *selector,
                      const struct worker_settings *entry, uint64_t since_ticks) {
    struct watch watch = {
        .selector = selector, .entry = entry, .since_ticks = since_ticks, .loaded_ns = clock_monotonic_ns()};
    /* The options have been checked, so this fails only if a user has been deleted since. */
    if (selector_is_empty(selector) || rule_new(selector, &watch.rule, NULL) < 0)
        return;
    if (selector->cgroup)
        named_cgroup_init(&watch.group, selector->cgroup);
    APPEND(list, watch);
}

void watch_list_init(struct watch_list *list, const struct agent_options *options, uint64_t since_ticks) {
    assert(options);
    *list = (struct watch_list){0};
    add_watch(list, &options->selector, NULL, since_ticks);
    FOREACH (entry, (const struct worker_entry *)options->workers.items, options->workers.count)
        add_watch(list, &entry->selector, &entry->settings, since_ticks);
}

void watch_list_done(struct watch_list *list) {
    assert(list);
    FOREACH (watch, list->items, list->count) {
        rule_free(watch->rule);
        pidfile_done(&watch->pidfile);
        named_cgroup_done(&watch->group);
    }
    free(list->items);
}

struct watch *watch_list_find(const struct watch_list *list, const char *key) {
    assert(list);
    FOREACH (watch, list->items, list->count)
        if (text_equal(rule_key(watch->rule), key))
            return watch;
    return NULL;
}

struct watch *watch_list_match(const struct watch_list *list, const struct process_info *info) {
    assert(list);
    FOREACH (watch, list->items, list->count)
        if (rule_matches(watch->rule, info) && (!watch->entry || presets_accept(watch->entry->preset, info)))
            return watch;
    return NULL;
}

struct scanner *watch_list_new_scanner(const struct watch_list *list, struct scanner_client client) {
    assert(list);
    bool needed = false;
    FOREACH (watch, list->items, list->count) {
        needed |= selector_scans(watch->selector);
        client.parts |= (watch->selector->user ? PROCESS_INFO_USER : 0U) |
                        (watch->selector->env ? PROCESS_INFO_ENVIRONMENT : 0U);
    }
    return needed ? scanner_new(&client) : NULL;
}

void watch_list_note_overdue(const struct watch_list *list, int64_t patience_ns, struct text_list *ret_keys) {
    assert(list);
    text_list_done(ret_keys);
    FOREACH (watch, list->items, list->count) {
        /* A node that has no job is nothing to warn of. */
        if (watch->entry && watch->entry->preset)
            continue;
        if (watch->progress == WATCH_FOUND || clock_monotonic_ns() - watch->loaded_ns < patience_ns)
            continue;
        CLEANUP_FREE char *key = text_make_utf8(xstrndup(rule_key(watch->rule), KEY_SHOWN_MAX));
        text_list_add(ret_keys, key);
        if (watch->progress == WATCH_SEARCHING && !watch->pidfile.warned)
            log_warning(
                "no worker has appeared for \"%s\"; `proctally check` with the same options shows what "
                "each rule finds",
                key);
        watch->progress = WATCH_OVERDUE;
    }
}
