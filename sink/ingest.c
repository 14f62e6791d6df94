#include "sink/ingest.h"

#include <inttypes.h>
#include <malloc.h>
#include <microhttpd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/format/json/parts.h"
#include "core/query/lost.h"
#include "sink/sink.h"
#include "sink/store/record_upkeep.h"
#include "sink/store/runs.h"
#include "sink/store/totals_upkeep.h"
#include "sink/store/write.h"

#define TICK_NS NS_PER_S

/* A longer gap between commits means that the sink was stopped or stalled, which is no worker's fault. */
#define CLOCK_STEP_MAX_NS (2 * TICK_NS)

/* When pushes overlap, the next commit waits this long for more of them. A lone client never waits. */
#define GATHER_NS (2 * NS_PER_MS)

/* After a failed commit the listening clock stands until a report is stored again, or for this long: a disk
 * that has no room for pushes may still have room for the clock. */
#define CLOCK_HOLD_NS (300 * NS_PER_S)

/* A disk that is nearly full takes a push now and then, which is not yet a recovery to log. */
#define RECOVERED_NS (10 * NS_PER_S)

/* An idle sink saves its uptime this often. What a crash loses of it only makes runs stay that much longer.
 */
#define IDLE_SAVE_MS 60000

/* While there are runs to drop, retention gets this long between commits, or as long as the last commit took.
 * Dropping a run costs less than storing it, so with half of the time retention always gains on pushes. */
#define RETENTION_STEP_NS (20 * NS_PER_MS)

/* Each kind of upkeep gets this long at a time, and one part in so many of the writer's time. Records get
 * more, since after an upgrade every run lacks one. */
#define UPKEEP_STEP_NS (20 * NS_PER_MS)
#define TOTALS_TIME_PARTS 20
#define RECORDS_TIME_PARTS 3

#define LARGE_BODY_BYTES (1 << 20)

/* Work on the runs that are due, between pushes. */
struct upkeep {
    int64_t (*step)(struct database *database, int64_t until_ns);
    void (*give_up)(struct database *database, int64_t run);
    int64_t time_parts, allowed_ns;
    bool wanted;
};

struct ingest {
    struct sink *sink;
    struct database *database;
    struct store_clocks clocks; /* as last committed */
    int64_t last_deadline_ms;   /* the listening clock need not move past this */
    int64_t clock_moved_ns, failed_ns, upkeep_due_ns, last_commit_ns;
    struct upkeep totals, records;
    struct retention_progress retention;
    bool failing, warned, corrupt, oversized;
};

/* One transaction. */
struct group {
    struct store_clocks clocks;
    struct store_writer *writer;
    int64_t accepted, stale, rejected;
};

static void put_report(struct ingest *ingest, struct group *group, const struct report *report) {
    int64_t silence_ms = lost_after_ms(report, ingest->sink->options->lost_after_ns / NS_PER_MS);
    int64_t deadline_ms = saturating_add(group->clocks.listening_ms, silence_ms);
    if (!store_put(group->writer, report, deadline_ms))
        group->stale++;
    else if (report->state == REPORT_RUNNING)
        ingest->last_deadline_ms = MAX(ingest->last_deadline_ms, deadline_ms);
}

/* Writes the answer that holds if the commit succeeds. */
static void put_push(struct ingest *ingest, struct group *group, struct request *push) {
    CLEANUP(json_document_done) struct json_document document = {0};
    struct error error, first = {"\"reports\" is empty"};
    int r = json_document_open(push->body.data, push->body.length, PUSH_REPORTS_MAX, &document, &error);
    if (r < 0) {
        request_fail(push, r, &error);
        return;
    }

    CLEANUP(buffer_done) struct buffer rejected = {0};
    int64_t accepted = 0;
    for (size_t index = 0; index < document.count; index++) {
        CLEANUP(report_unrefp) struct report *report = NULL;
        if (json_document_report(&document, index, &report, &error) == 0) {
            put_report(ingest, group, report);
            accepted++;
            continue;
        }
        if (index == 0)
            error_format(&first, 0, "report 0: %s", error.text);
        json_put_comma(&rejected);
        buffer_printf(&rejected, "{\"index\":%zu", index);
        json_put_text_member("error", error.text, &rejected);
        buffer_putc(&rejected, '}');
        group->rejected++;
    }
    group->accepted += accepted;

    push->status = accepted > 0 ? MHD_HTTP_OK : MHD_HTTP_BAD_REQUEST;
    buffer_printf(&push->reply, "{\"accepted\":%" PRId64 ",\"rejected\":[%s]", accepted, rejected.data ?: "");
    json_put_text_member("error", accepted > 0 ? NULL : first.text, &push->reply);
    buffer_puts(&push->reply, "}\n");
}

