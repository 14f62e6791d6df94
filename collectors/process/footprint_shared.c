#include "collectors/process/footprint_shared.h"

#include <assert.h>

#include "collectors/process/footprint_budget.h"
#include "collectors/process/footprint_scan.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/offload.h"
#include "kernel/procfs/host_memory.h"

/* A change of this much in shared memory calls for a scan. */
#define STEP_BYTES FOOTPRINT_MIB
#define WRITES_STEP_BYTES (4 * FOOTPRINT_MIB)
#define FILES_STEP_BYTES (16 * FOOTPRINT_MIB)

/* The page faults with which a small program starts. */
#define START_BYTES (FOOTPRINT_MIB / 2)

/* fallocate fills a file with no write and no fault, but takes about this long for a few MiB. */
#define CPU_STEP_NS NS_PER_MS

#define SCAN_NS_PER_PROCESS (50 * NS_PER_US)

/* Each of this many workers has a whole budget. More of them divide that much among them. */
#define BUDGETS_MAX 10

static const char *const unscanned_reason =
    "shared memory grew while a scan for it had to wait, so it is worked out from the host's total";

static int64_t instances;

struct shared_scans {
    bool wanted;
    struct read_budget budget;
    struct offload *offload;
    struct scan *scan;        /* belongs to `offload` */
    struct holdings holdings; /* unless a scan has them */
    int64_t shared_bytes, file_length_bytes;
    const char *approximate;

    /* Since the last scan that was collected, while the next is overdue. */
    int64_t unscanned_bytes;
    bool host_has_grown;
};

static int64_t wall_seconds(void) {
    return clock_read_ns(CLOCK_REALTIME_COARSE) / NS_PER_S;
}

void shared_watch_init(struct shared_watch *watch, int64_t started_ms, int64_t earlier_bytes) {
    assert(watch);
    /* A file's time comes from a coarse clock, which can be a little behind. */
    *watch = (struct shared_watch){.time_s = started_ms / 1000 - 1, .unseen_bytes = earlier_bytes};
}

void shared_watch_done(struct shared_watch *watch) {
    assert(watch);
    struct shared_scans *scans = TAKE_POINTER(watch->scans);
    if (!scans)
        return;
    instances--;
    offload_release(scans->offload);
    memory_objects_done(&scans->holdings.objects);
    free(scans);
}

/* Writes to tmpfs are among these, with those to pipes, sockets and terminals. */
static int64_t diskless_writes(const struct snapshot *snapshot) {
    return snapshot->usage.of[USAGE_WRITE_BYTES] - snapshot->usage.of[USAGE_DISK_WRITE_BYTES];
}

static bool is_scan_due(const struct shared_watch *watch, const struct snapshot *snapshot,
                        const struct footprint_sums *sums) {
    int64_t writes_bytes = diskless_writes(snapshot) - watch->written_bytes;
    if (writes_bytes >= WRITES_STEP_BYTES || llabs(sums->shared_bytes - watch->mapped_bytes) >= STEP_BYTES)
        return true;
    if (sums->unseen_bytes - snapshot->host_births * START_BYTES >= WRITES_STEP_BYTES)
        return true;
    if (sums->file_bytes - sums->largest_file_bytes >= FILES_STEP_BYTES &&
        llabs(sums->file_bytes - watch->file_bytes) >= FILES_STEP_BYTES + watch->file_bytes / 8)
        return true;
    bool holds = watch->scans && watch->scans->shared_bytes >= STEP_BYTES;
    bool worked = snapshot->usage.of[USAGE_CPU_NS] - watch->cpu_ns >= CPU_STEP_NS * (int64_t)snapshot->count;
    bool may_have_filled =
        writes_bytes + watch->unseen_bytes >= STEP_BYTES || (worked && snapshot->count > 0);
    if (!holds && !may_have_filled)
        return false;
    /* Others' files can make up for a deletion, but hardly to the page. */
    int64_t change_bytes = llabs(host_memory_at(snapshot->now_ns)->shared_bytes - watch->host_bytes);
    return change_bytes >= (holds ? 1 : STEP_BYTES);
}

static void want_scan(struct shared_watch *watch) {
    if (!watch->scans) {
        instances++;
        watch->scans = NEW(struct shared_scans);
        watch->scans->file_length_bytes = -1;
        watch->scans->holdings = (struct holdings){
            .owner = geteuid() ?: (uid_t)-1, .listed_s = watch->time_s, .listed_before_s = watch->time_s};
    }
    watch->scans->wanted = true;
}

static void start_scan(struct shared_watch *watch, const struct snapshot *snapshot,
                       const struct footprint_sums *sums) {
    struct shared_scans *scans = watch->scans;
    struct scan *scan = scans->scan = xcalloc(1, sizeof(*scan) + snapshot->count * sizeof(*scan->processes));
    int64_t rss_bytes = 0;
    FOREACH (each, snapshot->processes, snapshot->count) {
        const struct process *process = *each;
        scan->processes[scan->count++] =
            (struct scanned_process){process->pid, process->thread, process->memory->shared_bytes};
        rss_bytes += process->memory->shared_bytes > 0 ? process->rss_bytes : 0;
    }
    int64_t host_bytes = host_memory_at(snapshot->now_ns)->shared_bytes,
            written_bytes = diskless_writes(snapshot);
    scan->may_walk_pages = budget_allows(&scans->budget, snapshot->now_ns, budget_rollup_ns(0, rss_bytes));
    scan->host_growth_bytes = host_bytes - watch->host_bytes;
    scan->new_writes_bytes = MAX(written_bytes - watch->written_bytes, 0);
    scan->new_faults_bytes = watch->unseen_bytes;
    scan->holdings = TAKE_VALUE(scans->holdings, (struct holdings){0});
    scan->holdings.written_bytes += scan->new_writes_bytes + scan->new_faults_bytes;
    *watch = (struct shared_watch){
        scans,         host_bytes,    sums->shared_bytes, sums->file_bytes, snapshot->usage.of[USAGE_CPU_NS],
        written_bytes, wall_seconds()};
    scans->wanted = false;
    scans->offload = offload_start(scan_run, scan_free, scan);
}

