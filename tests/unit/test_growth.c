#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/model/growth.h"

#define MIB (INT64_C(1) << 20)

/* The lengths straddle the points where slices are merged, and where they stop widening. */
static const int64_t lengths[] = {12, 24, 25, 26, 49, 100, 1000, 300000};

/* One reading a second. */
static int64_t rate_of(int64_t (*shape)(int64_t second, int64_t length), int64_t length) {
    CLEANUP(growth_done) struct growth growth = {0};
    for (int64_t second = 0; second < length; second++)
        growth_observe(&growth, (second + 1) * NS_PER_S, shape(second, length));
    int64_t rate;
    return growth_rate(&growth, &rate) ? rate : -1;
}

static int64_t leak(int64_t second, int64_t length) {
    return second == length - 1 ? MIB : 50 * MIB + second * 4 * MIB;
}

static int64_t leak_then_slow_exit(int64_t second, int64_t length) {
    int64_t seconds_left = length - second;
    return seconds_left < length / 12 ? MIB + second * 4096 : 50 * MIB + second * 4 * MIB;
}

static int64_t load_then_free(int64_t second, int64_t length) {
    return second < length * 2 / 3 ? 50 * MIB + second * 4 * MIB : 50 * MIB;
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

static int64_t level(UNUSED int64_t second, UNUSED int64_t length) {
    return 100 * MIB;
}

static int64_t level_then_leak(int64_t second, int64_t length) {
    return 100 * MIB + MAX(second - length / 4, 0) * 4 * MIB;
}

static int64_t uneven_then_leak(int64_t second, int64_t length) {
    return level_then_leak(second, length) + (second == 1);
}

TEST(a_leak_gives_its_rate_whatever_the_last_reading) {
    FOREACH (length, lengths, ELEMENTSOF(lengths))
        assert_in_range(rate_of(leak, *length), 4 * MIB - 1, 4 * MIB + 1);
    assert_in_range(rate_of(leak_then_slow_exit, 1000), 4 * MIB - 1, 4 * MIB + 1);
    assert_in_range(rate_of(leak_under_sawtooth, 1000), 4 * MIB - 1, 4 * MIB + 1);
}

TEST(slices_that_were_only_counted_give_the_rate_that_stored_ones_do) {
    int64_t rate = rate_of(uneven_then_leak, 1000);
    assert_in_range(rate, 3 * MIB, 4 * MIB - 1000); /* the level part is in the fit */
    assert_in_range(rate_of(level_then_leak, 1000), rate - 1000, rate + 1000);
}

TEST(other_shapes_are_not_growth) {
    int64_t (*const shapes[])(int64_t, int64_t) = {level, sawtooth, warm_up, step, creep, load_then_free};
    FOREACH (shape, shapes, ELEMENTSOF(shapes))
        FOREACH (length, lengths, ELEMENTSOF(lengths))
            assert_int_equal(rate_of(*shape, *length), 0);
}

TEST(a_few_readings_give_no_verdict) {
    assert_int_equal(rate_of(leak, 8), -1);
}

/* It leaks at 4 MiB a second on average: half as fast at night, and half as fast again by day. */
static int64_t leak_by_load(int64_t second, UNUSED int64_t length) {
    double radians_a_second = 2 * M_PI / 86400;
    return (int64_t)(4 * MIB *
                     ((double)second + 0.5 * sin((double)second * radians_a_second) / radians_a_second));
}

TEST(a_leak_that_follows_the_days_load_is_found) {
    assert_in_range(rate_of(leak_by_load, 86400), 3 * MIB, 5 * MIB);
}

/* Takes every `stride`th reading, from the `first`, as an agent with a longer interval would have. */
static int64_t replay(const char *readings, int stride, int first) {
    CLEANUP(growth_done) struct growth growth = {0};
    char *end;
    for (int index = 0;; index++, readings = end) {
        int64_t kib = strtoll(readings, &end, 10);
        if (end == readings)
            break;
        if (index % stride == first && kib > 0)
            growth_observe(&growth, index * 250 * NS_PER_MS, kib * 1024);
    }
    int64_t rate;
    return growth_rate(&growth, &rate) ? rate : 0;
}

TEST(recorded_workloads_get_the_right_verdict_at_intervals_up_to_the_default) {
    FILE *file = fopen("tests/data/footprints.txt", "re");
    assert_non_null(file);
    char *line = NULL;
    size_t size = 0;
    int healthy = 0, leaks = 0, wrong = 0;
    while (getline(&line, &size, file) > 0) {
        if (*line == '#')
            continue;
        char *readings = line;
        const char *name = strsep(&readings, " ");
        int64_t truth = strtoll(readings, &readings, 10) * 1024;
        *(truth > 0 ? &leaks : &healthy) += 1;
        for (int stride = 1; stride <= 4; stride *= 2) {
            for (int first = 0; first < stride; first++) {
                int64_t rate = replay(readings, stride, first);
                if (llabs(rate - truth) <= truth / 5)
                    continue;
                print_error("%s, every %d ms: %.2f MiB/s\n", name, stride * 250, (double)rate / (double)MIB);
                wrong++;
            }
        }
    }
    free(line);
    fclose(file);
    assert_true(healthy >= 15 && leaks >= 10);
    assert_int_equal(wrong, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_gives_its_rate_whatever_the_last_reading),
        cmocka_unit_test(slices_that_were_only_counted_give_the_rate_that_stored_ones_do),
        cmocka_unit_test(other_shapes_are_not_growth),
        cmocka_unit_test(a_few_readings_give_no_verdict),
        cmocka_unit_test(a_leak_that_follows_the_days_load_is_found),
        cmocka_unit_test(recorded_workloads_get_the_right_verdict_at_intervals_up_to_the_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
