#include "collectors/plugin/scrape.h"

#include <assert.h>
#include <math.h>
#include <sys/timerfd.h>

#include "collectors/plugin/command.h"
#include "collectors/plugin/safe_links.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/offload.h"
#include "core/base/units.h"
#include "core/http/client.h"

/* Over all workers, which bounds the descriptors and processes that plug-ins take. */
#define RUNNING_MAX 16

/* How long a scrape that has been told to stop is given to do so. */
#define STOP_NS (200 * NS_PER_MS)

/* A file's time stamp lags the clock by up to a scheduler's tick. */
#define STAMP_GRAIN_MS 10

struct scrape {
    struct scrape_source source;
    struct exposition exposition;
    struct error error;
    int result;

    /* Under the lock. */
    bool finished, cancelled, abandoned;
    int64_t deadline_ns; /* 0 while it waits for its turn */
    int stop_fd;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_free = PTHREAD_COND_INITIALIZER, finished = PTHREAD_COND_INITIALIZER;
static unsigned running;

void scrape_source_done(struct scrape_source *source) {
    assert(source);
    free(TAKE_POINTER(source->target));
    text_map_done(&source->variables);
    http_options_done(&source->http);
}

static void destroy(struct scrape *scrape) {
    scrape_source_done(&scrape->source);
    exposition_done(&scrape->exposition);
    free(scrape);
}

/* It is found first, and opened only if it is plain: merely opening a device can have effects. */
static int fetch_file(const char *path, struct buffer *text, double *ret_written_ms, struct error *error) {
    struct stat status;
    CLEANUP_CLOSE int fd = safe_links_follow(path, &status, error);
    if (fd < 0)
        return fd;
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EINVAL, "%s is not a plain file", path);
    *ret_written_ms = (double)status.st_mtim.tv_sec * 1000 + (double)status.st_mtim.tv_nsec / NS_PER_MS;
    CLEANUP_FREE char *found = xasprintf("/proc/self/fd/%d", fd);
    int r = file_read(found, EXPOSITION_BYTES_MAX, text);
    return r < 0 ? error_set(error, r, "cannot read %s: %m", path) : 0;
}

static int fetch_url(const struct scrape_source *source, int stop_fd, struct buffer *text,
                     struct error *error) {
    CLEANUP(http_client_freep) struct http_client *client = http_client_new(&source->http, stop_fd);
    CLEANUP(http_response_done) struct http_response response = {0};
    const struct http_request request = {
        .url = source->target,
        .headers = (const char *const[]){"Accept: text/plain;version=0.0.4", NULL},
        .reply_bytes_max = EXPOSITION_BYTES_MAX,
    };
    int r = http_client_send(client, &request, &response, error);
    if (r < 0)
        return r;
    if (response.status != 200) {
        http_response_explain(&response, error);
        return -EPROTO;
    }
    *text = TAKE_VALUE(response.body, (struct buffer){0});
    return 0;
}

static int describe_timeout(const struct scrape *scrape, int code, struct error *error) {
    return error_set(error, code, "it took longer than its timeout of %s, and was cut off",
                     units_duration((double)scrape->source.timeout_ns).text);
}

static int fetch_and_parse(struct scrape *scrape) {
    const struct scrape_source *source = &scrape->source;
    struct error *error = &scrape->error;
    CLEANUP(buffer_done) struct buffer text = {0};
    double written_ms = INFINITY;
    int r;
    if (source->kind == SCRAPE_COMMAND)
        r = command_capture(source->target, &source->variables, scrape->stop_fd, EXPOSITION_BYTES_MAX, &text,
                            error);
    else if (source->kind == SCRAPE_FILE)
        r = fetch_file(source->target, &text, &written_ms, error);
    else
        r = fetch_url(source, scrape->stop_fd, &text, error);

    if (r == -ECANCELED)
        return describe_timeout(scrape, -ETIMEDOUT, error);
    if (r == -EFBIG)
        return error_set(error, r, "it gave more than the limit of %s, and was cut off",
                         units_bytes(EXPOSITION_BYTES_MAX).text);
    if (r < 0 || text.length == 0 ||
        (r = exposition_parse(text.data, text.length, &scrape->exposition, error)) < 0)
        return r;
    if (scrape->exposition.counters.count > 0 && written_ms + STAMP_GRAIN_MS < (double)source->since_ms)
        return error_set(error, -ESTALE, "%s is older than the worker, so its counters are an earlier one's",
                         source->target);
    return 0;
}

