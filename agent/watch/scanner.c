#include "agent/watch/scanner.h"

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"

/* Inquiries under way at once, which bounds the memory that their text takes. */
#define BATCH 32

/* How long one batch is waited for before its stragglers are left to a later sample. */
#define BATCH_WAIT_NS (60 * NS_PER_MS)

#define DEPTH_MAX 4096

struct stranger {
    pid_t pid, parent;
    uint64_t start_ticks;
    int64_t cpu_ns;               /* at its last examination */
    struct process_info *inquiry; /* under way, or answered with a match */
    bool due;                     /* to be examined */
    bool matched;
    bool is_agent;
    bool never;      /* a kernel thread, or an ancestor of this agent */
    unsigned waited; /* samples for which its inquiry has gone unanswered */
    UT_hash_handle hh;
};

struct scanner {
    struct scanner_client client;
    struct stranger *strangers;
    struct pid_list lineage; /* the agent's ancestors */
    struct {
        uint64_t *items;
        size_t count, capacity;
    } lineage_lines; /* hashes of their command lines, which their subshells share */
    unsigned samples;
};

struct stranger_list {
    struct stranger **items;
    size_t count, capacity;
};

static uint64_t hash_line(const struct evidence *evidence) {
    return text_hash(TEXT_HASH_SEED, evidence->command_line, evidence->command_line_length);
}

struct scanner *scanner_new(const struct scanner_client *client) {
    struct scanner *scanner = NEW(struct scanner);
    scanner->client = *client;
    struct proc_stat stat;
    for (pid_t pid = getpid(); pid > 0 && proc_read_stat(pid, NULL, &stat) == 0; pid = stat.parent) {
        APPEND(&scanner->lineage, pid);
        struct process_info *inquiry = process_info_start(pid, 0);
        const struct evidence *evidence = process_info_wait(inquiry, clock_monotonic_ns() + NS_PER_S);
        /* Only a line that carries the agent's own arguments can match by accident. */
        if (evidence && strstr(evidence->command_line, "proctally"))
            APPEND(&scanner->lineage_lines, hash_line(evidence));
        process_info_free(inquiry);
    }
    return scanner;
}

static struct stranger *find(const struct scanner *scanner, pid_t pid) {
    struct stranger *stranger;
    HASH_FIND_INT(scanner->strangers, &pid, stranger);
    return stranger;
}

static void drop(struct scanner *scanner, struct stranger *stranger) {
    HASH_DEL(scanner->strangers, stranger);
    process_info_free(stranger->inquiry);
    free(stranger);
}

void scanner_free(struct scanner *scanner) {
    if (!scanner)
        return;
    while (scanner->strangers)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer cannot follow uthash's links
        drop(scanner, scanner->strangers);
    pid_list_done(&scanner->lineage);
    free(scanner->lineage_lines.items);
    free(scanner);
}

/* Marks a stranger as due if it has run, and so may have changed. Returns false if it has gone. */
static bool check(struct scanner *scanner, struct stranger *stranger) {
    int64_t cpu_ns = proc_cpu_ns(stranger->pid);
    if (cpu_ns >= 0 && cpu_ns == stranger->cpu_ns)
        return true;
    struct proc_stat stat;
    if (cpu_ns < 0 || proc_read_stat(stranger->pid, NULL, &stat) < 0)
        return false;
    if (stat.start_ticks != stranger->start_ticks)
        process_info_free(TAKE_POINTER(stranger->inquiry));
    stranger->cpu_ns = cpu_ns;
    stranger->parent = stat.parent;
    stranger->start_ticks = stat.start_ticks;
    stranger->is_agent = text_equal(stat.name, AGENT_PROCESS_NAME);
    stranger->never = stat.kernel_thread || (stat.state == 'Z' && stat.threads == 1) ||
                      pid_list_contains(&scanner->lineage, stranger->pid);
    stranger->due = !stranger->never && !stranger->is_agent;
    stranger->matched = false;
    return true;
}

static void *match(const struct scanner *scanner, const struct evidence *evidence) {
    void *rule = scanner->client.match(scanner->client.context, evidence);
    FOREACH (hash, scanner->lineage_lines.items, rule ? scanner->lineage_lines.count : 0)
        if (*hash == hash_line(evidence))
            return NULL;
    return rule;
}

