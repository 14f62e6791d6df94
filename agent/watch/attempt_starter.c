#include "agent/watch/attempt_starter.h"

#include <assert.h>

#include "agent/engine/attempt_request.h"
#include "agent/engine/identity.h"
#include "agent/engine/name_lock.h"
#include "agent/engine/step_names.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/model/scheduler_steps.h"
#include "kernel/procfs/host.h"

/* A restarted worker takes its name over, even while the orphans of its last start run on. */
static void release_names(struct starter *starter, const struct report *successor) {
    if (TAKE_VALUE(starter->names_released, true))
        return;
    int64_t wanted = name_lock_key(successor);
    unsigned endings = starter->engine->tracker.endings;
    bool any_ended = TAKE_VALUE(starter->endings_at_release, endings) != endings;
    for (struct attempt *attempt = starter->engine->attempts; attempt; attempt = attempt->next) {
        if (!any_ended && attempt->name_lock != wanted && attempt->tree->state == TREE_IDLE)
            continue;
        const struct member *root = tracker_find(&starter->engine->tracker, attempt->root);
        bool alive = root && root->tree == attempt->tree && member_is_alive(root);
        /* It may have ended since this sample read it. */
        if (alive && (root->process.ran || attempt->name_lock == wanted))
            alive = proc_cpu_ns(attempt->root) >= 0;
        const struct worker_cgroup *group = attempt->tree->worker_cgroup;
        if (group ? group->state == WORKER_CGROUP_LOST : !alive) {
            name_lock_release(TAKE_VALUE(attempt->name_lock, 0));
            host_lock_release(TAKE_VALUE(attempt->request_lock, 0));
        }
    }
}