/* Corruption stops only the pushes that touch it, so it does not count as a store that cannot be written. */
static int end_transaction(struct ingest *ingest, struct error *error) {
    int r = database_end(ingest->database, error);
    if (r == 0)
        return 0;
    ingest->sink->stats.values[STAT_FAILED_COMMITS]++;
    if (r == -EBADMSG) {
        log_complain(&ingest->corrupt, "a part of the store in %s is corrupt; pushes that touch it get 503",
                     ingest->sink->options->data);
        return r;
    }
    ingest->failed_ns = clock_monotonic_ns();
    ingest->failing = true;
    log_complain(&ingest->warned, "cannot write to %s: %s; pushes get 503 until it passes",
                 ingest->sink->options->data, error->text);
    return r;
}

static int64_t take_clock_step_ms(struct ingest *ingest) {
    int64_t now_ns = clock_monotonic_ns(), gap_ns = now_ns - ingest->clock_moved_ns;
    ingest->clock_moved_ns = now_ns - gap_ns % NS_PER_MS;
    bool held = ingest->failing && now_ns - ingest->failed_ns < CLOCK_HOLD_NS;
    return held ? 0 : MIN(gap_ns, CLOCK_STEP_MAX_NS) / NS_PER_MS;
}

/* Moves the clocks, and stores the pushes from `first` up to `end`, which may be none. */
static int commit(struct ingest *ingest, struct request *first, const struct request *end) {
    struct group group = {
        .clocks = {sink_uptime_ms(ingest->sink), ingest->clocks.listening_ms + take_clock_step_ms(ingest)},
    };
    database_begin(ingest->database);
    group.writer = store_writer_new(ingest->database, &group.clocks, clock_wall_ms());
    for (struct request *push = first; push != end; push = push->next) {
        buffer_done(&push->reply);
        if (!request_drop_abandoned(push))
            put_push(ingest, &group, push);
    }
    ingest->totals.wanted |= store_writer_finish(group.writer);

    struct error error;
    int r = end_transaction(ingest, &error);
    if (r < 0) {
        for (struct request *push = first; push != end; push = push->next)
            if (push->status == MHD_HTTP_OK)
                request_refuse(push, MHD_HTTP_SERVICE_UNAVAILABLE, "cannot store reports: %s", error.text);
        return r;
    }
    ingest->clocks = group.clocks;
    _Atomic int64_t *stats = ingest->sink->stats.values;
    stats[STAT_COMMITS]++;
    stats[STAT_REPORTS] += group.accepted;
    stats[STAT_STALE_REPORTS] += group.stale;
    stats[STAT_REJECTED_REPORTS] += group.rejected;
    ingest->failing &= group.accepted == group.stale;
    if (!ingest->failing && clock_monotonic_ns() - ingest->failed_ns > RECOVERED_NS &&
        TAKE_VALUE(ingest->warned, false))
        log_info("writing to %s again", ingest->sink->options->data);
    return 0;
}

/* After a failure it takes the smallest step, which is the likeliest to fit on a full disk. */
static void apply_retention(struct ingest *ingest) {
    struct error error;
    int64_t step_ns = ingest->retention.failed ? 0 : MAX(RETENTION_STEP_NS, ingest->last_commit_ns);
    ingest->last_commit_ns = 0;
    database_begin(ingest->database);
    enum retention_outcome outcome =
        retention_step(ingest->database, &ingest->sink->options->retention, sink_uptime_ms(ingest->sink),
                       clock_monotonic_ns() + step_ns, &ingest->retention);
    int64_t used_bytes = database_used_bytes(ingest->database);
    ingest->last_deadline_ms = MAX(ingest->last_deadline_ms, record_upkeep_next_due_ms(ingest->database));
    int r = end_transaction(ingest, &error);
    bool again = r < 0 && !ingest->retention.failed;
    ingest->retention.failed = r < 0;
    if (r == -EBADMSG && ingest->retention.run != 0)
        APPEND(&ingest->retention.skipped, ingest->retention.run);
    if (again || (r == 0 && outcome == RETENTION_MORE))
        ingest->upkeep_due_ns = 0;
    if (r < 0)
        return;
    ingest->sink->stats.values[STAT_STORE_BYTES] = used_bytes;
    if (outcome == RETENTION_DONE)
        ingest->oversized = false;
    else if (outcome == RETENTION_STUCK)
        log_complain(&ingest->oversized, "the store is over --retention-size, and its runs are all in use");
}

