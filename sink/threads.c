#include "sink/threads.h"

#include <assert.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "core/base/log.h"
#include "core/base/offload.h"
#include "sink/ingest.h"
#include "sink/routes/routes.h"
#include "sink/store/totals_upkeep.h"

/* A scrape is bulk work, and gives way when cores are short. On Linux a thread has its own niceness. */
#define SCRAPE_NICENESS 5

/* The writer is first: it makes the store, and as the last to close it folds the log into the file. */
static const enum thread_role thread_roles[SINK_THREADS] = {ROLE_WRITER, ROLE_READER, ROLE_READER,
                                                            ROLE_SCRAPER};

static void *answer_reads(void *argument) {
    struct sink_thread *thread = argument;
    if (thread->queue == &thread->sink->queues[ROLE_SCRAPER])
        setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + SCRAPE_NICENESS);
    while (!queue_is_finished(thread->queue)) {
        queue_wait(thread->queue, INT64_MAX);
        struct request *request = queue_take(thread->queue, 1);
        if (request && !request_drop_abandoned(request))
            route_answer(thread->sink, thread->database, request);
        queue_put(&thread->sink->answered, request);
    }
    return NULL;
}

static int open_store(struct sink *sink, struct database **ret, struct error *error) {
    int r = database_open_writer(sink->options->data, ret, error);
    if (r < 0)
        return r;
    database_begin(*ret);
    bool sound = store_clocks_load(*ret, &sink->started);
    if (!sound) {
        store_clocks_save(*ret, &sink->started);
        totals_upkeep_withdraw_all(*ret);
    }
    r = database_end(*ret, error);
    if (r < 0)
        return error_wrap(error, r, "cannot use the store in %s: ", sink->options->data);
    if (!sound)
        log_warning("the store's clock was damaged; it goes on from the last report");
    sink->started_ns = clock_monotonic_ns();
    sink->settled_uptime_ms = sink->started.uptime_ms;
    return 0;
}

int sink_start(struct sink *sink, const struct sink_options *options, struct error *error) {
    assert(sink && options);
    *sink = (struct sink){.options = options, .stats = STATS_EMPTY};
    FOREACH (queue, sink->queues, ROLE_QUEUES)
        queue_init(queue, -1);
    queue_init(&sink->answered, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (sink->answered.event_fd < 0)
        return error_set(error, -errno, "cannot make an eventfd: %m");

    for (size_t i = 0; i < SINK_THREADS; i++) {
        struct sink_thread *thread = &sink->threads[i];
        bool writes = thread_roles[i] == ROLE_WRITER;
        *thread = (struct sink_thread){sink, &sink->queues[thread_roles[i]]};
        int r = writes ? open_store(sink, &thread->database, error)
                       : database_open_reader(options->data, &thread->database, error);
        if (r < 0)
            return r;
        r = thread_start(&thread->id, writes ? ingest_run : answer_reads, thread);
        if (r < 0)
            return error_set(error, r, "cannot start a thread: %m");
        thread->started = true;
    }
    return 0;
}

void sink_stop(struct sink *sink) {
    assert(sink);
    FOREACH (queue, sink->queues, ROLE_QUEUES)
        queue_close(queue);
    FOREACH (thread, sink->threads, SINK_THREADS)
        if (TAKE_VALUE(thread->started, false))
            pthread_join(thread->id, NULL);
}

void sink_done(struct sink *sink) {
    assert(sink);
    sink_stop(sink);
    for (size_t i = SINK_THREADS; i-- > 0;)
        database_closep(&sink->threads[i].database);
    closep(&sink->answered.event_fd);
    stats_done(&sink->stats);
}
