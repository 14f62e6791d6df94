#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "core/base/cleanup.h"
#include "kernel/perf/perf_stream.h"
#include "tests/unit/unit.h"

/* Their starts and ends take 80 bytes each, and the largest ring has 256 KiB. */
#define THREADS_TO_OVERFLOW 4000

static struct perf_stream *follow_self(void) {
    struct perf_stream *stream = NULL;
    if (perf_stream_open(getpid(), &stream) < 0)
        skip();
    return stream;
}

static int open_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static void *do_nothing(void *argument) {
    return argument;
}

static bool is_whole_after(struct perf_stream *stream, int threads) {
    for (int i = 0; i < threads; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, do_nothing, NULL), 0);
        pthread_join(thread, NULL);
    }
    struct process_events events = {0};
    bool whole = perf_stream_read(stream, INT64_MAX, &events);
    assert_true(events.count > 0);
    free(events.items);
    return whole;
}

TEST(a_stream_holds_two_descriptors_however_many_cpus_there_are) {
    int before = open_descriptors();
    struct perf_stream *stream = follow_self();
    assert_int_equal(open_descriptors(), before + 2);
    assert_true(is_whole_after(stream, 10));
    perf_stream_close(stream);
    assert_int_equal(open_descriptors(), before);
}

TEST(a_loss_is_told_even_if_no_event_follows_it) {
    cpu_set_t one = {0};
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
    struct perf_stream *stream = follow_self();
    assert_false(is_whole_after(stream, THREADS_TO_OVERFLOW));
    perf_stream_close(stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_holds_two_descriptors_however_many_cpus_there_are),
        cmocka_unit_test(a_loss_is_told_even_if_no_event_follows_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