static void collect_scan(struct shared_scans *scans, int64_t deadline_ns, struct shared_figures *figures) {
    if (!scans->offload || !offload_wait(scans->offload, deadline_ns))
        return;
    struct scan *scan = scans->scan;
    budget_charge(&scans->budget, scan->cost_ns * MAX(instances, BUDGETS_MAX) / BUDGETS_MAX);
    scans->unscanned_bytes = 0;
    scans->host_has_grown = false;
    scans->holdings = TAKE_VALUE(scan->holdings, (struct holdings){0});
    scans->shared_bytes = scan->shared_bytes;
    scans->file_length_bytes = scan->file_length_bytes;
    scans->approximate = scan->approximate;
    figures->spike_bytes = MAX(figures->spike_bytes, scan->spike_bytes);
    offload_release(TAKE_POINTER(scans->offload));
}

/* Stands in for a scan, which the listing of a large tmpfs can put off for many seconds. `since` is the watch
 * as the last scan left it. */
static void estimate_growth(const struct shared_watch *since, const struct snapshot *snapshot,
                            const struct footprint_sums *sums) {
    int64_t host_bytes = host_memory_at(snapshot->now_ns)->shared_bytes - since->host_bytes;
    int64_t own_bytes = diskless_writes(snapshot) - since->written_bytes + since->unseen_bytes +
                        MAX(sums->shared_bytes - since->mapped_bytes, 0);
    since->scans->unscanned_bytes = MAX(MIN(host_bytes, own_bytes), 0);
    since->scans->host_has_grown = host_bytes > footprint_tolerance(since->scans->shared_bytes);
}

/* Starts the scan that is wanted, if the budget allows. */
static void scan_or_estimate(struct shared_watch *watch, const struct snapshot *snapshot,
                             const struct footprint_sums *sums, struct shared_figures *figures) {
    struct shared_scans *scans = watch->scans;
    struct shared_watch before = *watch;
    int64_t expected_ns = SCAN_NS_PER_PROCESS * (int64_t)snapshot->count;
    if (!scans->offload &&
        (budget_allows(&scans->budget, snapshot->now_ns, expected_ns) || snapshot->final)) {
        start_scan(watch, snapshot, sums);
        collect_scan(scans, budget_deadline_ns(snapshot), figures);
    }
    if (scans->offload ? snapshot->final : scans->wanted)
        estimate_growth(&before, snapshot, sums);
}

/* Its first scan shows that a worker which was already running holds nothing, and it may never need another.
 */
static bool is_worth_keeping(const struct shared_scans *scans, const struct snapshot *snapshot) {
    return scans->offload || scans->wanted || scans->shared_bytes > 0 || scans->holdings.objects.count > 0 ||
           snapshot->count > 1 || snapshot->usage.of[USAGE_CPU_NS] >= CPU_STEP_NS;
}

struct shared_figures shared_watch_sample(struct shared_watch *watch, const struct snapshot *snapshot,
                                          const struct footprint_sums *sums, bool first) {
    assert(watch && snapshot && sums);
    struct shared_figures figures = {sums->largest_shared_bytes, .file_bytes = sums->file_bytes};
    watch->unseen_bytes += sums->unseen_bytes;
    /* Writes through a mapping count only as disk writes, and must not cancel later ones to tmpfs. */
    watch->written_bytes = MIN(watch->written_bytes, diskless_writes(snapshot));
    /* The host's figure may already have what the tree did before its first sample. */
    if (first && !sums->any_baselined && diskless_writes(snapshot) + watch->unseen_bytes < STEP_BYTES)
        watch->host_bytes = host_memory_at(snapshot->now_ns)->shared_bytes;
    if ((first && sums->any_baselined) || (snapshot->changed && is_scan_due(watch, snapshot, sums)))
        want_scan(watch);
    struct shared_scans *scans = watch->scans;
    if (!scans)
        return figures;

    collect_scan(scans, snapshot->final ? budget_deadline_ns(snapshot) : 0, &figures);
    if (scans->wanted)
        scan_or_estimate(watch, snapshot, sums, &figures);

    figures.bytes = MAX(figures.bytes, scans->shared_bytes + scans->unscanned_bytes);
    if (scans->file_length_bytes >= 0)
        figures.file_bytes = MAX(MIN(sums->file_bytes, scans->file_length_bytes), sums->largest_file_bytes);
    figures.approximate = scans->host_has_grown ? unscanned_reason : scans->approximate;
    figures.awaited = scans->wanted || scans->offload;
    if (!is_worth_keeping(scans, snapshot))
        shared_watch_done(watch);
    return figures;
}
