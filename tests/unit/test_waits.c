#include "tests/unit/unit.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/wait.h>

#include "collectors/process/wait_split.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "kernel/procfs/reader.h"
#include "kernel/procfs/wait_parse.h"

#define MS NS_PER_MS
#define SOME_FD 40

/* Each blocks for good, with a pipe that stays silent as SOME_FD. */
static void block_in_read(void) {
    char byte;
    _exit((int)read(SOME_FD, &byte, 1));
}

static void block_in_empty_poll(void) {
    poll(NULL, 0, 1000000);
}

static void block_in_select(void) {
    fd_set set;
    FD_ZERO(&set);
    FD_SET(SOME_FD, &set);
    select(SOME_FD + 1, &set, NULL, NULL, NULL);
}

static void block_in_epoll(void) {
    epoll_wait(dup2(epoll_create1(0), SOME_FD + 1), &(struct epoll_event){0}, 1, 1000000);
}

static void expect_call(void (*block)(void), struct proc_syscall expected) {
    pid_t child = fork();
    if (child == 0) {
        int ends[2];
        if (pipe(ends) == 0 && dup2(ends[0], SOME_FD) >= 0)
            block();
        _exit(1);
    }
    char text[PROC_LINE_MAX];
    struct proc_syscall call = {BLOCKED_UNKNOWN};
    for (int64_t until_ns = clock_monotonic_ns() + 60 * NS_PER_S;
         call.blocked_in == BLOCKED_UNKNOWN && clock_monotonic_ns() < until_ns; usleep(1000))
        if (proc_read(child, "syscall", NULL, text, sizeof(text)) > 0)
            proc_syscall_parse(text, &call);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_int_equal(call.blocked_in, expected.blocked_in);
    assert_int_equal(call.fd, expected.fd);
    assert_int_equal(call.timed, expected.timed);
}

TEST(a_real_call_gives_its_descriptor_and_timeout) {
    expect_call(block_in_read, (struct proc_syscall){BLOCKED_DESCRIPTOR, SOME_FD});
    expect_call(block_in_empty_poll, (struct proc_syscall){BLOCKED_SLEEP, -1, true});
    expect_call(block_in_select, (struct proc_syscall){BLOCKED_POLL, SOME_FD});
    expect_call(block_in_epoll, (struct proc_syscall){BLOCKED_EPOLL, SOME_FD + 1, true});
}

TEST(text_that_names_no_call_is_told_apart) {
    struct proc_syscall call;
    assert_int_equal(proc_syscall_parse("running\n", &call), -EAGAIN);
    assert_int_equal(proc_syscall_parse("", &call), -EBADMSG);
    assert_int_equal(proc_syscall_parse("0 0x3 0x7f", &call), -EBADMSG);
    assert_int_equal(proc_syscall_parse("-1 0x7ffd636f3a10 0x7f7c0f4e7b60\n", &call), 0);
    assert_int_equal(call.blocked_in, BLOCKED_UNKNOWN);
    assert_int_equal(proc_wchan_parse("0"), BLOCKED_UNKNOWN);
    assert_int_equal(proc_wchan_parse("futex_do_wait"), BLOCKED_FUTEX);
    assert_int_equal(proc_wchan_parse("poll_schedule_timeout.constprop.0"), BLOCKED_POLL);
}

static uint64_t seed = 1;

static int64_t random_below(int64_t limit) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(seed >> 16) % limit;
}

static struct split_look random_look(void) {
    return (struct split_look){(enum wall_state)random_below(WALL_STATES), (unsigned)random_below(9),
                               (unsigned)random_below(3)};
}

TEST(the_states_add_up_and_never_fall_whatever_the_counters_say) {
    struct wait_split split = {0};
    int64_t elapsed_ns = 0;
    for (int window = 0; window < 20000; window++) {
        for (int64_t looks = random_below(4); looks > 0; looks--) {
            int64_t span_ns = random_below(NS_PER_S);
            wait_split_add(&split, random_look(), random_look(), span_ns);
            elapsed_ns += span_ns;
        }
        int64_t most_ns = 1 + random_below(4 * NS_PER_S), sum_ns = 0;
        struct window_counts counts = {random_below(most_ns), random_below(most_ns), random_below(most_ns),
                                       random_below(most_ns), random_below(most_ns), random_below(most_ns)};
        struct wait_split before = split;
        wait_split_close(&split, &counts);
        for (size_t i = 0; i < WALL_STATES; i++) {
            assert_true(split.total_ns[i] >= before.total_ns[i]);
            sum_ns += split.total_ns[i];
        }
        assert_int_equal(sum_ns, elapsed_ns);
    }
}

/* A tree whose threads all work for 30% of each second, and that gets one look a second. */
static double share_of_network(unsigned threads, bool followed) {
    struct wait_split split = {0};
    struct split_look last = {WALL_NETWORK};
    for (int second = 0; second < 2000; second++) {
        struct split_look look = {random_below(10) < 3 ? WALL_RUNNING : WALL_NETWORK, threads, 1};
        wait_split_add(&split, TAKE_VALUE(last, look), look, NS_PER_S);
        int64_t cpu_ns = 300 * MS * threads;
        wait_split_close(&split, &(struct window_counts){cpu_ns, followed ? cpu_ns : 0,
                                                         .busiest_ns = followed ? 300 * MS : 0});
    }
    return (double)split.total_ns[WALL_NETWORK] / (2000 * NS_PER_S);
}

TEST(few_looks_do_not_bias_the_shares) {
    assert_float_equal(share_of_network(1, true), 0.7, 0.001);
    assert_float_equal(share_of_network(1, false), 0.7, 0.05);
    assert_float_equal(share_of_network(4, true), 0.7, 0.05);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_call_gives_its_descriptor_and_timeout),
        cmocka_unit_test(text_that_names_no_call_is_told_apart),
        cmocka_unit_test(the_states_add_up_and_never_fall_whatever_the_counters_say),
        cmocka_unit_test(few_looks_do_not_bias_the_shares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
