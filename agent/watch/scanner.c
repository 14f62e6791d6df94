#include "agent/watch/scanner.h"

#include <assert.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"

/* Requests under way at once, which bounds the memory that their text takes. */
#define BATCH 32

/* How long one batch is waited for before its stragglers are left to a later sample. */
#define BATCH_WAIT_NS (60 * NS_PER_MS)

#define DEPTH_MAX 4096

struct candidate {
    pid_t pid, parent;
    uint64_t start_ticks;
    int64_t cpu_ns;                       /* at its last examination */
    struct process_info_request *request; /* under way, or answered with a match */
    bool due;                             /* to be examined */
    bool matched;
    bool is_agent;
    bool never;      /* a kernel thread, or an ancestor of this agent */
    unsigned waited; /* samples for which its request has gone unanswered */
    UT_hash_handle hh;
};

struct scanner {
    struct scanner_client client;
    struct candidate *candidates;
    struct pid_list lineage; /* the agent's ancestors */
    struct {
        uint64_t *items;
        size_t count, capacity;
    } lineage_lines; /* hashes of their command lines, which their subshells share */
    unsigned samples;
};

struct candidate_list {
    struct candidate **items;
    size_t count, capacity;
};

static uint64_t hash_line(const struct process_info *info) {
    return text_hash(TEXT_HASH_SEED, info->command_line, info->command_line_length);
}

struct scanner *scanner_new(const struct scanner_client *client) {
    struct scanner *scanner = NEW(struct scanner);
    scanner->client = *client;
    struct proc_stat stat;
    for (pid_t pid = getpid(); pid > 0 && proc_read_stat(pid, NULL, &stat) == 0; pid = stat.parent) {
        APPEND(&scanner->lineage, pid);
        struct process_info_request *request = process_info_start(pid, 0);
        const struct process_info *info = process_info_wait(request, clock_monotonic_ns() + NS_PER_S);
        /* Only a line that carries the agent's own arguments can match by accident. */
        if (info && strstr(info->command_line, "proctally"))
            APPEND(&scanner->lineage_lines, hash_line(info));
        process_info_free(request);
    }
    return scanner;
}

static struct candidate *find(const struct scanner *scanner, pid_t pid) {
    struct candidate *candidate;
    HASH_FIND_INT(scanner->candidates, &pid, candidate);
    return candidate;
}

static void drop(struct scanner *scanner, struct candidate *candidate) {
    HASH_DEL(scanner->candidates, candidate);
    process_info_free(candidate->request);
    free(candidate);
}

void scanner_free(struct scanner *scanner) {
    if (!scanner)
        return;
    while (scanner->candidates)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer cannot follow uthash's links
        drop(scanner, scanner->candidates);
    pid_list_done(&scanner->lineage);
    free(scanner->lineage_lines.items);
    free(scanner);
}

/* Marks a candidate as due if it has run, and so may have changed. Returns false if it has gone. */
static bool check(struct scanner *scanner, struct candidate *candidate) {
    int64_t cpu_ns = proc_cpu_ns(candidate->pid);
    if (cpu_ns >= 0 && cpu_ns == candidate->cpu_ns)
        return true;
    struct proc_stat stat;
    if (cpu_ns < 0 || proc_read_stat(candidate->pid, NULL, &stat) < 0)
        return false;
    if (stat.start_ticks != candidate->start_ticks)
        process_info_free(TAKE_POINTER(candidate->request));
    /* A request that is under way may have read the command line before an exec, so another must follow it.
     */
    candidate->cpu_ns = candidate->request ? -1 : cpu_ns;
    candidate->parent = stat.parent;
    candidate->start_ticks = stat.start_ticks;
    candidate->is_agent = text_equal(stat.name, AGENT_PROCESS_NAME);
    candidate->never = stat.kernel_thread || (stat.state == 'Z' && stat.threads == 1) ||
                       pid_list_contains(&scanner->lineage, candidate->pid);
    candidate->due = !candidate->never && !candidate->is_agent;
    candidate->matched = false;
    return true;
}

static void *match(const struct scanner *scanner, const struct process_info *info) {
    void *rule = scanner->client.match(scanner->client.context, info);
    FOREACH (hash, scanner->lineage_lines.items, rule ? scanner->lineage_lines.count : 0)
        if (*hash == hash_line(info))
            return NULL;
    return rule;
}

static void collect_answer(struct scanner *scanner, struct candidate *candidate, int64_t deadline_ns) {
    const struct process_info *info = process_info_wait(candidate->request, deadline_ns);
    candidate->waited = info ? 0 : candidate->waited + 1;
    if (!info)
        return;
    candidate->matched = match(scanner, info);
    candidate->due = false;
    process_info_free(TAKE_POINTER(candidate->request));
}

