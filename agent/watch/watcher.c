#include "agent/watch/watcher.h"

#include <assert.h>

#include "agent/engine/attempt_request.h"
#include "agent/engine/identity.h"
#include "agent/watch/attempt_starter.h"
#include "agent/watch/checkpoint.h"
#include "agent/watch/handover.h"
#include "agent/watch/spark_drivers.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "kernel/procfs/host.h"

#define PIDFILE_WAIT_NS (20 * NS_PER_MS)
#define SCAN_MIN_NS (100 * NS_PER_MS)

/* A rule is overdue after a whole rotation of the scanner, but no sooner than this. */
#define OVERDUE_MIN_NS (2 * NS_PER_S)

struct watcher {
    struct engine *engine;
    const struct agent_options *options;
    struct watch_list watches;
    struct scanner *scanner; /* NULL unless a rule needs it */
    struct checkpoint *checkpoint;
    struct starter starter;
    struct spark_drivers drivers;
};

static void *on_examined(void *context, const struct process_info *info) {
    const struct watcher *watcher = context;
    return watch_list_match(&watcher->watches, info);
}

static void on_match(void *context, void *watch, pid_t pid, uint64_t start_ticks,
                     const struct process_info *info) {
    struct watcher *watcher = context;
    if (!spark_drivers_hold(&watcher->drivers, &watcher->starter, watch, pid, start_ticks, info))
        starter_begin_process(&watcher->starter, watch, pid, start_ticks, info);
}

static struct attempt *on_restore(void *context, const char *key, struct report *report, uint64_t since_ticks,
                                  pid_t root, uint64_t root_start_ticks) {
    struct watcher *watcher = context;
    struct watch *watch = watch_list_find(&watcher->watches, key);
    return watch ? starter_resume(&watcher->starter, watch, report, since_ticks, root, root_start_ticks)
                 : NULL;
}

static struct attempt *attempt_of_cgroup(const struct watcher *watcher, const struct watch *watch) {
    for (struct attempt *attempt = watcher->engine->attempts; attempt; attempt = attempt->next)
        if (attempt->tree->cgroup.folders[CGROUP_CPUACCT].path &&
            text_equal(attempt->rule_key, rule_key(watch->rule)))
            return attempt;
    return NULL;
}

static void follow_cgroup(struct watcher *watcher, struct watch *watch) {
    struct tracker *tracker = &watcher->engine->tracker;
    struct cgroup *cgroup = &watch->group.cgroup;
    uint64_t now_ticks = host_now_ticks();
    CLEANUP(pid_list_done) struct pid_list pids = {0};
    struct attempt *attempt = attempt_of_cgroup(watcher, watch);
    if (named_cgroup_look(&watch->group, &pids) && attempt)
        tracker_lose_cgroup(tracker, TAKE_POINTER(attempt)->tree);

    if (!attempt && (pids.count > 0 || named_cgroup_was_used(&watch->group))) {
        struct proc_stat stat;
        pid_t first = pids.count > 0 ? pids.items[0] : 0;
        bool readable = first && proc_read_stat(first, NULL, &stat) == 0;
        attempt = starter_begin(&watcher->starter, watch, first, readable ? &stat : NULL, NULL);
        memcpy(attempt->tree->cgroup.baseline, cgroup->baseline, sizeof(cgroup->baseline));
    }
    if (attempt) {
        /* A process that is older than the last look has moved in, and its past is not this worker's. */
        attempt->tree->since_ticks = watch->since_ticks;
        tracker_follow_list(tracker, attempt->tree, &pids);
        cgroup_rebase(cgroup);
    }
    watch->since_ticks = now_ticks;
}

static void on_select(void *context, const struct pid_list *candidates) {
    struct watcher *watcher = context;
    struct engine *engine = watcher->engine;
    bool new_root = spark_drivers_poll(&watcher->drivers, &watcher->starter);
    FOREACH (watch, watcher->watches.items, watcher->watches.count) {
        pid_t pid = 0;
        if (watch->group.folder)
            follow_cgroup(watcher, watch);
        else if (watch->selector->pidfile)
            pid = pidfile_read(&watch->pidfile, watch->selector->pidfile,
                               clock_monotonic_ns() + PIDFILE_WAIT_NS);
        else if (!TAKE_VALUE(watch->pid_taken, true))
            pid = (pid_t)watch->selector->pid;
        new_root |= pid > 0 && starter_begin_process(&watcher->starter, watch, pid, 0, NULL);
    }
    if (new_root) {
        CLEANUP(pid_list_done) struct pid_list all = {0};
        host_list_processes(&all);
        tracker_adopt_descendants(&engine->tracker, &all, false);
    }
    if (watcher->scanner)
        scanner_scan(watcher->scanner, &engine->tracker, candidates,
                     clock_monotonic_ns() + MAX(engine->interval_ns / 2, SCAN_MIN_NS));
    tracker_adopt_unmarked_children(&engine->tracker);
    starter_end_sample(&watcher->starter);
    watch_list_note_overdue(&watcher->watches, MAX(engine->interval_ns * LISTING_ROTATION, OVERDUE_MIN_NS),
                            &engine->unmatched_rules);
}

