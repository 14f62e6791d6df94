/* What the kernel tracer says of its own figures. It needs CAP_BPF and CAP_PERFMON, and skips without them.
 */
#include <sys/resource.h>
#include <unistd.h>

#include "collectors/bpf/tracer.h"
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_sweep_leaves_a_gap_in_the_slots_of_that_time),
        cmocka_unit_test(a_failed_mark_leaves_a_gap),
        cmocka_unit_test(a_failed_read_keeps_the_figures_and_calls_them_old),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
