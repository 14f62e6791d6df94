#include "collectors/process/footprint_scan.h"

#include <sys/stat.h>

#include "collectors/process/footprint_sums.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "kernel/procfs/reader.h"

/* Fewer unexplained writes than this are not worth a listing. */
#define LISTING_MIN_BYTES (FOOTPRINT_MIB / 4)

/* A file can have grown by this much between the sample and the listing. */
#define SIZE_SLACK_BYTES (4 * FOOTPRINT_MIB)

/* A file that was deleted while it grew is taken to have gained at most this many times its last size. */
#define GROWTH_MAX 16

/* What a scan has found. */
struct survey {
    struct tmpfs_mounts mounts;
    struct memory_objects open, shared_mappings, file_mappings, existing;
    struct pid_list pids;
    struct {
        uid_t *items;
        size_t count, capacity;
    } owners;
    int64_t resident_bytes, largest_bytes; /* RssShmem, of the processes that could be read */
    int64_t refused_bytes;                 /* and of the others */
    bool refused, listed, complete;
};

static void survey_done(struct survey *survey) {
    tmpfs_mounts_done(&survey->mounts);
    memory_objects_done(&survey->open);
    memory_objects_done(&survey->shared_mappings);
    memory_objects_done(&survey->file_mappings);
    memory_objects_done(&survey->existing);
    pid_list_done(&survey->pids);
    free(survey->owners.items);
}

static bool is_owner(const struct survey *survey, uid_t user) {
    FOREACH (owner, survey->owners.items, survey->owners.count)
        if (*owner == user || *owner == (uid_t)-1)
            return true;
    return false;
}

static void survey_process(struct survey *survey, const struct scanned_process *process) {
    CLEANUP_FREE char *path = xasprintf("/proc/%d", process->pid);
    struct stat status;
    if (stat(path, &status) == 0 && !is_owner(survey, status.st_uid))
        APPEND(&survey->owners, status.st_uid);
    APPEND(&survey->pids, process->pid);
    tmpfs_mounts_add(&survey->mounts, process->thread);
    shared_memory_list_open(process->thread, &survey->mounts, &survey->open);
    int r = shared_memory_list_mappings(process->thread, &survey->mounts, &survey->shared_mappings,
                                        &survey->file_mappings);
    if (r == -EACCES || r == -EPERM) {
        survey->refused = true;
        survey->refused_bytes += process->shared_bytes;
    } else {
        survey->resident_bytes += process->shared_bytes;
        survey->largest_bytes = MAX(survey->largest_bytes, process->shared_bytes);
    }
}

static void survey_tree(struct survey *survey, struct scan *scan) {
    tmpfs_mounts_add(&survey->mounts, getpid());
    FOREACH (process, scan->processes, scan->count)
        survey_process(survey, process);
    if (survey->owners.count > 0)
        scan->holdings.owner = survey->owners.items[survey->owners.count - 1];
    else
        APPEND(&survey->owners, scan->holdings.owner);
    pid_list_sort(&survey->pids);
    memory_objects_sort(&survey->open);
    memory_objects_merge_mappings(&survey->shared_mappings);
    memory_objects_merge_mappings(&survey->file_mappings);
}

/* The size of an object that nobody holds open comes only from a listing. */
static bool needs_listing(const struct survey *survey, const struct scan *scan) {
    const struct holdings *holdings = &scan->holdings;
    bool needed = holdings->written_bytes >= (scan->host_growth_bytes ? LISTING_MIN_BYTES : SIZE_SLACK_BYTES);
    FOREACH (object, holdings->objects.items, holdings->objects.count)
        needed |= object->device != SEGMENT_DEVICE && !memory_objects_find(&survey->open, object);
    FOREACH (mapping, survey->shared_mappings.items, survey->shared_mappings.count)
        needed |= mapping->writable && tmpfs_is_mounted(&survey->mounts, mapping->device) &&
                  !memory_objects_find(&survey->open, mapping);
    return needed || holdings->unlisted_bytes > 0;
}

static void survey_objects(struct survey *survey, const struct scan *scan) {
    FOREACH (object, survey->open.items, survey->open.count)
        APPEND(&survey->existing, *object);
    shared_memory_list_segments(&survey->existing);
    survey->listed = needs_listing(survey, scan);
    survey->complete = !survey->listed || tmpfs_list_files(&survey->mounts, &survey->existing);
    memory_objects_sort(&survey->existing);
}