static void do_upkeep(struct ingest *ingest, struct upkeep *upkeep) {
    int64_t began_ns = clock_monotonic_ns();
    if (!upkeep->wanted || began_ns < upkeep->allowed_ns)
        return;
    struct error error;
    database_begin(ingest->database);
    int64_t run = upkeep->step(ingest->database, began_ns + UPKEEP_STEP_NS);
    int r = end_transaction(ingest, &error);
    if (r == -EBADMSG && run != 0) {
        database_begin(ingest->database);
        upkeep->give_up(ingest->database, run);
        r = end_transaction(ingest, &error);
    }
    upkeep->wanted = r == 0 && run != 0;
    upkeep->allowed_ns = began_ns + (clock_monotonic_ns() - began_ns) * upkeep->time_parts;
}

static int64_t upkeep_due_ns(const struct upkeep *upkeep) {
    return upkeep->wanted ? upkeep->allowed_ns : INT64_MAX;
}

static void keep_up(struct ingest *ingest) {
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < ingest->upkeep_due_ns)
        return;
    ingest->upkeep_due_ns = now_ns + TICK_NS;
    bool wanted = ingest->clocks.listening_ms < ingest->last_deadline_ms ||
                  sink_uptime_ms(ingest->sink) - ingest->clocks.uptime_ms >= IDLE_SAVE_MS;
    if (wanted && now_ns - ingest->clock_moved_ns > TICK_NS / 2)
        commit(ingest, NULL, NULL);
    apply_retention(ingest);
    ingest->totals.wanted = ingest->records.wanted = true;
}

/* Returns how many there were. */
static size_t take_pushes(struct ingest *ingest, struct queue *queue) {
    struct request *pushes = queue_take(queue, SIZE_MAX);
    size_t count = 0, largest = 0;
    for (struct request *push = pushes; push; push = push->next, count++)
        largest = MAX(largest, push->body.length);
    int64_t began_ns = clock_monotonic_ns();
    if (pushes && commit(ingest, pushes, NULL) == -EBADMSG && count > 1)
        for (struct request *push = pushes; push; push = push->next)
            commit(ingest, push, push->next);
    ingest->last_commit_ns = clock_monotonic_ns() - began_ns;
    queue_put(&ingest->sink->answered, pushes);
    if (largest > LARGE_BODY_BYTES)
        malloc_trim(0);
    return count;
}

void *ingest_run(void *argument) {
    struct sink_thread *thread = argument;
    struct ingest ingest = {thread->sink,
                            thread->database,
                            thread->sink->started,
                            .clock_moved_ns = clock_monotonic_ns(),
                            .totals = {totals_upkeep_step, totals_upkeep_give_up, TOTALS_TIME_PARTS},
                            .records = {record_upkeep_step, record_upkeep_give_up, RECORDS_TIME_PARTS}};
    database_begin(ingest.database);
    ingest.last_deadline_ms = runs_last_deadline_ms(ingest.database);
    database_end(ingest.database, NULL);

    while (!queue_is_finished(thread->queue)) {
        thread->sink->settled_uptime_ms = sink_uptime_ms(thread->sink);
        keep_up(&ingest);
        do_upkeep(&ingest, &ingest.totals);
        do_upkeep(&ingest, &ingest.records);
        database_checkpoint(ingest.database);
        queue_wait(thread->queue, MIN(ingest.upkeep_due_ns,
                                      MIN(upkeep_due_ns(&ingest.totals), upkeep_due_ns(&ingest.records))));
        if (take_pushes(&ingest, thread->queue) > 1 || thread->queue->length > 0)
            nanosleep(&(struct timespec){.tv_nsec = GATHER_NS}, NULL);
    }
    commit(&ingest, NULL, NULL);
    free(ingest.retention.skipped.items);
    return NULL;
}
