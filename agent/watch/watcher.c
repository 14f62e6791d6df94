#include "agent/watch/watcher.h"

#include "agent/engine/identity.h"
#include "agent/engine/name_lock.h"
#include "agent/watch/checkpoint.h"
#include "agent/watch/overlap.h"
#include "agent/watch/watch_list.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "kernel/procfs/host.h"

#define NAMING_WAIT_NS (100 * NS_PER_MS)
#define PIDFILE_WAIT_NS (20 * NS_PER_MS)
#define SCAN_MIN_NS (100 * NS_PER_MS)

/* An agent that has been told to stop may still be saving its state when its successor starts. */
#define HANDOVER_NS (3 * NS_PER_S)

/* A rule is overdue after a whole rotation of the scanner, but no sooner than this. */
#define OVERDUE_MIN_NS (2 * NS_PER_S)

struct watcher {
    struct engine *engine;
    const struct agent_options *options;
    struct watch_list watches;
    struct scanner *scanner; /* NULL unless a rule needs it */
    struct checkpoint *checkpoint;
    struct overlap overlap;
    struct pid_list left_to_others; /* processes that a rule found while another agent counted them */
    unsigned endings_at_release;    /* the tracker's count, when names were last released */
    bool names_released;            /* in this sample */
};

/* A restarted worker takes its name over, even while the orphans of its last start run on. */
static void release_names(struct watcher *watcher, const struct report *successor) {
    if (TAKE_VALUE(watcher->names_released, true))
        return;
    int64_t wanted = name_lock_key(successor);
    unsigned endings = watcher->engine->tracker.endings;
    bool any_ended = TAKE_VALUE(watcher->endings_at_release, endings) != endings;
    for (struct attempt *attempt = watcher->engine->attempts; attempt; attempt = attempt->next) {
        if (!any_ended && attempt->name_lock != wanted && attempt->tree->state == TREE_IDLE)
            continue;
        const struct member *root = tracker_find(&watcher->engine->tracker, attempt->root);
        bool alive = root && root->tree == attempt->tree && member_is_alive(root);
        /* It may have ended since this sample read it. */
        if (alive && (root->process.ran || attempt->name_lock == wanted))
            alive = proc_cpu_ns(attempt->root) >= 0;
        const struct worker_cgroup *group = attempt->tree->worker_cgroup;
        if (group ? group->state == WORKER_CGROUP_LOST : !alive)
            name_lock_release(TAKE_VALUE(attempt->name_lock, 0));
    }
}

static struct attempt *start_attempt(struct watcher *watcher, struct watch *watch, struct report *report,
                                     uint64_t since_ticks, bool unique) {
    struct tree *tree =
        tracker_add_tree(&watcher->engine->tracker, agent_options_needs(watcher->options), since_ticks);
    tree->fenced = !watch->selector->cgroup;
    if (watch->selector->cgroup) {
        tree->worker_cgroup = NEW(struct worker_cgroup);
        tree->worker_cgroup->folder =
            cgroup_locate_named(watch->selector->cgroup, cgroup_mountinfo(), &tree->cgroup);
        cgroup_rebase(&tree->cgroup);
    }
    int64_t claim = name_lock_take(report, unique);
    struct attempt *attempt = attempt_new(watcher->options, watch->entry, report, tree);
    attempt->name_lock = claim;
    attempt->rule_key = intern(rule_key(watch->rule));
    engine_add(watcher->engine, attempt);
    watch->progress = WATCH_FOUND;
    return attempt;
}

static bool is_under_run(const struct proc_stat *stat) {
    struct proc_stat above = *stat;
    while (proc_read_stat(above.parent, NULL, &above) == 0)
        if (text_equal(above.name, AGENT_PROCESS_NAME))
            return true;
    return false;
}

/* Names an attempt after a process, if `stat` is not NULL. May move *since_ticks up to now. */
static struct report *name_attempt(const struct watcher *watcher, const struct watch *watch, pid_t pid,
                                   const struct proc_stat *stat, const struct process_info *info,
                                   uint64_t *since_ticks, bool *ret_named) {
    struct process_info_request *request =
        info || !stat ? NULL : process_info_start(pid, PROCESS_INFO_ENVIRONMENT);
    if (request)
        info = process_info_wait(request, clock_monotonic_ns() + NAMING_WAIT_NS);
    const char *command = watch->group.folder ?: stat ? stat->name : "";
    struct report *report = identity_new(
        &(struct identity_sources){&watcher->options->settings, watch->entry, watch->rule, info, command},
        ret_named);
    if (report->within && (!stat || !is_under_run(stat))) {
        /* A daemon that outlived its `run` is no longer inside it, and has been counted until now. */
        if (info && process_info_variable(info, WITHIN_VARIABLE))
            *since_ticks = host_now_ticks() + 1;
        xreplace(&report->within, NULL);
    }
    process_info_free(request);
    return report;
}