static bool is_held(const struct survey *survey, const struct memory_object *object) {
    const struct memory_object *mapping = memory_objects_find(&survey->shared_mappings, object);
    return object->writable || (mapping && mapping->writable) ||
           (object->device == SEGMENT_DEVICE && pid_list_find(&survey->pids, object->creator));
}

/* Sorts what exists into the tree's own, and the rest. Returns the growth of those that are so for sure. */
static int64_t take_sure_objects(const struct survey *survey, const struct holdings *before,
                                 struct holdings *after) {
    int64_t growth_bytes = 0;
    FOREACH (object, survey->existing.items, survey->existing.count) {
        const struct memory_object *known = memory_objects_find(&before->objects, object);
        /* A segment of huge pages is counted with those. */
        if (memory_objects_find(&survey->file_mappings, object) ||
            !(is_held(survey, object) || (known && known->writable)))
            continue;
        APPEND(&after->objects, *object);
        after->objects.items[after->objects.count - 1].writable = true;
        after->sure_bytes += object->bytes;
        growth_bytes += MAX(object->bytes - (known ? known->bytes : 0), 0);
    }
    return growth_bytes;
}

/* Returns how much of `unexplained_bytes` the objects account for. */
static int64_t infer_objects(const struct survey *survey, const struct holdings *before,
                             struct holdings *after, int64_t unexplained_bytes) {
    struct memory_objects sure = TAKE_VALUE(after->objects, (struct memory_objects){0});
    int64_t total_bytes = 0, kept_bytes = 0, rounding_bytes = 0;
    FOREACH (object, survey->existing.items, survey->existing.count) {
        const struct memory_object *known = memory_objects_find(&before->objects, object);
        bool likely = unexplained_bytes >= LISTING_MIN_BYTES && is_owner(survey, object->owner) &&
                      object->changed_s >= before->listed_before_s &&
                      object->bytes <= unexplained_bytes + MIN(unexplained_bytes, SIZE_SLACK_BYTES);
        if ((!known && !likely) || memory_objects_find(&sure, object) ||
            memory_objects_find(&survey->file_mappings, object))
            continue;
        APPEND(&after->objects, *object);
        total_bytes += object->bytes;
        kept_bytes += known ? MIN(known->bytes, object->bytes) : 0;
        rounding_bytes += known ? 0 : getpagesize();
    }
    kept_bytes = MIN(kept_bytes, before->inferred_bytes);
    after->inferred_bytes = MIN(total_bytes, before->inferred_bytes + unexplained_bytes + rounding_bytes);
    FOREACH (object, sure.items, sure.count)
        APPEND(&after->objects, *object);
    memory_objects_done(&sure);
    memory_objects_sort(&after->objects);
    return MIN(after->inferred_bytes - kept_bytes, unexplained_bytes);
}

static int64_t vanished_bytes(const struct holdings *before, const struct holdings *after) {
    int64_t bytes = 0;
    FOREACH (object, before->objects.items, before->objects.count)
        if (object->writable && !memory_objects_find(&after->objects, object))
            bytes += object->bytes;
    return bytes;
}

static void take_objects(const struct survey *survey, struct scan *scan, int64_t now_s) {
    struct holdings *after = &scan->holdings, before = *after;
    after->objects = (struct memory_objects){0};
    after->sure_bytes = after->unlisted_bytes = 0;
    int64_t growth_bytes = take_sure_objects(survey, &before, after);
    int64_t unexplained_bytes = MAX(before.written_bytes + before.carried_bytes - growth_bytes, 0);
    unexplained_bytes -= infer_objects(survey, &before, after, unexplained_bytes);

    after->growing = growth_bytes > 0;
    /* A file that was growing, and has gone, may have taken the writes since. But a loop that writes and
     * deletes files can write without bound, and is likely if another file is growing now. */
    int64_t room_bytes =
        before.growing ? vanished_bytes(&before, after) * (after->growing ? 1 : GROWTH_MAX) : 0;
    scan->spike_bytes = MIN(MIN(scan->new_writes_bytes, unexplained_bytes), room_bytes);
    if (!survey->complete) {
        int64_t expected_bytes = before.sure_bytes + before.inferred_bytes + before.unlisted_bytes +
                                 MIN(scan->host_growth_bytes, before.written_bytes);
        after->unlisted_bytes = MAX(expected_bytes - after->sure_bytes - after->inferred_bytes, 0);
    }
    after->written_bytes = MIN(before.written_bytes, unexplained_bytes);
    after->carried_bytes = unexplained_bytes - after->written_bytes;
    if (survey->listed || before.written_bytes >= LISTING_MIN_BYTES) {
        after->carried_bytes = TAKE_VALUE(after->written_bytes, 0);
        after->listed_before_s = TAKE_VALUE(after->listed_s, now_s);
    }
    memory_objects_done(&before.objects);
}

