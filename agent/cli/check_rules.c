#include "agent/cli/check_rules.h"

#include <stdio.h>

#include "agent/engine/presets.h"
#include "agent/watch/watch_list.h"
#include "core/base/text.h"
#include "kernel/procfs/host.h"

/* A process waits one scan for the verdict on its parent. */
#define SCANS 3
#define SHOWN_MAX 5

struct search {
    struct watch_list watches;
    struct pid_list *found; /* for each of them */
    struct tracker tracker;
};

static void *on_examined(void *context, const struct process_info *info) {
    const struct search *search = context;
    return watch_list_match(&search->watches, info);
}

static void on_match(void *context, void *watch, pid_t pid, uint64_t start_ticks,
                     UNUSED const struct process_info *info) {
    struct search *search = context;
    if (tracker_adopt(&search->tracker, tracker_add_tree(&search->tracker, 0, 0), pid, start_ticks, true))
        APPEND(&search->found[(struct watch *)watch - search->watches.items], pid);
}

static void scan(struct search *search) {
    struct scanner *scanner =
        watch_list_new_scanner(&search->watches, (struct scanner_client){on_examined, on_match, search});
    CLEANUP(pid_list_done) struct pid_list all = {0};
    host_list_processes(&all);
    for (int i = 0; scanner && i < SCANS; i++, all.count = 0)
        scanner_scan(scanner, &search->tracker, &all, clock_monotonic_ns() + NS_PER_S);
    scanner_free(scanner);
}

static void look_up(struct watch *watch, struct pid_list *found) {
    pid_t pid = (pid_t)watch->selector->pid;
    if (watch->selector->pidfile)
        pid = pidfile_read(&watch->pidfile, watch->selector->pidfile, clock_monotonic_ns() + NS_PER_S);
    if (pid > 0 && proc_cpu_ns(pid) >= 0)
        APPEND(found, pid);
    if (watch->group.folder)
        named_cgroup_look(&watch->group, found);
}

static void print_rule(const struct watch *watch, const struct pid_list *found) {
    char *preset = watch->entry ? presets_describe(watch->entry->preset, watch->selector) : NULL;
    CLEANUP_FREE char *key = preset ?: text_make_printable(xstrdup(rule_key(watch->rule)));
    printf("  %s\n    %s", key, found->count == 0 ? "finds no process" : found->count == 1 ? "PID" : "PIDs");
    FOREACH (pid, found->items, MIN(found->count, SHOWN_MAX))
        printf(" %d", *pid);
    if (found->count > SHOWN_MAX)
        printf(" and %zu more", found->count - SHOWN_MAX);
    putchar('\n');
}

void check_rules(const struct agent_options *options) {
    struct search search;
    watch_list_init(&search.watches, options, 0);
    search.found = xcalloc(search.watches.count, sizeof(*search.found));
    tracker_init(&search.tracker, 0);
    scan(&search);
    if (search.watches.count > 0)
        puts("\nWhat each rule finds now");
    for (size_t i = 0; i < search.watches.count; i++) {
        look_up(&search.watches.items[i], &search.found[i]);
        print_rule(&search.watches.items[i], &search.found[i]);
        pid_list_done(&search.found[i]);
    }
    tracker_done(&search.tracker);
    free(search.found);
    watch_list_done(&search.watches);
}
