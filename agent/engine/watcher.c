#include "agent/engine/watcher.h"

#include "agent/engine/checkpoint.h"
#include "agent/engine/claim.h"
#include "agent/engine/identity.h"
#include "agent/track/host.h"
#include "agent/track/named_cgroup.h"
#include "agent/track/pidfile.h"
#include "agent/track/scanner.h"
#include "core/base/clock.h"
#include "core/base/text.h"

#define NAMING_WAIT_NS (100 * NS_PER_MS)
#define SCAN_MIN_NS (100 * NS_PER_MS)

/* A rule, and how far it has got. */
struct watch {
    struct rule *rule;
    const struct selector *selector;
    const struct worker_settings *entry; /* NULL for the selector that the agent's own options give */
    uint64_t since_ticks;

    bool pid_taken;
    struct pidfile pidfile;
    struct named_cgroup group;
};

struct watcher {
    struct engine *engine;
    const struct agent_options *options;
    struct watch *items;
    size_t count, capacity;
    struct scanner *scanner; /* NULL unless a rule needs it */
    struct checkpoint *checkpoint;
    bool names_released; /* in this sample */
};

static bool scans(const struct selector *selector) {
    return selector->match || selector->user || selector->env;
}

static struct watch *find_watch(const struct watcher *watcher, const char *key) {
    FOREACH (watch, watcher->items, watcher->count)
        if (text_equal(rule_key(watch->rule), key))
            return watch;
    return NULL;
}

/* A restarted worker takes its name over, even while the orphans of its last start run on. */
static void release_names(struct watcher *watcher) {
    if (TAKE_VALUE(watcher->names_released, true))
        return;
    for (struct attempt *attempt = watcher->engine->attempts; attempt; attempt = attempt->next) {
        const struct member *root = tracker_find(&watcher->engine->tracker, attempt->root);
        bool alive =
            root && root->tree == attempt->tree && member_is_alive(root) && proc_cpu_ns(attempt->root) >= 0;
        if (attempt->tree->cgroup_folder ? attempt->tree->cgroup_lost : !alive)
            claim_release(TAKE_VALUE(attempt->claim, 0));
    }
}

static struct attempt *start_attempt(struct watcher *watcher, const struct watch *watch,
                                     struct report *report, uint64_t since_ticks, bool unique) {
    struct tree *tree =
        tracker_add_tree(&watcher->engine->tracker, agent_options_needs(watcher->options), since_ticks);
    tree->fenced = !watch->selector->cgroup;
    if (watch->selector->cgroup) {
        tree->cgroup_folder = cgroup_locate_named(watch->selector->cgroup, cgroup_mountinfo(), &tree->cgroup);
        cgroup_rebase(&tree->cgroup);
    }
    int64_t claim = claim_name(report, unique);
    struct attempt *attempt = attempt_new(watcher->options, watch->entry, report, tree);
    attempt->claim = claim;
    attempt->rule_key = xstrdup(rule_key(watch->rule));
    engine_add(watcher->engine, attempt);
    return attempt;
}

static bool is_under_run(const struct proc_stat *stat) {
    struct proc_stat above = *stat;
    while (proc_read_stat(above.parent, NULL, &above) == 0)
        if (text_equal(above.name, AGENT_PROCESS_NAME))
            return true;
    return false;
}

/* Names an attempt after a process, if `stat` is not NULL, and starts it. */
static struct attempt *begin_for(struct watcher *watcher, const struct watch *watch, pid_t pid,
                                 const struct proc_stat *stat, const struct evidence *evidence) {
    struct inquiry *inquiry = evidence || !stat ? NULL : inquiry_start(pid, INQUIRE_ENVIRONMENT);
    if (inquiry)
        evidence = inquiry_wait(inquiry, clock_monotonic_ns() + NAMING_WAIT_NS);
    bool named;
    const char *command = watch->group.folder ?: stat ? stat->name : "";
    struct report *report = identity_new(
        &(struct identity_sources){&watcher->options->settings, watch->entry, watch->rule, evidence, command},
        &named);
    uint64_t since_ticks = watch->since_ticks;
    if (report->within && (!stat || !is_under_run(stat))) {
        /* A daemon that outlived its `run` is no longer inside it, and has been counted until now. */
        if (evidence && evidence_variable(evidence, WITHIN_VARIABLE))
            since_ticks = host_now_ticks() + 1;
        xreplace(&report->within, NULL);
    }
    inquiry_free(inquiry);
    release_names(watcher);

    struct attempt *attempt =
        start_attempt(watcher, watch, report, since_ticks, !named || scans(watch->selector));
    if (stat && stat->start_ticks >= since_ticks) {
        /* It counts from its own start, so its time does too. */
        int64_t age_ns = proc_ticks_to_ns((int64_t)(host_now_ticks() - stat->start_ticks));
        attempt->began_ns -= age_ns;
        report->started_ms -= age_ns / NS_PER_MS;
    }
    return attempt;
}