/* Returns -1 if a process refuses. A page that a process maps or drops meanwhile can be in two shares, so
 * such changes are taken off. They also bring about another scan. */
static int64_t sum_shares(const struct scan *scan) {
    int64_t bytes = 0;
    FOREACH (process, scan->processes, scan->count) {
        struct proc_rollup rollup = {0};
        int r = process->shared_bytes > 0 ? proc_read_rollup(process->thread, &rollup) : 0;
        if (r == -EACCES || r == -EPERM)
            return -1;
        bytes += rollup.shared_share_bytes;
    }
    FOREACH (process, scan->processes, scan->count) {
        struct proc_memory now = {0};
        if (process->shared_bytes > 0)
            proc_read_memory(process->thread, &now);
        bytes -= llabs(now.shared_bytes - process->shared_bytes);
    }
    return MAX(bytes, 0);
}

/* The shared mappings that are not among the tree's objects: anonymous ones, and files that are deleted or
 * only read. `unseen_bytes` may have been put there by processes that have ended. */
static int64_t measure_mappings(const struct survey *survey, struct scan *scan, int64_t unseen_bytes) {
    struct holdings *holdings = &scan->holdings;
    int64_t length_bytes = 0, counted_bytes = 0;
    FOREACH (mapping, survey->shared_mappings.items, survey->shared_mappings.count) {
        const struct memory_object *object = memory_objects_find(&holdings->objects, mapping);
        length_bytes += object ? 0 : mapping->bytes;
        counted_bytes += object ? MIN(object->bytes, mapping->bytes) : 0;
    }
    /* A page stays in such a mapping when the process that touched it ends, and when it is swapped out. */
    int64_t kept_bytes = MIN(holdings->mapped_bytes + unseen_bytes, length_bytes);
    int64_t most = MAX(MIN(survey->resident_bytes, length_bytes), kept_bytes);
    int64_t least = MAX(MIN(survey->largest_bytes - counted_bytes, most), kept_bytes);
    int64_t shares = most - least > footprint_tolerance(most) && scan->may_walk_pages ? sum_shares(scan) : -1;
    if (shares >= 0) {
        most = MIN(MAX(shares, least), most);
        least = MIN(MAX(shares - counted_bytes, least), most);
    }
    holdings->mapped_bytes = least;
    if (most - least > footprint_tolerance(most))
        scan->approximate = "a shared page that several processes map may count more than once";
    return most;
}

void scan_run(void *argument) {
    struct scan *scan = argument;
    const struct holdings *holdings = &scan->holdings;
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t now_s = clock_read_ns(CLOCK_REALTIME_COARSE) / NS_PER_S;
    CLEANUP(survey_done) struct survey survey = {0};
    survey_tree(&survey, scan);
    survey_objects(&survey, scan);
    take_objects(&survey, scan, now_s);

    int64_t unseen_bytes = MIN(scan->new_faults_bytes, holdings->written_bytes + holdings->carried_bytes);
    scan->shared_bytes = measure_mappings(&survey, scan, MAX(MIN(unseen_bytes, scan->host_growth_bytes), 0)) +
                         holdings->sure_bytes + holdings->inferred_bytes + holdings->unlisted_bytes +
                         survey.refused_bytes;
    int64_t tolerance = footprint_tolerance(scan->shared_bytes);
    if (survey.refused_bytes > tolerance)
        scan->approximate = "a process's memory map may not be read, so its shared pages may count more than "
                            "once; run as its user, or with CAP_SYS_PTRACE";
    if (holdings->inferred_bytes + holdings->unlisted_bytes > tolerance)
        scan->approximate =
            "files on tmpfs that were closed between samples are recognized by their owner, time "
            "and size, so another job's may be among them";

    scan->file_length_bytes = survey.refused ? -1 : 0;
    FOREACH (mapping, survey.file_mappings.items, survey.refused ? 0 : survey.file_mappings.count)
        scan->file_length_bytes = saturating_add(scan->file_length_bytes, mapping->bytes);
    scan->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

void scan_free(void *argument) {
    struct scan *scan = argument;
    memory_objects_done(&scan->holdings.objects);
    free(scan);
}