/* Returns false if another agent counts the process into the same totals. */
static bool lock_root(struct watcher *watcher, struct watch *watch, const struct report *report, pid_t pid,
                      uint64_t start_ticks, struct host_locks *into) {
    pid_t other = overlap_lock_worker(&watcher->overlap, report, pid, start_ticks, into);
    watch->progress = WATCH_FOUND;
    if (other == 0)
        return true;
    log_complain(
        &watch->warned_of_overlap,
        "another agent (PID %d) already counts process %d for the job %s, so this one leaves it out; "
        "change --job to count it in both",
        other, pid, report->job);
    if (!pid_list_contains(&watcher->left_to_others, pid))
        APPEND(&watcher->left_to_others, pid);
    return false;
}

/* Starts an attempt for a process, if `stat` is not NULL. Returns NULL if that is left to another agent. */
static struct attempt *begin_for(struct watcher *watcher, struct watch *watch, pid_t pid,
                                 const struct proc_stat *stat, const struct process_info *info) {
    bool named;
    /* The other agent has counted its past. */
    uint64_t since_ticks =
        pid_list_contains(&watcher->left_to_others, pid) ? host_now_ticks() + 1 : watch->since_ticks;
    struct report *report = name_attempt(watcher, watch, pid, stat, info, &since_ticks, &named);
    struct host_locks locks = {0};
    if (stat && !watch->group.folder && !lock_root(watcher, watch, report, pid, stat->start_ticks, &locks)) {
        report_unref(report);
        return NULL;
    }
    release_names(watcher, report);

    struct attempt *attempt =
        start_attempt(watcher, watch, report, since_ticks, !named || selector_scans(watch->selector));
    attempt->root_locks = locks;
    if (stat && stat->start_ticks >= since_ticks) {
        /* It counts from its own start, so its time does too. */
        int64_t age_ns = proc_ticks_to_ns((int64_t)(host_now_ticks() - stat->start_ticks));
        attempt->began_ns -= age_ns;
        report->started_ms -= age_ns / NS_PER_MS;
    }
    return attempt;
}

/* Makes a worker of a process, unless it has gone, has a worker already, or is counted by another agent. */
static bool begin(struct watcher *watcher, struct watch *watch, pid_t pid, uint64_t start_ticks,
                  const struct process_info *info) {
    struct tracker *tracker = &watcher->engine->tracker;
    struct proc_stat stat;
    if (tracker_find(tracker, pid) || pid == getpid() || proc_cpu_ns(pid) < 0 ||
        proc_read_stat(pid, NULL, &stat) < 0 || (stat.state == 'Z' && stat.threads == 1) ||
        (start_ticks && start_ticks != stat.start_ticks))
        return false;
    bool is_agent = text_equal(stat.name, AGENT_PROCESS_NAME);
    if (is_agent && !watch->selector->pid)
        return false;

    struct attempt *attempt = begin_for(watcher, watch, pid, &stat, info);
    if (!attempt)
        return false;
    attempt->root = pid;
    attempt->root_start_ticks = stat.start_ticks;
    attempt->tree->fenced = !is_agent;
    tracker_adopt(tracker, attempt->tree, pid, stat.start_ticks, false);
    return true;
}

static void *on_examined(void *context, const struct process_info *info) {
    const struct watcher *watcher = context;
    return watch_list_match(&watcher->watches, info);
}

static void on_match(void *context, void *watch, pid_t pid, uint64_t start_ticks,
                     const struct process_info *info) {
    begin(context, watch, pid, start_ticks, info);
}