static void hear(struct scanner *scanner, struct stranger *stranger, int64_t deadline_ns) {
    const struct evidence *evidence = process_info_wait(stranger->inquiry, deadline_ns);
    stranger->waited = evidence ? 0 : stranger->waited + 1;
    if (!evidence)
        return;
    stranger->matched = match(scanner, evidence);
    stranger->due = false;
    process_info_free(TAKE_POINTER(stranger->inquiry));
}

static void examine(struct scanner *scanner, const struct stranger_list *due, int64_t deadline_ns) {
    for (size_t first = 0; first < due->count && clock_monotonic_ns() < deadline_ns; first += BATCH) {
        size_t count = MIN(due->count - first, BATCH);
        FOREACH (each, due->items + first, count)
            if (!(*each)->inquiry)
                (*each)->inquiry = process_info_start((*each)->pid, scanner->client.parts);
        int64_t until_ns = MIN(deadline_ns, clock_monotonic_ns() + BATCH_WAIT_NS);
        /* The last is answered last, so waiting for it first sleeps only once. */
        for (size_t i = count; i-- > 0;)
            hear(scanner, due->items[first + i], due->items[first + i]->waited ? 0 : until_ns);
    }
}

enum verdict {
    IS_ROOT,
    NOT_ROOT,
    NOT_YET
};

static enum verdict judge(const struct scanner *scanner, const struct tracker *tracker,
                          const struct stranger *stranger) {
    struct proc_stat stat;
    pid_t pid = stranger->pid;
    /* Parents are read afresh, since an idle process can be orphaned unnoticed. */
    for (int depth = 0; depth < DEPTH_MAX && pid > 0; depth++, pid = stat.parent) {
        const struct stranger *above = depth > 0 ? find(scanner, pid) : NULL;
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
static bool offer(struct scanner *scanner, struct stranger *stranger, int64_t deadline_ns) {
    if (!stranger->inquiry && clock_monotonic_ns() >= deadline_ns)
        return false;
    if (!stranger->inquiry)
        stranger->inquiry = process_info_start(stranger->pid, scanner->client.parts | INQUIRE_ENVIRONMENT);
    const struct evidence *evidence = process_info_wait(
        stranger->inquiry, stranger->waited ? 0 : MIN(deadline_ns, clock_monotonic_ns() + BATCH_WAIT_NS));
    stranger->waited = evidence ? 0 : stranger->waited + 1;
    if (!evidence)
        return false;
    void *rule = match(scanner, evidence);
    if (rule)
        scanner->client.adopt(scanner->client.context, rule, stranger->pid, stranger->start_ticks, evidence);
    stranger->matched = false;
    process_info_free(TAKE_POINTER(stranger->inquiry));
    return rule;
}

/* Offers the tracker the strangers below a member, going by the parents that were last seen. */
static void adopt_descendants(struct scanner *scanner, struct tracker *tracker) {
    CLEANUP(pid_list_done) struct pid_list below = {0};
    for (struct stranger *stranger = scanner->strangers; stranger; stranger = stranger->hh.next) {
        const struct stranger *above = stranger;
        for (int depth = 0; above && depth < DEPTH_MAX && !tracker_find(tracker, above->parent); depth++)
            above = find(scanner, above->parent);
        if (above)
            APPEND(&below, stranger->pid);
    }
    tracker_adopt_descendants(tracker, &below, false);
}

void scanner_scan(struct scanner *scanner, struct tracker *tracker, const struct pid_list *new_pids,
                  int64_t deadline_ns) {
    struct stranger *stranger, *next;
    FOREACH (pid, new_pids->items, new_pids->count) {
        if (!(stranger = find(scanner, *pid))) {
            stranger = NEW(struct stranger);
            *stranger = (struct stranger){.pid = *pid, .cpu_ns = -1};
            HASH_ADD_INT(scanner->strangers, pid, stranger);
        }
        if (!check(scanner, stranger))
            drop(scanner, stranger);
    }

    struct stranger_list due = {0}, matched = {0};
    unsigned turn = scanner->samples++;
    HASH_ITER (hh, scanner->strangers, stranger, next) {
        bool its_turn = ((unsigned)stranger->pid + turn) % SCANNER_ROTATION == 0;
        if (its_turn && (tracker_find(tracker, stranger->pid) || !check(scanner, stranger)))
            drop(scanner, stranger);
        else if (stranger->due)
            APPEND(&due, stranger);
        else if (stranger->matched)
            APPEND(&matched, stranger);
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