static struct attempt *start_attempt(struct starter *starter, struct watch *watch, struct report *report,
                                     uint64_t since_ticks, bool unique) {
    struct tree *tree =
        tracker_add_tree(&starter->engine->tracker, agent_options_needs(starter->options), since_ticks);
    tree->fenced = !watch->selector->cgroup;
    if (watch->selector->cgroup) {
        tree->worker_cgroup = NEW(struct worker_cgroup);
        tree->worker_cgroup->folder =
            cgroup_locate_named(watch->selector->cgroup, host_mountinfo(), &tree->cgroup);
        cgroup_rebase(&tree->cgroup);
    }
    int64_t name_lock = name_lock_take(report, unique);
    struct attempt *attempt = attempt_new(starter->options, watch->entry, report, tree);
    attempt->name_lock = name_lock;
    attempt->rule_key = intern(rule_key(watch->rule));
    engine_add(starter->engine, attempt);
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
static struct report *name_attempt(const struct starter *starter, const struct watch *watch, pid_t pid,
                                   const struct proc_stat *stat, const struct process_info *info,
                                   uint64_t *since_ticks, struct identity *ret) {
    struct process_info_request *request =
        info || !stat ? NULL : process_info_start(pid, PROCESS_INFO_ENVIRONMENT);
    if (request)
        info = process_info_wait(request, clock_monotonic_ns() + NAMING_WAIT_NS);
    const char *command = watch->group.folder ?: stat ? stat->name : "";
    struct report *report =
        identity_new(&(struct identity_sources){&starter->options->settings, watch->entry, watch->rule, info,
                                                command, pid, starter->application_id},
                     ret);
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
static bool lock_root(struct starter *starter, struct watch *watch, const struct report *report, pid_t pid,
                      uint64_t start_ticks, struct host_locks *into) {
    pid_t other = overlap_lock_worker(&starter->overlap, report, pid, start_ticks, into);
    watch->progress = WATCH_FOUND;
    if (other == 0)
        return true;
    log_complain(
        &watch->warned_of_overlap,
        "another agent (PID %d) already counts process %d for the job %s, so this one leaves it out; "
        "change --job to count it in both",
        other, pid, report->job);
    if (!pid_list_contains(&starter->left_to_others, pid))
        APPEND(&starter->left_to_others, pid);
    return false;
}

static bool is_batch_script(const struct report *report) {
    return text_equal(text_map_get(&report->scheduler, "step"), SCHEDULER_STEP_BATCH);
}

/* A batch script and its steps draw on one allocation, which must be counted once. */
static void pass_request_to_steps(const struct starter *starter, const struct report *report) {
    struct attempt *script = NULL;
    bool any_step = false;
    for (struct attempt *attempt = starter->engine->attempts; attempt; attempt = attempt->next) {
        if (!attempt->scheduler_request || !text_equal(attempt->report->run_id, report->run_id))
            continue;
        if (is_batch_script(attempt->report))
            script = attempt;
        else
            any_step = true;
    }
    if (script && any_step) {
        attempt_drop_request(script);
        const struct watch *watch = watch_list_find(starter->watches, script->rule_key);
        attempt_apply_settings(script, starter->options, watch ? watch->entry : NULL);
    }
}

struct attempt *starter_begin(struct starter *starter, struct watch *watch, pid_t pid,
                              const struct proc_stat *stat, const struct process_info *info) {
    assert(starter && watch);
    CLEANUP(identity_done) struct identity identity = {0};
    /* The other agent has counted its past. */
    uint64_t since_ticks =
        pid_list_contains(&starter->left_to_others, pid) ? host_now_ticks() + 1 : watch->since_ticks;
    struct report *report = name_attempt(starter, watch, pid, stat, info, &since_ticks, &identity);
    struct host_locks locks = {0};
    if (stat && !watch->group.folder && !lock_root(starter, watch, report, pid, stat->start_ticks, &locks)) {
        report_unref(report);
        return NULL;
    }
    if (!identity.named && !(watch->entry && watch->entry->preset))
        step_names_settle(starter->options->output.state_dir, report);
    release_names(starter, report);

    struct attempt *attempt = start_attempt(starter, watch, report, since_ticks,
                                            !identity.named || selector_scans(watch->selector));
    attempt->root_locks = locks;
    attempt_take_request(attempt, starter->options, &identity);
    if (attempt->scheduler_request)
        pass_request_to_steps(starter, report);
    if (stat && stat->start_ticks >= since_ticks) {
        /* It counts from its own start, so its time does too. */
        int64_t age_ns = proc_ticks_to_ns((int64_t)(host_now_ticks() - stat->start_ticks));
        attempt->began_ns -= age_ns;
        report->started_ms -= age_ns / NS_PER_MS;
    }
    return attempt;
}

bool starter_begin_process(struct starter *starter, struct watch *watch, pid_t pid, uint64_t start_ticks,
                           const struct process_info *info) {
    assert(starter && watch);
    struct tracker *tracker = &starter->engine->tracker;
    struct proc_stat stat;
    if (tracker_find(tracker, pid) || pid == getpid() || proc_cpu_ns(pid) < 0 ||
        proc_read_stat(pid, NULL, &stat) < 0 || (stat.state == 'Z' && stat.threads == 1) ||
        (start_ticks && start_ticks != stat.start_ticks))
        return false;
    bool is_agent = text_equal(stat.name, AGENT_PROCESS_NAME);
    if (is_agent && !watch->selector->pid)
        return false;

    struct attempt *attempt = starter_begin(starter, watch, pid, &stat, info);
    if (!attempt)
        return false;
    attempt->root = pid;
    attempt->root_start_ticks = stat.start_ticks;
    attempt->tree->fenced = !is_agent;
    tracker_adopt(tracker, attempt->tree, pid, stat.start_ticks, false);
    return true;
}

struct attempt *starter_resume(struct starter *starter, struct watch *watch, struct report *report,
                               uint64_t since_ticks, pid_t root, uint64_t root_start_ticks) {
    struct host_locks locks = {0};
    if (root && !lock_root(starter, watch, report, root, root_start_ticks, &locks))
        return NULL;
    struct attempt *attempt = start_attempt(starter, watch, report, since_ticks, false);
    attempt->root = root;
    attempt->root_start_ticks = root_start_ticks;
    attempt->root_locks = locks;
    return attempt;
}

/* A new worker's tree can hold another agent's worker. That one is left out, as a `run` inside it is. */
static void leave_out_other_agents_workers(struct starter *starter, const struct attempt *attempt) {
    struct tracker *tracker = &starter->engine->tracker;
    FOREACH (each, tracker->members.items, tracker->members.count) {
        struct member *member = *each;
        const struct process *process = &member->process;
        if (member->tree == attempt->tree && process->pid != attempt->root &&
            ((member->parent && member->parent->muted) ||
             overlap_find_agent(&starter->overlap, attempt->report, process->pid, process->start_ticks)))
            tracker_mute(tracker, member);
    }
}

void starter_end_sample(struct starter *starter) {
    assert(starter);
    starter->names_released = false;
    struct pid_list *left = &starter->left_to_others;
    for (size_t i = left->count; i-- > 0;)
        if (proc_cpu_ns(left->items[i]) < 0)
            left->items[i] = left->items[--left->count];

    /* New attempts are at the end of the list. */
    struct attempt *attempt = starter->engine->attempts;
    if (!attempt || attempt->prev->reports > 0 || !overlap_is_possible(&starter->overlap))
        return;
    for (; attempt; attempt = attempt->next)
        if (attempt->reports == 0 && attempt->root)
            leave_out_other_agents_workers(starter, attempt);
}

void starter_done(struct starter *starter) {
    assert(starter);
    overlap_done(&starter->overlap);
    pid_list_done(&starter->left_to_others);
}
