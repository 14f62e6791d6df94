#include "tests/unit/unit.h"

#include "core/base/clock.h"
#include "core/model/growth.h"

#define MIB (INT64_C(1) << 20)

/* The lengths straddle the points where slices are merged, and where they stop widening. */
static const int64_t lengths[] = {12, 24, 25, 26, 49, 100, 1000, 300000};

/* One reading a second. */
static int64_t rate_of(int64_t (*shape)(int64_t second, int64_t length), int64_t length) {
    struct growth growth = {0};
    for (int64_t second = 0; second < length; second++)
        growth_observe(&growth, (second + 1) * NS_PER_S, shape(second, length));
    int64_t rate;
    return growth_rate(&growth, &rate) ? rate : -1;
}

static int64_t leak(int64_t second, int64_t length) {
    return second == length - 1 ? MIB : 50 * MIB + second * 4 * MIB;
}

static int64_t sawtooth(int64_t second, UNUSED int64_t length) {
    return 100 * MIB + second % 5 * 80 * MIB;
}

static int64_t leak_under_sawtooth(int64_t second, int64_t length) {
    return sawtooth(second, length) + second * 4 * MIB;
}

static int64_t warm_up(int64_t second, int64_t length) {
    return MIB + 900 * MIB * MIN(second, length / 2) / length;
}

static int64_t step(int64_t second, int64_t length) {
    return second < length * 2 / 3 ? 100 * MIB : 900 * MIB;
}

static int64_t creep(int64_t second, int64_t length) {
    return 4000 * MIB + 40 * MIB * second / length;
}

TEST(a_leak_gives_its_rate_whatever_the_last_reading) {
    FOREACH (length, lengths, ELEMENTSOF(lengths))
        assert_in_range(rate_of(leak, *length), 4 * MIB - 1, 4 * MIB + 1);
    assert_in_range(rate_of(leak_under_sawtooth, 1000), 4 * MIB - 1, 4 * MIB + 1);
}

TEST(other_shapes_are_not_growth) {
    int64_t (*const shapes[])(int64_t, int64_t) = {sawtooth, warm_up, step, creep};
    FOREACH (shape, shapes, ELEMENTSOF(shapes))
        FOREACH (length, lengths, ELEMENTSOF(lengths))
            assert_int_equal(rate_of(*shape, *length), 0);
}

TEST(a_few_readings_give_no_verdict) {
    assert_int_equal(rate_of(leak, 8), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_gives_its_rate_whatever_the_last_reading),
        cmocka_unit_test(other_shapes_are_not_growth),
        cmocka_unit_test(a_few_readings_give_no_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