static void examine(struct scanner *scanner, const struct candidate_list *due, int64_t deadline_ns) {
    for (size_t first = 0; first < due->count && clock_monotonic_ns() < deadline_ns; first += BATCH) {
        size_t count = MIN(due->count - first, BATCH);
        FOREACH (each, due->items + first, count)
            if (!(*each)->request)
                (*each)->request = process_info_start((*each)->pid, scanner->client.parts);
        int64_t until_ns = MIN(deadline_ns, clock_monotonic_ns() + BATCH_WAIT_NS);
        /* The last is answered last, so waiting for it first sleeps only once. */
        for (size_t i = count; i-- > 0;)
            collect_answer(scanner, due->items[first + i], due->items[first + i]->waited ? 0 : until_ns);
    }
}

enum verdict {
    IS_ROOT,
    NOT_ROOT,
    NOT_YET
};

static enum verdict judge(const struct scanner *scanner, const struct tracker *tracker,
                          const struct candidate *candidate) {
    struct proc_stat stat;
    pid_t pid = candidate->pid;
    /* Parents are read afresh, since an idle process can be orphaned unnoticed. */
    for (int depth = 0; depth < DEPTH_MAX && pid > 0; depth++, pid = stat.parent) {
        const struct candidate *above = depth > 0 ? find(scanner, pid) : NULL;
        if (tracker_find(tracker, pid) || (above && above->is_agent))
            return NOT_ROOT;
        if (above && (above->matched || (above->due && above->waited < 2)))
            return NOT_YET;
        if (proc_read_stat(pid, NULL, &stat) < 0)
            return depth > 0 ? IS_ROOT : NOT_ROOT; /* hidepid hides other users' processes */
    }
    return IS_ROOT;
}

/* Names come from the root's environment, which is read only now. Returns whether a worker was made. */
static bool offer(struct scanner *scanner, struct candidate *candidate, int64_t deadline_ns) {
    if (!candidate->request && clock_monotonic_ns() >= deadline_ns)
        return false;
    if (!candidate->request)
        candidate->request =
            process_info_start(candidate->pid, scanner->client.parts | PROCESS_INFO_ENVIRONMENT);
    const struct process_info *info = process_info_wait(
        candidate->request, candidate->waited ? 0 : MIN(deadline_ns, clock_monotonic_ns() + BATCH_WAIT_NS));
    candidate->waited = info ? 0 : candidate->waited + 1;
    if (!info)
        return false;
    void *rule = match(scanner, info);
    if (rule)
        scanner->client.adopt(scanner->client.context, rule, candidate->pid, candidate->start_ticks, info);
    candidate->matched = false;
    process_info_free(TAKE_POINTER(candidate->request));
    return rule;
}

/* Offers the tracker the candidates below a member, going by the parents that were last seen. */
static void adopt_descendants(struct scanner *scanner, struct tracker *tracker) {
    CLEANUP(pid_list_done) struct pid_list below = {0};
    for (struct candidate *candidate = scanner->candidates; candidate; candidate = candidate->hh.next) {
        const struct candidate *above = candidate;
        for (int depth = 0; above && depth < DEPTH_MAX && !tracker_find(tracker, above->parent); depth++)
            above = find(scanner, above->parent);
        if (above)
            APPEND(&below, candidate->pid);
    }
    tracker_adopt_descendants(tracker, &below, false);
}

void scanner_scan(struct scanner *scanner, struct tracker *tracker, const struct pid_list *new_pids,
                  int64_t deadline_ns) {
    assert(scanner && new_pids);
    struct candidate *candidate, *next;
    FOREACH (pid, new_pids->items, new_pids->count) {
        if (!(candidate = find(scanner, *pid))) {
            candidate = NEW(struct candidate);
            *candidate = (struct candidate){.pid = *pid, .cpu_ns = -1};
            HASH_ADD_INT(scanner->candidates, pid, candidate);
        }
        if (!check(scanner, candidate))
            drop(scanner, candidate);
    }

    struct candidate_list due = {0}, matched = {0};
    unsigned turn = scanner->samples++;
    HASH_ITER (hh, scanner->candidates, candidate, next) {
        bool its_turn = ((unsigned)candidate->pid + turn) % LISTING_ROTATION == 0;
        if (its_turn && (tracker_find(tracker, candidate->pid) || !check(scanner, candidate)))
            drop(scanner, candidate);
        else if (candidate->due)
            APPEND(&due, candidate);
        else if (candidate->matched)
            APPEND(&matched, candidate);
    }
    examine(scanner, &due, deadline_ns);
    FOREACH (each, due.items, due.count)
        if ((*each)->matched)
            APPEND(&matched, *each);

    bool any_adopted = false;
    FOREACH (each, matched.items, matched.count) {
        enum verdict verdict = judge(scanner, tracker, *each);
        (*each)->matched = verdict != NOT_ROOT;
        any_adopted |= verdict == IS_ROOT && offer(scanner, *each, deadline_ns);
    }
    free(due.items);
    free(matched.items);
    if (any_adopted)
        adopt_descendants(scanner, tracker);
}
