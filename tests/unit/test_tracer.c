/* What the kernel tracer says of its own figures. It needs CAP_BPF and CAP_PERFMON, and skips without them.
 */
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/tree/tracker.h"
#include "kernel/bpf/tracer.h"
#include "tests/unit/unit.h"

static struct tracer *open_or_skip(void) {
    struct tracer *tracer = NULL;
    if (tracer_open(&tracer, &(struct error){0}) < 0)
        skip();
    return tracer;
}

static const char *gap_of(struct tracer *tracer, uint32_t slot) {
    struct traced traced;
    assert_int_equal(tracer_read(tracer, slot, &traced), 0);
    return traced.gap ?: "none";
}

/* Returns the limit from before. */
static rlim_t limit_files(rlim_t count) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, limit.rlim_max}), 0);
    return limit.rlim_cur;
}

TEST(a_failed_sweep_leaves_a_gap_in_the_slots_of_that_time) {
    struct tracer *tracer = open_or_skip();
    uint32_t earlier = tracer_add_slot(tracer);
    assert_int_equal(tracer_sweep(tracer), 0);
    assert_string_equal(gap_of(tracer, earlier), "none");

    rlim_t files = limit_files(0);
    int r = tracer_sweep(tracer);
    limit_files(files);
    assert_int_equal(r, -EMFILE);

    uint32_t later = tracer_add_slot(tracer);
    assert_int_equal(tracer_sweep(tracer), 0);
    assert_contains(gap_of(tracer, earlier), "could not update");
    assert_string_equal(gap_of(tracer, later), "none");
    tracer_close(tracer);
}

TEST(a_failed_mark_leaves_a_gap) {
    struct tracer *tracer = open_or_skip();
    uint32_t slot = tracer_add_slot(tracer);
    rlim_t files = limit_files(0);
    int r = tracer_mark(tracer, getpid(), slot, 0, 0);
    limit_files(files);
    assert_int_equal(r, -EMFILE);
    assert_contains(gap_of(tracer, slot), "could not update");
    tracer_close(tracer);
}

TEST(a_failed_read_keeps_the_figures_and_calls_them_old) {
    struct tracer *tracer = open_or_skip();
    uint32_t slot = tracer_add_slot(tracer);
    struct traced traced = {.cpu_wait_ns = 7};
    tracer_remove_slot(tracer, slot);
    assert_int_equal(tracer_read(tracer, slot, &traced), -ENOENT);
    assert_int_equal(traced.cpu_wait_ns, 7);
    assert_contains(traced.gap, "out of date");
    tracer_close(tracer);
}

#define CHILD_BYTES 12345

static void wait_for_byte(int fd) {
    if (recv(fd, &(char){0}, 1, 0) != 1)
        _exit(1);
}

static void send_byte(int fd) {
    if (send(fd, "", 1, 0) != 1)
        _exit(1);
}

/* Starts a worker that makes a child at the first byte from `ret_fd`. At the second byte, that child writes
 * CHILD_BYTES and both end. The kernel does not count send and recv as I/O. */
static pid_t start_worker(int *ret_fd) {
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    pid_t worker = fork();
    if (worker != 0) {
        close(fds[1]);
        *ret_fd = fds[0];
        return worker;
    }
    close(fds[0]);
    wait_for_byte(fds[1]);
    if (fork() != 0)
        _exit(wait(NULL) < 0);
    static const char block[CHILD_BYTES];
    send_byte(fds[1]);
    wait_for_byte(fds[1]);
    _exit(write(fds[1], block, sizeof(block)) < 0);
}

static void make_child(int fd) {
    send_byte(fd);
    wait_for_byte(fd);
}

/* Returns what the tracer has counted of the worker's writes. */
static int64_t end_worker(pid_t worker, int fd, struct tracer *tracer, uint32_t slot) {
    send_byte(fd);
    assert_int_equal(waitpid(worker, NULL, 0), worker);
    close(fd);
    struct traced traced;
    assert_int_equal(tracer_read(tracer, slot, &traced), 0);
    return traced.usage.of[USAGE_WRITE_BYTES];
}

TEST(a_child_born_between_a_mark_and_its_sweep_is_counted) {
    struct tracer *tracer = open_or_skip();
    uint32_t slot = tracer_add_slot(tracer);
    int fd;
    pid_t worker = start_worker(&fd);
    assert_int_equal(tracer_mark(tracer, worker, slot, MARK_FROM_START, 0), 1);
    make_child(fd);
    assert_int_equal(tracer_sweep(tracer), 0);
    assert_int_equal(end_worker(worker, fd, tracer, slot), CHILD_BYTES);
    tracer_close(tracer);
}

TEST(a_child_born_just_before_its_parent_is_adopted_is_counted) {
    if (access("/proc/thread-self/children", R_OK) < 0)
        skip();
    struct tracker tracker;
    struct tracer *tracer = open_or_skip();
    tracker_init(&tracker, 0);
    tracker.tracer = tracer;
    struct tree *tree = tracker_add_tree(&tracker, 0, 0);
    int fd;
    pid_t worker = start_worker(&fd);
    make_child(fd);
    assert_non_null(tracker_adopt(&tracker, tree, worker, 0, false));
    tracker_adopt_unmarked_children(&tracker);
    tracker_finish(&tracker, 1, false);
    assert_int_equal(end_worker(worker, fd, tracer, tree->slot), CHILD_BYTES);
    tracker_done(&tracker);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_sweep_leaves_a_gap_in_the_slots_of_that_time),
        cmocka_unit_test(a_failed_mark_leaves_a_gap),
        cmocka_unit_test(a_failed_read_keeps_the_figures_and_calls_them_old),
        cmocka_unit_test(a_child_born_between_a_mark_and_its_sweep_is_counted),
        cmocka_unit_test(a_child_born_just_before_its_parent_is_adopted_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
