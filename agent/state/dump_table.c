#include "agent/state/dump_table.h"

#include <assert.h>
#include <uthash.h>

#include "core/base/text.h"

#define EARLIER_ATTEMPT "earlier"
#define ENDED_ATTEMPTS_MAX 256 /* shared among the workers; each keeps at least one */
#define ENDED_WORKERS_MAX 2000

struct dump_table_worker {
    struct packed_report *earlier;
    struct packed_list attempts; /* oldest first */
    UT_hash_handle hh;
    char key[]; /* the job, the run's id and the worker, each with its NUL */
};

static void remove_worker(struct dump_table *table, struct dump_table_worker *worker) {
    HASH_DEL(table->workers, worker);
    packed_list_done(&worker->attempts);
    packed_report_unref(worker->earlier);
    free(worker);
}

void dump_table_done(struct dump_table *table) {
    assert(table);
    while (table->workers)
        remove_worker(table, table->workers); // NOLINT(clang-analyzer-unix.Malloc): HASH_DEL moves the head
    buffer_done(&table->key);
}

static struct dump_table_worker *ensure_worker(struct dump_table *table, const struct report *report) {
    const char *const names[] = {report->job, report->run_id, report->worker};
    struct buffer *key = &table->key;
    buffer_truncate(key, 0);
    FOREACH (name, names, ELEMENTSOF(names))
        buffer_append(key, *name, strlen(*name) + 1);
    struct dump_table_worker *worker;
    HASH_FIND(hh, table->workers, key->data, key->length, worker);
    if (!worker) {
        worker = xcalloc(1, sizeof(*worker) + key->length);
        memcpy(worker->key, key->data, key->length);
        HASH_ADD_KEYPTR(hh, table->workers, worker->key, key->length, worker);
    }
    return worker;
}

void dump_table_put(struct dump_table *table, struct packed_report *report) {
    assert(table);
    assert(report);
    struct dump_table_worker *worker = ensure_worker(table, &report->head);
    FOREACH (attempt, worker->attempts.items, worker->attempts.count) {
        if (text_equal((*attempt)->head.attempt, report->head.attempt)) {
            packed_report_unref(*attempt);
            *attempt = packed_report_ref(report);
            return;
        }
    }
    APPEND(&worker->attempts, packed_report_ref(report));
}

static void add_to_earlier(struct dump_table_worker *worker, const struct packed_report *report) {
    CLEANUP(report_unrefp) struct report *sum = report_unpack(report);
    xreplace(&sum->attempt, EARLIER_ATTEMPT);
    sum->exit = (struct report_exit){0};
    step_list_done(&sum->steps);
    intern_replace(&sum->memory_peak.program, NULL);
    if (worker->earlier) {
        CLEANUP(report_unrefp) struct report *earlier = report_unpack(worker->earlier);
        sum->seq = saturating_add(sum->seq, earlier->seq);
        sum->started_ms = MIN(sum->started_ms, earlier->started_ms);
        sum->elapsed_ms = saturating_add(sum->elapsed_ms, earlier->elapsed_ms);
        series_map_merge(&sum->measures.counters, &earlier->measures.counters, series_map_add);
        series_map_merge(&sum->measures.peaks, &earlier->measures.peaks, series_map_raise);
        summary_map_merge(&sum->measures.summaries, &earlier->measures.summaries);
        program_map_merge(&sum->measures.programs, &earlier->measures.programs);
        program_map_trim(&sum->measures.programs, PROGRAMS_KEPT);
        text_map_update(&sum->measures.unavailable, &earlier->measures.unavailable);
        text_map_update(&sum->measures.approximate, &earlier->measures.approximate);
        text_map_update(&sum->measures.help, &earlier->measures.help);
    }
    packed_report_unref(worker->earlier);
    worker->earlier = report_pack(sum);
}

static size_t count_ended(const struct dump_table_worker *worker) {
    size_t ended = 0;
    FOREACH (attempt, worker->attempts.items, worker->attempts.count)
        ended += (*attempt)->head.state != REPORT_RUNNING;
    return ended;
}

static void sum_oldest_attempts(struct dump_table_worker *worker, size_t ended_max) {
    size_t ended = count_ended(worker), kept = 0;
    FOREACH (attempt, worker->attempts.items, worker->attempts.count) {
        if (ended > ended_max && (*attempt)->head.state != REPORT_RUNNING) {
            add_to_earlier(worker, *attempt);
            packed_report_unref(*attempt);
            ended--;
        } else {
            worker->attempts.items[kept++] = *attempt;
        }
    }
    worker->attempts.count = kept;
}

void dump_table_collect(struct dump_table *table, struct packed_list *reports) {
    assert(table);
    assert(reports);
    size_t workers = HASH_COUNT(table->workers), ended_workers = 0;
    for (const struct dump_table_worker *worker = table->workers; worker; worker = worker->hh.next)
        ended_workers += count_ended(worker) == worker->attempts.count;

    struct dump_table_worker *worker, *next;
    HASH_ITER (hh, table->workers, worker, next) {
        if (ended_workers > ENDED_WORKERS_MAX && count_ended(worker) == worker->attempts.count) {
            remove_worker(table, worker);
            ended_workers--;
            continue;
        }
        sum_oldest_attempts(worker, workers > 0 ? MAX(ENDED_ATTEMPTS_MAX / workers, 1) : 1);
        if (worker->earlier)
            APPEND(reports, packed_report_ref(worker->earlier));
        FOREACH (attempt, worker->attempts.items, worker->attempts.count)
            APPEND(reports, packed_report_ref(*attempt));
    }
}

size_t dump_table_count_workers(const struct dump_table *table) {
    assert(table);
    return HASH_COUNT(table->workers);
}