static void on_save(void *context, struct report_counts reports) {
    struct watcher *watcher = context;
    checkpoint_save(watcher->checkpoint, watcher->engine, reports);
}

static void load_watches(struct watcher *watcher, const struct agent_options *options) {
    watcher->options = watcher->starter.options = options;
    watcher->starter.engine = watcher->engine;
    watcher->starter.watches = &watcher->watches;
    watch_list_init(&watcher->watches, options, watcher->engine->configured_ticks);
    watcher->scanner =
        watch_list_new_scanner(&watcher->watches, (struct scanner_client){on_examined, on_match, watcher});
    watcher->engine->tracker.new_pids.list_all = watcher->scanner != NULL;
}

/* Gives a running attempt the labels and the request of the present options. */
static void update_settings(const struct watcher *watcher, struct attempt *attempt, int64_t deadline_ns) {
    const struct watch *watch = watch_list_find(&watcher->watches, attempt->rule_key);
    const struct member *root = tracker_find(&watcher->engine->tracker, attempt->root);
    struct process_info_request *request =
        root && root->tree == attempt->tree && member_is_alive(root)
            ? process_info_start(attempt->root, PROCESS_INFO_USER | PROCESS_INFO_ENVIRONMENT)
            : NULL;
    const struct process_info *info =
        request ? process_info_wait(request, MIN(deadline_ns, clock_monotonic_ns() + NAMING_WAIT_NS)) : NULL;
    /* The match also sets the pattern's groups. It fails if the process has changed its command line. */
    if (info && selector_scans(watch->selector) && !rule_matches(watch->rule, info))
        info = NULL;
    const struct identity_sources sources = {&watcher->options->settings, watch->entry, watch->rule, info,
                                             .pid = attempt->root};
    identity_set_labels(&sources, attempt->report);
    /* A checkpoint has the request, but not where it came from. */
    if (info && attempt->reports == 0 && attempt->report->request.count > 0 && !attempt->scheduler_request) {
        CLEANUP(identity_done) struct identity identity = {0};
        identity_read_request(&sources, &identity);
        attempt_take_request(attempt, watcher->options, &identity);
    }
    attempt_apply_settings(attempt, watcher->options, watch->entry);
    process_info_free(request);
}

static void update_all_settings(const struct watcher *watcher) {
    int64_t deadline_ns = clock_monotonic_ns() + NS_PER_S;
    for (struct attempt *attempt = watcher->engine->attempts; attempt; attempt = attempt->next)
        update_settings(watcher, attempt, deadline_ns);
}

/* The same command line and task, and so the same agent, whatever its config file holds by now. */
static char *describe_agent(const struct watcher *watcher) {
    const struct agent_options *options = watcher->options;
    const struct watch_list *watches = &watcher->watches;
    CLEANUP_FREE char *config = options->config ? realpath(options->config, NULL) : NULL;
    CLEANUP_FREE char *task = identity_describe_task();
    const char *selector =
        watches->count == 0 || watches->items[0].entry ? NULL : rule_key(watches->items[0].rule);
    struct buffer text = {0};
    buffer_printf(&text, "%s\n%s\n%s\n%s\n%s\n%s", config ?: "", options->settings.job ?: "",
                  options->settings.run_id ?: "", options->settings.name ?: "", selector ?: "", task);
    FOREACH (preset, options->presets.items, config ? 0 : options->presets.count)
        buffer_printf(&text, "%s\n", *preset);
    return buffer_take(&text);
}

/* An agent that holds the checkpoint but none of the rules' locks is on its way out, or is of release 0.1.0.
 */
static int open_checkpoint(struct watcher *watcher, struct error *error) {
    CLEANUP_FREE char *identity = describe_agent(watcher);
    bool exclusive = watcher->starter.overlap.rules.count > 0;
    int r = checkpoint_open(watcher->options->output.state_dir, identity,
                            exclusive ? clock_monotonic_ns() + HANDOVER_NS : 0, &watcher->checkpoint);
    if (r == -EBUSY && exclusive)
        return error_set(
            error, r,
            "another agent already runs with these options and this state directory, and two would "
            "double its totals; stop that one, or send it SIGHUP to reload its config");
    return 0; /* the outputs warn of a state directory that cannot be written */
}

