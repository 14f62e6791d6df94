#include "agent/watch/checkpoint.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "agent/pacing.h"
#include "agent/state/journal.h"
#include "agent/state/state_dir.h"
#include "agent/watch/checkpoint_file.h"
#include "agent/watch/handover.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/offload.h"
#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "kernel/procfs/host.h"

#define WRITE_WAIT_NS (100 * NS_PER_MS)

struct writing {
    char *path, *boot_id;
    struct saved_attempts attempts; /* none to remove the file */
};

struct checkpoint {
    char *host_folder, *path, *lock_path, *boot_id;
    int lock_fd;
    bool foreign;            /* the file is of a newer format, so it is left alone */
    struct offload *offload; /* the write that is under way */
    struct writing *next;    /* the newest state, while it waits for that write to end */
    struct pending_changes pending;
};

static void writing_run(void *argument) {
    struct writing *writing = argument;
    /* Resuming from a stale file would make counters fall; without one, the attempts start afresh. */
    if (writing->attempts.count == 0 ||
        checkpoint_file_write(writing->path, writing->boot_id, &writing->attempts) < 0)
        unlink(writing->path);
    saved_attempts_done(&writing->attempts);
}

static void writing_free(void *argument) {
    struct writing *writing = argument;
    saved_attempts_done(&writing->attempts);
    free(writing->boot_id);
    free(writing->path);
    free(writing);
}

static void write_next(struct checkpoint *checkpoint, int64_t deadline_ns) {
    while (!checkpoint->offload || offload_wait(checkpoint->offload, deadline_ns)) {
        offload_release(TAKE_POINTER(checkpoint->offload));
        if (!checkpoint->next)
            return;
        checkpoint->offload = offload_start(writing_run, writing_free, TAKE_POINTER(checkpoint->next));
    }
}

/* The file is opened anew for each try, since its holder removes it on the way out. */
static int lock_file(const char *path, int64_t deadline_ns) {
    do {
        CLEANUP_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            return TAKE_FD(fd);
        if (errno != EWOULDBLOCK)
            return -errno;
    } while (handover_wait(deadline_ns));
    return -EBUSY;
}

int checkpoint_open(const char *state_dir, const char *identity, int64_t deadline_ns,
                    struct checkpoint **ret) {
    CLEANUP_FREE char *host_folder = NULL;
    int r = state_dir_open(state_dir, &host_folder, NULL);
    if (r < 0)
        return r;
    CLEANUP_FREE char *folder = xasprintf("%s/watch", host_folder);
    uint64_t hash = text_hash(TEXT_HASH_SEED, identity, strlen(identity));
    struct checkpoint *checkpoint = NEW(struct checkpoint);
    checkpoint->path = xasprintf("%s/%016" PRIx64 ".json", folder, hash);
    checkpoint->lock_path = xasprintf("%s/%016" PRIx64 ".lock", folder, hash);
    checkpoint->host_folder = TAKE_POINTER(host_folder);
    checkpoint->boot_id = host_boot_id();

    file_make_directories(folder);
    r = checkpoint->lock_fd = lock_file(checkpoint->lock_path, deadline_ns);
    if (r < 0) {
        checkpoint_close(checkpoint);
        return r;
    }
    checkpoint_file_sweep(folder, checkpoint->boot_id);
    *ret = checkpoint;
    return 0;
}

void checkpoint_close(struct checkpoint *checkpoint) {
    if (!checkpoint)
        return;
    write_next(checkpoint, clock_monotonic_ns() + OUTPUTS_LOCAL_WAIT_NS);
    if (checkpoint->next)
        writing_free(checkpoint->next);
    if (checkpoint->lock_fd >= 0)
        unlink(checkpoint->lock_path);
    offload_release(checkpoint->offload);
    closep(&checkpoint->lock_fd);
    free(checkpoint->host_folder);
    free(checkpoint->path);
    free(checkpoint->lock_path);
    free(checkpoint->boot_id);
    free(checkpoint);
}

