#include "core/base/offload.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"

#define STUCK_NS (20 * NS_PER_MS)
#define THREADS_MAX 256

struct offload {
    void (*run)(void *);
    void (*release)(void *);
    void *argument;
    enum {
        QUEUED,
        RUNNING,
        FINISHED,
        ABANDONED,
    } state;
    struct offload *prev, *next;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t queued, finished;
    struct offload *queue;
    unsigned threads, idle;
    int64_t progress_ns; /* when a call or a thread last began */
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};

static atomic_uint refused_threads;

unsigned thread_refusals(void) {
    return refused_threads;
}

int thread_start(pthread_t *ret, void *(*run)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int r = -pthread_create(ret, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    refused_threads += r == -EAGAIN;
    return r;
}

static void destroy(struct offload *offload) {
    if (offload->release)
        offload->release(offload->argument);
    free(offload);
}

static void *serve(UNUSED void *unused) {
    pthread_mutex_lock(&pool.lock);
    while (pool.queue || pool.idle == 0) {
        pool.idle++;
        while (!pool.queue)
            pthread_cond_wait(&pool.queued, &pool.lock);
        pool.idle--;

        struct offload *offload = pool.queue;
        DL_DELETE(pool.queue, offload);
        offload->state = RUNNING;
        pool.progress_ns = clock_monotonic_ns();
        pthread_mutex_unlock(&pool.lock);
        offload->run(offload->argument);
        pthread_mutex_lock(&pool.lock);

        if (offload->state == ABANDONED) {
            pthread_mutex_unlock(&pool.lock);
            destroy(offload);
            pthread_mutex_lock(&pool.lock);
        } else {
            offload->state = FINISHED;
            pthread_cond_broadcast(&pool.finished);
        }
    }
    pool.threads--;
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

static void add_thread_if_stuck(void) {
    if (!pool.queue || pool.idle > 0 || pool.threads >= THREADS_MAX)
        return;
    int64_t now_ns = clock_monotonic_ns();
    pthread_t thread;
    if ((pool.threads == 0 || now_ns - pool.progress_ns >= STUCK_NS) &&
        thread_start(&thread, serve, NULL) == 0) {
        pthread_detach(thread);
        pool.threads++;
        pool.progress_ns = now_ns;
    }
}

struct offload *offload_start(void (*run)(void *), void (*release)(void *), void *argument) {
    struct offload *offload = NEW(struct offload);
    *offload = (struct offload){run, release, argument, QUEUED};
    pthread_mutex_lock(&pool.lock);
    DL_APPEND(pool.queue, offload);
    add_thread_if_stuck();
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_signal(&pool.queued);
    return offload;
}

bool offload_wait(struct offload *offload, int64_t deadline_ns) {
    assert(offload);
    pthread_mutex_lock(&pool.lock);
    while (offload->state != FINISHED) {
        add_thread_if_stuck();
        int64_t now_ns = clock_monotonic_ns();
        if (now_ns >= deadline_ns)
            break;
        struct timespec until = clock_timespec(MIN(deadline_ns, now_ns + STUCK_NS));
        pthread_cond_clockwait(&pool.finished, &pool.lock, CLOCK_MONOTONIC, &until);
    }
    bool finished = offload->state == FINISHED;
    pthread_mutex_unlock(&pool.lock);
    return finished;
}

void offload_release(struct offload *offload) {
    if (!offload)
        return;
    pthread_mutex_lock(&pool.lock);
    bool running = offload->state == RUNNING;
    if (offload->state == QUEUED)
        DL_DELETE(pool.queue, offload);
    offload->state = ABANDONED;
    pthread_mutex_unlock(&pool.lock);
    if (!running)
        destroy(offload);
}