static struct attempt *on_restore(void *context, const char *key, struct report *report, uint64_t since_ticks,
                                  pid_t root, uint64_t root_start_ticks) {
    struct watcher *watcher = context;
    struct watch *watch = watch_list_find(&watcher->watches, key);
    struct host_locks locks = {0};
    if (!watch || (root && !lock_root(watcher, watch, report, root, root_start_ticks, &locks)))
        return NULL;
    struct attempt *attempt = start_attempt(watcher, watch, report, since_ticks, false);
    attempt->root = root;
    attempt->root_start_ticks = root_start_ticks;
    attempt->root_locks = locks;
    return attempt;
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
        attempt = begin_for(watcher, watch, first, readable ? &stat : NULL, NULL);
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

/* A new worker's tree can hold another agent's worker. That one is left out, as a `run` inside it is. */
static void leave_out_other_agents_workers(struct watcher *watcher, const struct attempt *attempt) {
    struct tracker *tracker = &watcher->engine->tracker;
    FOREACH (each, tracker->items, tracker->count) {
        struct member *member = *each;
        const struct process *process = &member->process;
        if (member->tree == attempt->tree && process->pid != attempt->root &&
            ((member->parent && member->parent->muted) ||
             overlap_find_agent(&watcher->overlap, attempt->report, process->pid, process->start_ticks)))
            tracker_mute(tracker, member);
    }
}

static void check_other_agents(struct watcher *watcher) {
    struct pid_list *left = &watcher->left_to_others;
    for (size_t i = left->count; i-- > 0;)
        if (proc_cpu_ns(left->items[i]) < 0)
            left->items[i] = left->items[--left->count];

    /* New attempts are at the end of the list. */
    struct attempt *attempt = watcher->engine->attempts;
    if (!attempt || attempt->prev->reports > 0 || !overlap_is_possible(&watcher->overlap))
        return;
    for (; attempt; attempt = attempt->next)
        if (attempt->reports == 0 && attempt->root)
            leave_out_other_agents_workers(watcher, attempt);
}

static void on_select(void *context, const struct pid_list *candidates) {
    struct watcher *watcher = context;
    struct engine *engine = watcher->engine;
    bool new_root = false;
    watcher->names_released = false;
    FOREACH (watch, watcher->watches.items, watcher->watches.count) {
        pid_t pid = 0;
        if (watch->group.folder)
            follow_cgroup(watcher, watch);
        else if (watch->selector->pidfile)
            pid = pidfile_read(&watch->pidfile, watch->selector->pidfile,
                               clock_monotonic_ns() + PIDFILE_WAIT_NS);
        else if (!TAKE_VALUE(watch->pid_taken, true))
            pid = (pid_t)watch->selector->pid;
        new_root |= pid > 0 && begin(watcher, watch, pid, 0, NULL);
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
    check_other_agents(watcher);
    watch_list_note_overdue(&watcher->watches, MAX(engine->interval_ns * LISTING_ROTATION, OVERDUE_MIN_NS),
                            &engine->unmatched_rules);
}

static void on_save(void *context, struct report_counts reports) {
    struct watcher *watcher = context;
    checkpoint_save(watcher->checkpoint, watcher->engine, reports);
}

static void load_watches(struct watcher *watcher, const struct agent_options *options) {
    watcher->options = options;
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
    identity_set_labels(
        &(struct identity_sources){&watcher->options->settings, watch->entry, watch->rule, info},
        attempt->report);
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
    return xasprintf("%s\n%s\n%s\n%s\n%s\n%s", config ?: "", options->settings.job ?: "",
                     options->settings.run_id ?: "", options->settings.name ?: "", selector ?: "", task);
}

/* An agent that holds the checkpoint but none of the rules' locks is on its way out, or is of release 0.1.0.
 */
static int open_checkpoint(struct watcher *watcher, struct error *error) {
    CLEANUP_FREE char *identity = describe_agent(watcher);
    bool exclusive = watcher->overlap.rules.count > 0;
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
    struct watcher *watcher = NEW(struct watcher);
    watcher->engine = engine;
    int r = overlap_init(&watcher->overlap, options, clock_monotonic_ns() + HANDOVER_NS, error);
    /* What began during a wait was the other agent's to count. */
    if (watcher->overlap.waited)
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
    watch_list_done(&watcher->watches);
    scanner_free(watcher->scanner);
    checkpoint_close(watcher->checkpoint);
    overlap_done(&watcher->overlap);
    pid_list_done(&watcher->left_to_others);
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
    CLEANUP(overlap_done) struct overlap overlap = {0};
    int r = overlap_init(&overlap, options, 0, error);
    if (r < 0)
        return r;
    overlap = TAKE_VALUE(watcher->overlap, overlap);

    CLEANUP(watch_list_done) struct watch_list old = watcher->watches;
    scanner_free(watcher->scanner);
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
            overlap_lock_worker(&watcher->overlap, attempt->report, attempt->root, attempt->root_start_ticks,
                                &attempt->root_locks);
    }
    return 0;
}

void watcher_leave(struct watcher *watcher) {
    watcher->engine->select = NULL;
    for (struct attempt *attempt = watcher->engine->attempts; attempt; attempt = attempt->next)
        engine_leave(watcher->engine, attempt);
}

bool watcher_expects_more(const struct watcher *watcher) {
    FOREACH (watch, watcher->watches.items, watcher->watches.count)
        if (!watch->selector->pid)
            return true;
    return false;
}

bool watcher_has_found_any(const struct watcher *watcher) {
    FOREACH (watch, watcher->watches.items, watcher->watches.count)
        if (watch->progress == WATCH_FOUND)
            return true;
    return false;
}