int watcher_new(struct engine *engine, const struct agent_options *options, struct watcher **ret,
                struct error *error) {
    assert(engine);
    struct watcher *watcher = NEW(struct watcher);
    watcher->engine = engine;
    int r = overlap_init(&watcher->starter.overlap, options, clock_monotonic_ns() + HANDOVER_NS, error);
    /* What began during a wait was the other agent's to count. */
    if (watcher->starter.overlap.waited)
        engine->configured_ticks = host_now_ticks() + 1;
    load_watches(watcher, options);
    if (r < 0 || (r = open_checkpoint(watcher, error)) < 0) {
        watcher_free(watcher);
        return r;
    }
    engine->select = on_select;
    engine->save = on_save;
    engine->context = watcher;
    checkpoint_resume(watcher->checkpoint, engine, on_restore, watcher);
    update_all_settings(watcher);
    *ret = watcher;
    return 0;
}

void watcher_free(struct watcher *watcher) {
    assert(watcher);
    watch_list_done(&watcher->watches);
    scanner_free(watcher->scanner);
    checkpoint_close(watcher->checkpoint);
    starter_done(&watcher->starter);
    spark_drivers_done(&watcher->drivers);
    free(watcher);
}

/* Those that leave do so in a sample of their own, so that the new rules find their processes free. */
static void detach_unselected(struct watcher *watcher) {
    struct engine *engine = watcher->engine;
    for (struct attempt *attempt = engine->attempts; attempt; attempt = attempt->next)
        if (!watch_list_find(&watcher->watches, attempt->rule_key))
            engine_leave(engine, attempt);
    if (!engine->any_leaving)
        return;
    engine->select = NULL;
    engine_sample(engine);
    engine->select = on_select;
    engine->tracker.new_pids.list_all = true;
    FOREACH (watch, watcher->watches.items, watcher->watches.count)
        watch->since_ticks = host_now_ticks() + 1; /* or their past would be counted a second time */
}

int watcher_reconfigure(struct watcher *watcher, const struct agent_options *options, struct error *error) {
    assert(watcher);
    CLEANUP(overlap_done) struct overlap overlap = {0};
    int r = overlap_init(&overlap, options, 0, error);
    if (r < 0)
        return r;
    overlap = TAKE_VALUE(watcher->starter.overlap, overlap);

    CLEANUP(watch_list_done) struct watch_list old = watcher->watches;
    scanner_free(watcher->scanner);
    spark_drivers_done(&watcher->drivers); /* the new scanner finds them again */
    watcher->engine->configured_ticks = host_now_ticks();
    load_watches(watcher, options);
    FOREACH (watch, watcher->watches.items, watcher->watches.count) {
        const struct watch *before = watch_list_find(&old, rule_key(watch->rule));
        if (before) {
            watch->since_ticks = before->since_ticks;
            watch->loaded_ns = before->loaded_ns;
            watch->progress = before->progress;
            watch->pid_taken = before->pid_taken;
        }
    }
    detach_unselected(watcher);
    update_all_settings(watcher);

    /* The destinations may have changed. */
    for (struct attempt *attempt = watcher->engine->attempts; attempt; attempt = attempt->next) {
        CLEANUP(host_locks_done)
        struct host_locks before = TAKE_VALUE(attempt->root_locks, (struct host_locks){0});
        if (attempt->root)
            overlap_lock_worker(&watcher->starter.overlap, attempt->report, attempt->root,
                                attempt->root_start_ticks, &attempt->root_locks);
    }
    return 0;
}

void watcher_leave(struct watcher *watcher) {
    assert(watcher);
    watcher->engine->select = NULL;
    for (struct attempt *attempt = watcher->engine->attempts; attempt; attempt = attempt->next)
        engine_leave(watcher->engine, attempt);
}

bool watcher_expects_more(const struct watcher *watcher) {
    assert(watcher);
    FOREACH (watch, watcher->watches.items, watcher->watches.count)
        if (!watch->selector->pid)
            return true;
    return false;
}

bool watcher_has_found_any(const struct watcher *watcher) {
    assert(watcher);
    FOREACH (watch, watcher->watches.items, watcher->watches.count)
        if (watch->progress == WATCH_FOUND)
            return true;
    return false;
}