static int stop_at(struct scrape *scrape, int64_t deadline_ns) {
    scrape->deadline_ns = deadline_ns;
    struct itimerspec when = {.it_value = clock_timespec(deadline_ns)};
    return timerfd_settime(scrape->stop_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

/* A read of a file cannot be stopped, so it takes no turn: a few on a dead server would hold them all. */
static void *run(void *argument) {
    struct scrape *scrape = argument;
    bool takes_turn = scrape->source.kind != SCRAPE_FILE;
    pthread_mutex_lock(&lock);
    while (takes_turn && running == RUNNING_MAX)
        pthread_cond_wait(&turn_free, &lock);
    running += takes_turn;

    scrape->stop_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (scrape->stop_fd < 0 ||
        stop_at(scrape, saturating_add(clock_monotonic_ns(), scrape->source.timeout_ns)) < 0) {
        scrape->result = error_set(&scrape->error, -errno, "cannot make a timer: %m");
    } else if (!scrape->cancelled) {
        pthread_mutex_unlock(&lock);
        scrape->result = fetch_and_parse(scrape);
        pthread_mutex_lock(&lock);
    }

    closep(&scrape->stop_fd);
    running -= takes_turn;
    scrape->finished = true;
    if (scrape->abandoned)
        destroy(scrape);
    pthread_cond_signal(&turn_free);
    pthread_cond_broadcast(&finished);
    pthread_mutex_unlock(&lock);
    return NULL;
}

struct scrape *scrape_start(struct scrape_source source) {
    struct scrape *scrape = NEW(struct scrape);
    *scrape = (struct scrape){.source = source, .stop_fd = -1};
    pthread_t thread;
    int r = thread_start(&thread, run, scrape);
    if (r == 0) {
        pthread_detach(thread);
    } else {
        scrape->result = error_set(&scrape->error, r, "cannot start a thread: %m");
        scrape->finished = true;
    }
    return scrape;
}

static void await(const struct scrape *scrape, int64_t deadline_ns) {
    struct timespec until = clock_timespec(deadline_ns);
    while (!scrape->finished && deadline_ns > 0 &&
           pthread_cond_clockwait(&finished, &lock, CLOCK_MONOTONIC, &until) == 0) {
    }
}

int scrape_finish(struct scrape *scrape, int64_t deadline_ns, struct exposition *ret, struct error *error) {
    assert(scrape);
    assert(ret);
    pthread_mutex_lock(&lock);
    await(scrape, deadline_ns);
    bool done = scrape->finished;
    bool stuck = scrape->deadline_ns > 0 && clock_monotonic_ns() - STOP_NS > scrape->deadline_ns;
    pthread_mutex_unlock(&lock);
    if (!done)
        return stuck ? describe_timeout(scrape, -ETIME, error) : -EINPROGRESS;
    if (scrape->result < 0)
        return error_set(error, -EIO, "%s", scrape->error.text);
    *ret = TAKE_VALUE(scrape->exposition, (struct exposition){0});
    return 0;
}

void scrape_free(struct scrape *scrape) {
    if (!scrape)
        return;
    pthread_mutex_lock(&lock);
    scrape->cancelled = true;
    /* The agent may be about to exit, and must not leave a command behind. */
    if (scrape->stop_fd >= 0 && stop_at(scrape, 1) == 0 && scrape->source.kind == SCRAPE_COMMAND)
        await(scrape, clock_monotonic_ns() + STOP_NS);
    scrape->abandoned = true;
    if (scrape->finished)
        destroy(scrape);
    pthread_mutex_unlock(&lock);
}
