/* The laws of the resource algebra, on seeded random allocations. */
#include "tests/unit/unit.h"

#include "core/analysis/request.h"
#include "core/base/cleanup.h"
#include "core/resource/fit.h"
#include "core/resource/spec.h"

#define ROUNDS 3000
#define SCOPED CLEANUP(allocation_done) struct allocation

static struct device known[] = {{"gpu", 3}, {"host", 1}, {"tpu", 2}};
static const struct device_list devices = {known, ELEMENTSOF(known)};
static unsigned short seed[3] = {7, 11, 13};
static struct error error;

static int below(int limit) {
    return (int)(nrand48(seed) % limit);
}

/* Not normalized: it has zeros, and the host's entries go either way. */
static struct allocation random_raw(int entries_max, int quantity_max) {
    struct allocation allocation = {0};
    for (int left = below(entries_max + 1); left > 0; left--) {
        const struct device *device = &known[below(ELEMENTSOF(known))];
        struct resource resource = {.instance = below(device->instances + 1) - 1};
        memcpy(resource.device, device->key, strlen(device->key));
        resource.kind[0] = (char)('a' + below(2));
        allocation_set(&allocation, &resource, below(quantity_max + 1));
    }
    return allocation;
}

static struct allocation random_normal(int entries_max, int quantity_max) {
    struct allocation allocation = random_raw(entries_max, quantity_max);
    allocation_normalize(&allocation, &devices);
    return allocation;
}

static struct allocation copy_of(const struct allocation *from) {
    struct allocation copy = {0};
    allocation_copy(&copy, from);
    return copy;
}

static struct allocation sum_of(const struct allocation *a, const struct allocation *b) {
    struct allocation sum = copy_of(a);
    assert_int_equal(allocation_add(&sum, b, NULL), 0);
    return sum;
}

static struct allocation worst_case_of(const struct allocation *from) {
    struct allocation bound = copy_of(from);
    assert_int_equal(allocation_overbind(&bound, &devices, NULL), 0);
    return bound;
}

static bool are_equal(const struct allocation *a, const struct allocation *b) {
    SCOPED left = copy_of(a), right = copy_of(b);
    allocation_normalize(&left, &devices);
    allocation_normalize(&right, &devices);
    FOREACH (entry, left.items, left.count)
        if (allocation_get(&right, &entry->resource) != entry->quantity)
            return false;
    return left.count == right.count;
}

static bool is_bound(const struct allocation *allocation) {
    FOREACH (entry, allocation->items, allocation->count)
        if (entry->resource.instance == RESOURCE_UNBOUND)
            return false;
    return true;
}

#define assert_same(a, b) assert_true(are_equal((a), (b)))

TEST(normalizing_drops_zeros_binds_the_host_and_keeps_equality) {
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED raw = random_raw(6, 3), normal = copy_of(&raw);
        allocation_normalize(&normal, &devices);
        assert_same(&raw, &normal);
        assert_int_equal(allocation_validate(&normal, &devices, NULL), 0);
        FOREACH (entry, normal.items, normal.count) {
            assert_true(entry->quantity > 0);
            assert_true(strcmp(entry->resource.device, "host") != 0 || entry->resource.instance == 0);
        }
        struct resource extra = {"gpu", "a", below(4) - 1};
        allocation_set(&normal, &extra, allocation_get(&normal, &extra) + 1);
        assert_false(are_equal(&raw, &normal));
    }
}

TEST(adding_commutes_associates_and_is_undone_by_subtracting) {
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED a = random_normal(6, 9), b = random_normal(6, 9), c = random_normal(6, 9);
        SCOPED ab = sum_of(&a, &b), ba = sum_of(&b, &a), bc = sum_of(&b, &c);
        SCOPED left = sum_of(&ab, &c), right = sum_of(&a, &bc);
        assert_same(&ab, &ba);
        assert_same(&left, &right);
        FOREACH (entry, ab.items, ab.count)
            assert_int_equal(entry->quantity,
                             allocation_get(&a, &entry->resource) + allocation_get(&b, &entry->resource));
        assert_int_equal(allocation_subtract(&ab, &b, NULL), 0);
        assert_same(&ab, &a);
    }
}

TEST(subtracting_too_much_fails_and_changes_nothing) {
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED a = random_normal(12, 9), b = random_normal(2, 5), rest = copy_of(&a);
        bool possible = true;
        FOREACH (entry, b.items, b.count)
            possible &= allocation_get(&a, &entry->resource) >= entry->quantity;
        assert_int_equal(allocation_subtract(&rest, &b, NULL), possible ? 0 : -ERANGE);
        if (possible)
            allocation_add(&rest, &b, NULL);
        assert_same(&rest, &a);
    }
}

TEST(overflow_is_an_error_and_changes_nothing) {
    SCOPED large = {0};
    assert_int_equal(allocation_parse("gpu:a=1,gpu:b=4EiB,gpu/2:b=4EiB", &large, NULL), 0);
    SCOPED same = copy_of(&large);
    assert_int_equal(allocation_add(&large, &same, &error), -ERANGE);
    assert_contains(error.text, "gpu:b would overflow");
    assert_int_equal(allocation_overbind(&large, &devices, NULL), -ERANGE);
    assert_same(&large, &same);
}