/* Makes a worker of a process, unless it has gone, has a worker already, or is counted by `run`. */
static bool begin(struct watcher *watcher, const struct watch *watch, pid_t pid, uint64_t start_ticks,
                  const struct evidence *evidence) {
    struct tracker *tracker = &watcher->engine->tracker;
    struct proc_stat stat;
    if (tracker_find(tracker, pid) || pid == getpid() || proc_cpu_ns(pid) < 0 ||
        proc_read_stat(pid, NULL, &stat) < 0 || (stat.state == 'Z' && stat.threads == 1) ||
        (start_ticks && start_ticks != stat.start_ticks))
        return false;
    bool is_agent = text_equal(stat.name, AGENT_PROCESS_NAME);
    if (is_agent && !watch->selector->pid)
        return false;

    struct attempt *attempt = begin_for(watcher, watch, pid, &stat, evidence);
    attempt->root = pid;
    attempt->root_start_ticks = stat.start_ticks;
    attempt->tree->fenced = !is_agent;
    tracker_adopt(tracker, attempt->tree, pid, stat.start_ticks, false);
    return true;
}

static void *on_evidence(void *context, const struct evidence *evidence) {
    struct watcher *watcher = context;
    FOREACH (watch, watcher->items, watcher->count)
        if (rule_matches(watch->rule, evidence))
            return watch;
    return NULL;
}

static void on_match(void *context, void *watch, pid_t pid, uint64_t start_ticks,
                     const struct evidence *evidence) {
    begin(context, watch, pid, start_ticks, evidence);
}