static void put_origins(const struct tally *tally, struct buffer *out) {
    json_put_name("origins", out);
    buffer_putc(out, '[');
    FOREACH (each, tally->origins.items, tally->origins.count) {
        const struct tally_origin *origin = *each;
        if (origin->id == ORIGIN_SELF.id)
            continue;
        json_put_comma(out);
        buffer_putc(out, '{');
        json_put_text_member("collector", collector_registry[origin->collector]->name, out);
        json_put_integer_member("id", (int64_t)origin->id, out);
        json_put_name("last", out);
        json_write_totals(&(struct measures){origin->counters, .summaries = origin->summaries}, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

static void put_numbers(const int64_t *numbers, size_t count, struct buffer *out) {
    buffer_putc(out, '[');
    FOREACH (number, numbers, count) {
        json_put_comma(out);
        value_format(value_integer(*number), out);
    }
    buffer_putc(out, ']');
}

static void put_members(const struct attempt *attempt, struct buffer *out) {
    const struct tree *tree = attempt->tree;
    json_put_text_member("rule", attempt->rule_key, out);
    json_put_integer_member("began_ns", attempt->began_ns, out);
    json_put_integer_member("since_ticks", (int64_t)tree->since_ticks, out);
    json_put_name("root", out);
    put_numbers((int64_t[]){attempt->root, (int64_t)attempt->root_start_ticks}, 2, out);
    buffer_puts(out, ",\"processes\":[");
    FOREACH (process, tree->live.items, tree->live.count) {
        json_put_comma(out);
        put_numbers((int64_t[]){(*process)->pid, (int64_t)(*process)->start_ticks}, 2, out);
    }
    buffer_puts(out, "],\"level\":");
    struct usage level = tree_level_to_save(tree);
    put_numbers(level.of, USAGE_FIELDS, out);
    put_origins(&attempt->tally, out);
    buffer_putc(out, ',');
}

/* The report must be that of the same moment as the level, and without an earlier agent's floor. */
static struct packed_report *report_to_save(const struct attempt *attempt) {
    bool current = attempt->sent && attempt->sent_is_plain && !attempt->tally.moved;
    assert(current || !attempt->shrunk);
    return current ? packed_report_ref(attempt->sent) : report_pack(attempt->report);
}

void checkpoint_save(struct checkpoint *checkpoint, const struct engine *engine,
                     struct report_counts reports) {
    assert(engine);
    if (!checkpoint || checkpoint->foreign ||
        !pacing_file_is_due(&checkpoint->pending, reports, engine->attempt_count))
        return;
    checkpoint->pending = (struct pending_changes){0};
    struct writing *writing = NEW(struct writing);
    *writing = (struct writing){xstrdup(checkpoint->path), xstrdup(checkpoint->boot_id)};
    tracker_sum_levels(&engine->tracker);
    CLEANUP(buffer_done) struct buffer members = {0};
    for (const struct attempt *attempt = engine->attempts; attempt; attempt = attempt->next) {
        if (attempt->report->state == REPORT_EXITED)
            continue;
        buffer_truncate(&members, 0);
        put_members(attempt, &members);
        APPEND(&writing->attempts, (struct saved_attempt){xstrdup(members.data), report_to_save(attempt)});
    }

    if (checkpoint->next)
        writing_free(checkpoint->next);
    checkpoint->next = writing;
    bool stuck = checkpoint->offload && !offload_wait(checkpoint->offload, 0);
    write_next(checkpoint, stuck ? 0 : clock_monotonic_ns() + WRITE_WAIT_NS);
}

static int64_t number_of(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

static void restore_origin(struct tally_origin *origin, const json_t *saved) {
    CLEANUP(measures_done) struct measures last = {0};
    json_get_measures(json_object_get(saved, "last"), &last, NULL);
    series_map_merge(&origin->counters, &last.counters, series_map_set);
    summary_map_merge(&origin->summaries, &last.summaries);
}

static void restore_origins(struct tally *tally, const json_t *origins) {
    size_t index;
    const json_t *saved;
    json_array_foreach (origins, index, saved)
        for (size_t i = 0; collector_registry[i]; i++)
            if (text_equal(collector_registry[i]->name,
                           json_string_value(json_object_get(saved, "collector"))))
                restore_origin(tally_origin(tally, i, (uint64_t)number_of(saved, "id")), saved);
}

/* Returns NULL if the attempt is not to go on. */
static struct attempt *restore_attempt(const struct checkpoint *checkpoint, const json_t *saved, bool paced,
                                       struct engine *engine, checkpoint_restore *restore, void *context) {
    CLEANUP(report_unrefp) struct report *report = NULL, *sent = NULL;
    const char *rule_key = json_string_value(json_object_get(saved, "rule"));
    if (!rule_key || json_read_report(json_object_get(saved, "report"), &report, NULL) < 0)
        return NULL;
    /* Reports do not wait for a slow save, so the journal may know of later ones. */
    struct journal_name name = journal_name_of(report);
    if (journal_read_latest(checkpoint->host_folder, &name, &sent) == 0) {
        if (sent->state == REPORT_EXITED)
            return NULL;
        report->seq = MAX(report->seq, sent->seq);
    } else if (paced) {
        report->seq +=
            PACING_DELAY_MAX_NS / engine->report_interval_ns + 1; /* past all that may have been pushed */
    }
    report->state = REPORT_RUNNING;
    struct saved_process root = checkpoint_file_process(json_object_get(saved, "root"));
    struct attempt *attempt = restore(context, rule_key, report, (uint64_t)number_of(saved, "since_ticks"),
                                      root.pid, root.start_ticks);
    if (!attempt)
        return NULL;
    report_ref(report);

    attempt->floor = TAKE_POINTER(sent);
    attempt->began_ns = number_of(saved, "began_ns");
    restore_origins(&attempt->tally, json_object_get(saved, "origins"));

    size_t index;
    const json_t *pair;
    json_array_foreach (json_object_get(saved, "processes"), index, pair) {
        struct saved_process process = checkpoint_file_process(pair);
        tracker_adopt(&engine->tracker, attempt->tree, process.pid, process.start_ticks, true);
    }
    return attempt;
}

static struct usage level_of(const json_t *saved) {
    struct usage level;
    for (size_t field = 0; field < USAGE_FIELDS; field++) {
        /* An older release saved fewer fields. No rise can be shown in the others. */
        const json_t *number = json_array_get(json_object_get(saved, "level"), field);
        level.of[field] = number ? json_integer_value(number) : INT64_MAX;
    }
    return level;
}

void checkpoint_resume(struct checkpoint *checkpoint, struct engine *engine, checkpoint_restore *restore,
                       void *context) {
    assert(engine);
    if (!checkpoint)
        return;
    json_auto_t *saved = NULL;
    int r = checkpoint_file_read(checkpoint->path, checkpoint->boot_id, &saved);
    checkpoint->foreign = r == -EPROTONOSUPPORT;
    if (checkpoint->foreign || r == -EBADMSG)
        log_warning("%s is %s, so its workers begin new attempts", checkpoint->path,
                    checkpoint->foreign ? "from a newer release" : "damaged");
    if (r < 0)
        return;

    size_t count = json_array_size(saved);
    CLEANUP_FREE struct attempt **attempts = xcalloc(count, sizeof(*attempts));
    for (size_t i = 0; i < count; i++)
        attempts[i] = restore_attempt(checkpoint, json_array_get(saved, i), count > PACING_FEW_WORKERS,
                                      engine, restore, context);
    CLEANUP(pid_list_done) struct pid_list all = {0};
    host_list_processes(&all);
    tracker_adopt_descendants(&engine->tracker, &all, true);

    tracker_sum_levels(&engine->tracker);
    for (size_t i = 0; i < count; i++) {
        struct usage level = level_of(json_array_get(saved, i));
        if (attempts[i])
            tree_resume_from(attempts[i]->tree, &level);
    }
}
