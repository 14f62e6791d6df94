#include "sink/ingest.h"

#include <inttypes.h>
#include <malloc.h>
#include <microhttpd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/format/json_parts.h"
#include "sink/sink.h"
#include "sink/store/write.h"

#define TICK_NS NS_PER_S

/* A longer gap between commits means that the sink was stopped or stalled, which is no worker's fault. */
#define CLOCK_STEP_MAX_NS (2 * TICK_NS)

/* When pushes overlap, the next commit waits this long for more of them. A lone client never waits. */
#define GATHER_NS (2 * NS_PER_MS)

/* After a failed commit the clock stands until a report is stored again, or for this long: a disk that has no
 * room for pushes may still have room for the clock. */
#define CLOCK_HOLD_NS (300 * NS_PER_S)

#define LOST_INTERVALS 3
#define RETENTION_PAUSE_NS (10 * NS_PER_MS)
#define LARGE_BODY_BYTES (1 << 20)

struct ingest {
    struct sink *sink;
    struct database *database;
    int64_t clock_ms, last_deadline_ms; /* the sink's clock need not move past the last deadline */
    int64_t clock_moved_ns, failed_ns, upkeep_due_ns;
    bool failing, oversized;
};

/* One transaction. */
struct group {
    int64_t clock_ms, wall_ms;
    int64_t accepted, stale, rejected;
};

static void put_report(struct ingest *ingest, struct group *group, const struct report *report) {
    int64_t intervals_ms = MIN(report->report_interval_ms, INT64_MAX / LOST_INTERVALS) * LOST_INTERVALS;
    int64_t patience_ms = MAX(intervals_ms, ingest->sink->options->lost_after_ns / NS_PER_MS);
    int64_t deadline_ms = saturating_add(group->clock_ms, patience_ms);
    if (!store_put(ingest->database, report, deadline_ms, group->wall_ms))
        group->stale++;
    else if (report->state == REPORT_RUNNING)
        ingest->last_deadline_ms = MAX(ingest->last_deadline_ms, deadline_ms);
}

/* Writes the answer that holds if the commit succeeds. */
static void put_push(struct ingest *ingest, struct group *group, struct exchange *push) {
    CLEANUP(json_document_done) struct json_document document = {0};
    struct error error, first = {"\"reports\" is empty"};
    int r = json_document_open(push->body.data, push->body.length, PUSH_REPORTS_MAX, &document, &error);
    if (r < 0) {
        exchange_fail(push, r, &error);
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

static int end_transaction(struct ingest *ingest, struct error *error) {
    int r = database_end(ingest->database, error);
    if (r < 0) {
        ingest->sink->stats.values[STAT_FAILED_COMMITS]++;
        ingest->failed_ns = clock_monotonic_ns();
        log_complain(&ingest->failing, "cannot write to %s: %s; pushes get 503 until it passes",
                     ingest->sink->options->data, error->text);
    }
    return r;
}

static int64_t take_clock_step_ms(struct ingest *ingest) {
    int64_t now_ns = clock_monotonic_ns(), gap_ns = now_ns - ingest->clock_moved_ns;
    ingest->clock_moved_ns = now_ns - gap_ns % NS_PER_MS;
    bool held = ingest->failing && now_ns - ingest->failed_ns < CLOCK_HOLD_NS;
    return held ? 0 : MIN(gap_ns, CLOCK_STEP_MAX_NS) / NS_PER_MS;
}

/* Moves the clock, and stores a chain of pushes, which may be empty. */
static void commit(struct ingest *ingest, struct exchange *pushes) {
    database_begin(ingest->database);
    struct group group = {
        .clock_ms = store_advance_clock(ingest->database, take_clock_step_ms(ingest)),
        .wall_ms = clock_wall_ms(),
    };
    for (struct exchange *push = pushes; push; push = push->next)
        if (!exchange_drop_abandoned(push))
            put_push(ingest, &group, push);

    _Atomic int64_t *stats = ingest->sink->stats.values;
    stats[STAT_REJECTED_REPORTS] += group.rejected;
    struct error error;
    if (end_transaction(ingest, &error) < 0) {
        for (struct exchange *push = pushes; push; push = push->next)
            if (push->status == MHD_HTTP_OK)
                exchange_refuse(push, MHD_HTTP_SERVICE_UNAVAILABLE, "cannot store reports: %s", error.text);
        return;
    }
    ingest->clock_ms = group.clock_ms;
    stats[STAT_COMMITS]++;
    stats[STAT_REPORTS] += group.accepted;
    stats[STAT_STALE_REPORTS] += group.stale;
    if (group.accepted > group.stale && TAKE_VALUE(ingest->failing, false))
        log_info("writing to %s again", ingest->sink->options->data);
}

static void apply_retention(struct ingest *ingest) {
    struct error error;
    database_begin(ingest->database);
    enum retention_outcome outcome =
        retention_step(ingest->database, &ingest->sink->options->retention, clock_wall_ms());
    int64_t used_bytes = database_used_bytes(ingest->database);
    if (end_transaction(ingest, &error) < 0)
        return;
    ingest->sink->stats.values[STAT_STORE_BYTES] = used_bytes;
    if (outcome == RETENTION_MORE)
        ingest->upkeep_due_ns = clock_monotonic_ns() + RETENTION_PAUSE_NS;
    else if (outcome == RETENTION_DONE)
        ingest->oversized = false;
    else
        log_complain(&ingest->oversized, "the store is over --retention-size, and its runs are all in use");
}

static void keep_up(struct ingest *ingest) {
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < ingest->upkeep_due_ns)
        return;
    ingest->upkeep_due_ns = now_ns + TICK_NS;
    if (ingest->clock_ms < ingest->last_deadline_ms && now_ns - ingest->clock_moved_ns > TICK_NS / 2)
        commit(ingest, NULL);
    apply_retention(ingest);
}

/* Returns how many there were. */
static size_t take_pushes(struct ingest *ingest, struct queue *queue) {
    struct exchange *pushes = queue_take(queue, SIZE_MAX);
    size_t count = 0, largest = 0;
    for (struct exchange *push = pushes; push; push = push->next, count++)
        largest = MAX(largest, push->body.length);
    if (pushes)
        commit(ingest, pushes);
    queue_put(&ingest->sink->answered, pushes);
    if (largest > LARGE_BODY_BYTES)
        malloc_trim(0);
    return count;
}

void *ingest_run(void *argument) {
    struct sink_thread *thread = argument;
    struct ingest ingest = {thread->sink, thread->database, .clock_moved_ns = clock_monotonic_ns()};
    database_begin(ingest.database);
    ingest.last_deadline_ms = store_last_deadline_ms(ingest.database);
    database_end(ingest.database, NULL);

    while (!queue_is_finished(thread->queue)) {
        keep_up(&ingest);
        database_checkpoint(ingest.database);
        queue_wait(thread->queue, ingest.upkeep_due_ns);
        if (take_pushes(&ingest, thread->queue) > 1 || thread->queue->length > 0)
            nanosleep(&(struct timespec){.tv_nsec = GATHER_NS}, NULL);
    }
    return NULL;
}