static struct attempt *on_revive(void *context, const char *key, struct report *report,
                                 uint64_t since_ticks) {
    struct watch *watch = find_watch(context, key);
    if (!watch)
        return NULL;
    return start_attempt(context, watch, report, since_ticks, false);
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

static void on_select(void *context, const struct pid_list *strangers) {
    struct watcher *watcher = context;
    struct tracker *tracker = &watcher->engine->tracker;
    bool new_root = false;
    watcher->names_released = false;
    FOREACH (watch, watcher->items, watcher->count) {
        pid_t pid = 0;
        if (watch->group.folder)
            follow_cgroup(watcher, watch);
        else if (watch->selector->pidfile)
            pid = pidfile_poll(&watch->pidfile, watch->selector->pidfile);
        else if (!TAKE_VALUE(watch->pid_taken, true))
            pid = (pid_t)watch->selector->pid;
        new_root |= pid > 0 && begin(watcher, watch, pid, 0, NULL);
    }
    if (new_root) {
        CLEANUP(pid_list_done) struct pid_list all = {0};
        host_list_processes(&all);
        tracker_adopt_descendants(tracker, &all, false);
    }
    if (watcher->scanner)
        scanner_scan(watcher->scanner, tracker, strangers,
                     clock_monotonic_ns() + MAX(watcher->engine->interval_ns / 2, SCAN_MIN_NS));
}

static void on_save(void *context) {
    struct watcher *watcher = context;
    checkpoint_save(watcher->checkpoint, watcher->engine);
}

static void add_watch(struct watcher *watcher, const struct selector *selector,
                      const struct worker_settings *entry) {
    struct watch watch = {
        .selector = selector, .entry = entry, .since_ticks = watcher->engine->configured_ticks};
    /* The options have been checked, so this fails only if a user has been deleted since. */
    if (selector_is_empty(selector) || rule_new(selector, &watch.rule, NULL) < 0)
        return;
    if (selector->cgroup)
        named_cgroup_init(&watch.group, selector->cgroup);
    APPEND(watcher, watch);
}

static void load_watches(struct watcher *watcher, const struct agent_options *options) {
    watcher->options = options;
    add_watch(watcher, &options->selector, NULL);
    FOREACH (entry, (const struct worker_entry *)options->workers.items, options->workers.count)
        add_watch(watcher, &entry->selector, &entry->settings);

    struct scanner_client client = {on_evidence, on_match, watcher};
    bool scanning = false;
    FOREACH (watch, watcher->items, watcher->count) {
        scanning |= scans(watch->selector);
        client.parts |=
            (watch->selector->user ? INQUIRE_USER : 0U) | (watch->selector->env ? INQUIRE_ENVIRONMENT : 0U);
    }
    watcher->scanner = scanning ? scanner_new(&client) : NULL;
    watcher->engine->tracker.newcomers.list_all = scanning;
}

static void free_watches(struct watcher *watcher) {
    FOREACH (watch, watcher->items, watcher->count) {
        rule_free(watch->rule);
        pidfile_done(&watch->pidfile);
        named_cgroup_done(&watch->group);
    }
    free(watcher->items);
    scanner_free(watcher->scanner);
}

/* The same command line and task, and so the same agent, whatever its config file holds by now. */
static char *describe_agent(const struct watcher *watcher) {
    const struct agent_options *options = watcher->options;
    CLEANUP_FREE char *config = options->config ? realpath(options->config, NULL) : NULL;
    const char *selector =
        watcher->count == 0 || watcher->items[0].entry ? NULL : rule_key(watcher->items[0].rule);
    const char *parts[] = {
        config,         options->settings.job,  options->settings.run_id, options->settings.name, selector,
        getenv("RANK"), getenv("SLURM_PROCID"), getenv("SLURM_JOB_ID"),   getenv("CONTAINER_ID")};
    struct buffer text = {0};
    FOREACH (part, parts, ELEMENTSOF(parts))
        buffer_printf(&text, "%s\n", *part ?: "");
    return buffer_take(&text);
}

struct watcher *watcher_new(struct engine *engine, const struct agent_options *options) {
    struct watcher *watcher = NEW(struct watcher);
    watcher->engine = engine;
    engine->select = on_select;
    engine->save = on_save;
    engine->context = watcher;
    load_watches(watcher, options);

    CLEANUP_FREE char *identity = describe_agent(watcher);
    watcher->checkpoint = checkpoint_open(options->output.state_dir, identity);
    checkpoint_resume(watcher->checkpoint, engine, on_revive, watcher);
    return watcher;
}

void watcher_free(struct watcher *watcher) {
    free_watches(watcher);
    checkpoint_close(watcher->checkpoint);
    free(watcher);
}

void watcher_reconfigure(struct watcher *watcher, const struct agent_options *options) {
    struct watcher old = *watcher;
    *watcher = (struct watcher){.engine = old.engine, .checkpoint = old.checkpoint};
    watcher->engine->configured_ticks = host_now_ticks();
    load_watches(watcher, options);
    FOREACH (watch, watcher->items, watcher->count) {
        const struct watch *before = find_watch(&old, rule_key(watch->rule));
        if (before) {
            watch->since_ticks = before->since_ticks;
            watch->pid_taken = before->pid_taken;
        }
    }
    free_watches(&old);

    /* Those that leave do so in a sample of their own, so that the new rules find their processes free. */
    struct engine *engine = watcher->engine;
    bool any = false;
    for (struct attempt *attempt = engine->attempts; attempt; attempt = attempt->next)
        any |= attempt->leaving = !find_watch(watcher, attempt->rule_key);
    if (any) {
        engine->select = NULL;
        engine_sample(engine);
        engine->select = on_select;
        engine->tracker.newcomers.list_all = true;
        FOREACH (watch, watcher->items, watcher->count)
            watch->since_ticks = host_now_ticks() + 1; /* or their past would be counted a second time */
    }
}

void watcher_leave(struct watcher *watcher) {
    watcher->engine->select = NULL;
    for (struct attempt *attempt = watcher->engine->attempts; attempt; attempt = attempt->next)
        attempt->leaving = true;
}

bool watcher_expects_more(const struct watcher *watcher) {
    FOREACH (watch, watcher->items, watcher->count)
        if (!watch->selector->pid)
            return true;
    return false;
}