TEST(min_keeps_the_smaller_of_the_entries_that_both_have) {
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED a = random_normal(8, 9), b = random_normal(8, 9), low = copy_of(&a), expected = {0};
        allocation_min(&low, &b);
        FOREACH (entry, a.items, a.count)
            if (allocation_find(&b, &entry->resource))
                allocation_set(&expected, &entry->resource,
                               MIN(entry->quantity, allocation_get(&b, &entry->resource)));
        assert_same(&low, &expected);
        assert_int_equal(low.count, expected.count);
    }
}

TEST(overbinding_is_additive_and_makes_room_for_the_original) {
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED a = random_normal(6, 9), b = random_normal(6, 9), ab = sum_of(&a, &b);
        SCOPED worst_a = worst_case_of(&a), worst_b = worst_case_of(&b), worst_ab = worst_case_of(&ab);
        SCOPED added = sum_of(&worst_a, &worst_b), again = worst_case_of(&worst_a);
        assert_true(is_bound(&worst_a));
        assert_int_equal(is_bound(&a), are_equal(&a, &worst_a));
        assert_same(&added, &worst_ab);
        assert_same(&again, &worst_a);
        assert_true(allocation_copies(&a, &worst_a, NULL) > 0 && allocation_copies(&a, &worst_ab, NULL) > 0);
    }
}

/* Takes one copy's unbound entries for a device out of the first instance that has room for them all. */
static bool place_on_device(const struct allocation *need, const struct device *device,
                            struct allocation *room) {
    for (int instance = 0; instance < device->instances; instance++) {
        SCOPED placed = {0};
        FOREACH (entry, need->items, need->count) {
            struct resource resource = entry->resource;
            resource.instance = instance;
            if (entry->resource.instance == RESOURCE_UNBOUND && strcmp(resource.device, device->key) == 0)
                allocation_set(&placed, &resource, entry->quantity);
        }
        if (allocation_subtract(room, &placed, NULL) == 0)
            return true;
    }
    return false;
}

static bool can_be_placed(const struct allocation *need, const struct allocation *whole_room,
                          int64_t copies) {
    SCOPED room = copy_of(whole_room), bound = {0};
    FOREACH (entry, need->items, need->count)
        if (entry->resource.instance != RESOURCE_UNBOUND)
            allocation_set(&bound, &entry->resource, entry->quantity * copies);
    bool placed = allocation_subtract(&room, &bound, NULL) == 0;
    while (copies-- > 0)
        FOREACH (device, known, ELEMENTSOF(known))
            placed = placed && place_on_device(need, device, &room);
    return placed;
}

TEST(the_count_of_copies_is_what_placing_them_one_by_one_gives) {
    int several = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED need = random_normal(4, 6), loose = random_normal(30, 20), room = worst_case_of(&loose);
        const struct allocation_entry *scarcest;
        int64_t copies = allocation_copies(&need, &room, &scarcest);
        if (need.count == 0) {
            assert_true(copies == INT64_MAX && !scarcest);
            continue;
        }
        assert_true(can_be_placed(&need, &room, copies));
        assert_false(can_be_placed(&need, &room, copies + 1));
        assert_non_null(scarcest);
        several += copies > 1;
    }
    assert_true(several > ROUNDS / 10);
}

TEST(a_map_holds_an_allocation_whole) {
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED a = random_normal(8, 9), back = {0};
        CLEANUP(series_map_done) struct series_map map = {0};
        allocation_to_map(&a, &map);
        allocation_from_map(&map, &back);
        assert_same(&a, &back);
    }
}

TEST(an_override_may_name_only_the_devices_of_its_base) {
    CLEANUP(series_map_done) struct series_map request = {0};
    assert_int_equal(request_override(" cpu = 2, memory=4g ", &request, NULL), 0);
    assert_int_equal(request_override("host/0:cpu=500m", &request, NULL), 0);
    assert_int_equal(request_override("cpu=9,gpu:memory=1g", &request, &error), -ENODEV);
    assert_contains(error.text, "\"gpu\"");
    assert_int_equal(request.count, 2);
    assert_int_equal(series_map_get(&request, "host:cpu")->integer, 500);
    assert_int_equal(series_map_get(&request, "host:memory")->integer, INT64_C(4) << 30);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normalizing_drops_zeros_binds_the_host_and_keeps_equality),
        cmocka_unit_test(adding_commutes_associates_and_is_undone_by_subtracting),
        cmocka_unit_test(subtracting_too_much_fails_and_changes_nothing),
        cmocka_unit_test(overflow_is_an_error_and_changes_nothing),
        cmocka_unit_test(min_keeps_the_smaller_of_the_entries_that_both_have),
        cmocka_unit_test(overbinding_is_additive_and_makes_room_for_the_original),
        cmocka_unit_test(the_count_of_copies_is_what_placing_them_one_by_one_gives),
        cmocka_unit_test(a_map_holds_an_allocation_whole),
        cmocka_unit_test(an_override_may_name_only_the_devices_of_its_base),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
