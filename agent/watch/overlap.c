#include "agent/watch/overlap.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "agent/engine/identity.h"
#include "agent/state/state_dir.h"
#include "agent/watch/handover.h"
#include "core/base/log.h"
#include "core/base/path.h"
#include "kernel/procfs/host.h"

#define DEPTH_MAX 4096

static void list_destinations(const struct output_options *output, struct text_list *into) {
    CLEANUP_FREE char *folder = NULL;
    CLEANUP_FREE char *real =
        state_dir_open(output->state_dir, &folder, NULL) < 0 ? NULL : realpath(folder, NULL);
    const char *places[] = {real, output->sink.url, output->remote_write.url, output->pushgateway.url};
    FOREACH (place, places, ELEMENTSOF(places)) {
        if (text_is_empty(*place))
            continue;
        CLEANUP_FREE char *plain = xstrndup(*place, strlen(*place) - text_ends_with(*place, "/"));
        text_list_add(into, plain);
    }
}

/* Anyone can take any lock, so one ordinary user's lock must not stop another user's agent. */
static pid_t trusted_holder(pid_t holder) {
    static bool complained;
    int64_t user;
    if (holder <= 0)
        return 0;
    if (proc_read_field(holder, "status", "Uid:", &user) < 0 || user == 0 || user == getuid())
        return holder;
    log_complain(&complained,
                 "process %d of user %" PRId64
                 " seems to count the same workers in the same job, which would "
                 "double its totals; stop one of the two agents, or change --job",
                 holder, user);
    return 0;
}

/* Returns the agent that holds the lock, or 0 once this one may go on. */
static pid_t take(int64_t key, struct host_locks *into) {
    for (int tries = 0; tries < 2; tries++) {
        if (host_lock_take(key, false)) {
            APPEND(into, key);
            return 0;
        }
        pid_t holder = host_lock_holder(key);
        if (holder != 0)
            return trusted_holder(holder);
    }
    return 0;
}

static pid_t lock_rule(struct overlap *overlap, const struct agent_options *options,
                       const struct selector *selector, const struct worker_settings *settings) {
    const char *job = settings->preset ? options->settings.job ?: settings->job : settings->job ?: options->settings.job;
    const char *run_id = settings->run_id ?: options->settings.run_id;
    /* Without names, each agent that is started by hand makes a run of its own. */
    if (selector_is_empty(selector) || selector->pid || (!job && !run_id && !options->config))
        return 0;
    CLEANUP_FREE char *pidfile = path_absolute(selector->pidfile), *task = identity_describe_task();
    pid_t holder = 0;
    FOREACH (place, overlap->destinations.items, overlap->destinations.count) {
        const char *name[] = {
            "rule",           overlap->boot_id, *place,         job,          run_id, task, pidfile,
            selector->cgroup, selector->match,  selector->user, selector->env};
        holder = holder ?: take(host_lock_key(HOST_LOCK_AGENT, name, ELEMENTSOF(name)), &overlap->rules);
    }
    return holder;
}

static pid_t lock_rules(struct overlap *overlap, const struct agent_options *options) {
    pid_t holder = lock_rule(overlap, options, &options->selector, &options->settings);
    FOREACH (entry, (const struct worker_entry *)options->workers.items, options->workers.count)
        holder = holder ?: lock_rule(overlap, options, &entry->selector, &entry->settings);
    if (holder)
        host_locks_done(&overlap->rules);
    return holder;
}

int overlap_init(struct overlap *overlap, const struct agent_options *options, int64_t deadline_ns,
                 struct error *error) {
    assert(overlap && options);
    overlap->boot_id = host_boot_id();
    list_destinations(&options->output, &overlap->destinations);
    for (pid_t holder; (holder = lock_rules(overlap, options));) {
        if (!handover_wait(deadline_ns))
            return error_set(error, -EBUSY,
                             "another agent (PID %d) already watches these workers for the same job, and two "
                             "would double its totals; stop that one, or send it SIGHUP to reload its config",
                             holder);
        overlap->waited = true;
    }
    FOREACH (place, overlap->destinations.items, overlap->destinations.count) {
        int64_t key = host_lock_key(HOST_LOCK_AGENT, (const char *[]){"agent", overlap->boot_id, *place}, 3);
        if (host_lock_take(key, true))
            APPEND(&overlap->presence, key);
    }
    return 0;
}

void overlap_done(struct overlap *overlap) {
    assert(overlap);
    free(TAKE_POINTER(overlap->boot_id));
    text_list_done(&overlap->destinations);
    host_locks_done(&overlap->presence);
    host_locks_done(&overlap->rules);
}

bool overlap_is_possible(const struct overlap *overlap) {
    assert(overlap);
    FOREACH (key, overlap->presence.items, overlap->presence.count)
        if (host_lock_holder(*key) != 0)
            return true;
    return false;
}

static int64_t worker_key(const struct overlap *overlap, const char *place, const struct report *report,
                          pid_t pid, uint64_t start_ticks) {
    char process[48];
    snprintf(process, sizeof(process), "%d %" PRIu64, pid, start_ticks);
    const char *name[] = {"worker", overlap->boot_id, place, report->job, report->run_id, process};
    return host_lock_key(HOST_LOCK_PROCESS, name, ELEMENTSOF(name));
}

pid_t overlap_find_agent(const struct overlap *overlap, const struct report *report, pid_t pid,
                         uint64_t start_ticks) {
    assert(overlap);
    pid_t holder = 0;
    FOREACH (place, overlap->destinations.items, overlap->destinations.count)
        holder =
            holder ?: trusted_holder(host_lock_holder(worker_key(overlap, *place, report, pid, start_ticks)));
    return holder;
}

static pid_t find_agent_above(const struct overlap *overlap, const struct report *report, pid_t pid) {
    struct proc_stat stat;
    pid_t holder = 0;
    for (int depth = 0; !holder && depth < DEPTH_MAX && proc_read_stat(pid, NULL, &stat) == 0; depth++) {
        holder = overlap_find_agent(overlap, report, pid, stat.start_ticks);
        pid = stat.parent;
    }
    return holder;
}

pid_t overlap_lock_worker(const struct overlap *overlap, const struct report *report, pid_t pid,
                          uint64_t start_ticks, struct host_locks *into) {
    assert(overlap);
    pid_t holder = overlap_is_possible(overlap) ? find_agent_above(overlap, report, pid) : 0;
    FOREACH (place, overlap->destinations.items, overlap->destinations.count)
        holder = holder ?: take(worker_key(overlap, *place, report, pid, start_ticks), into);
    if (holder)
        host_locks_done(into);
    return holder;
}
