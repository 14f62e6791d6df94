/* The agent's side of the file format, on a stored file of format 1. Its writer added 7 to a counter, set a
 * gauge to 2.5, observed -4, 1, 1.5 and 100, and had one cache hit. */
#include "collectors/shm/shm_content.h"
#include "core/base/cleanup.h"
#include "core/base/file.h"
#include "tests/helpers/shm_image.h"
#include "tests/unit/unit.h"

static struct buffer sample(void) {
    struct buffer image = {0};
    assert_int_equal(file_read("tests/fuzz/seeds/shm_file/format-1", 1 << 20, &image), 0);
    return image;
}

static int read_image(const struct buffer *image, struct shm_content *content, struct error *error) {
    CLEANUP_CLOSE int fd = shm_image_expand(image->data, image->length);
    return shm_content_update(content, fd, error);
}

static const struct shm_series *series_of(const struct shm_content *content, const char *key) {
    const struct shm_entry *entry = MAP_FIND(&content->series, key);
    assert_non_null(entry);
    return entry->series;
}

static void overwrite(struct buffer *image, const char *old, const char *new) {
    char *at = memmem(image->data, image->length, old, strlen(old));
    assert_non_null(at);
    memcpy(at, new, strlen(new) + 1);
}

TEST(format_1_still_reads) {
    CLEANUP(buffer_done) struct buffer image = sample();
    CLEANUP(shm_content_done) struct shm_content content = {0};
    assert_int_equal(read_image(&image, &content, NULL), 0);
    assert_int_equal(series_of(&content, "app:requests{route=\"/a\"}")->count, 7);
    assert_int_equal(series_of(&content, "cache_saved_ns{cache=\"rows\"}")->count, 900);
    assert_true(series_of(&content, "app:depth")->level == 2.5);
    assert_string_equal(text_map_get(&content.help, "app:requests"), "Requests served.");

    const struct sketch *sketch = &series_of(&content, "app:seconds")->sketch;
    double lowest = 0;
    assert_true(sketch->total == 4 && sketch->sum == 98.5 && sketch_quantile(sketch, 0.25, &lowest));
    assert_float_equal(lowest, -4, 0.04F);
}

TEST(a_newer_format_is_refused) {
    CLEANUP(buffer_done) struct buffer image = sample();
    CLEANUP(shm_content_done) struct shm_content content = {0};
    struct error error;
    image.data[offsetof(struct shm_header, format)] = 2;
    assert_int_equal(read_image(&image, &content, &error), -EPROTONOSUPPORT);
    assert_contains(error.text, "upgrade the agent");
}

TEST(a_file_cut_anywhere_is_refused) {
    CLEANUP(buffer_done) struct buffer image = sample();
    while (image.length > 0) {
        image.length -= MIN(image.length, 7);
        CLEANUP(shm_content_done) struct shm_content content = {0};
        assert_int_equal(read_image(&image, &content, NULL), -EBADMSG);
    }
}

TEST(sizes_and_offsets_out_of_range_are_refused) {
    const size_t fields[] = {
        offsetof(struct shm_header, records_bytes),
        offsetof(struct shm_header, cells_bytes),
        offsetof(struct shm_header, blocks),
        SHM_RECORDS_START + offsetof(struct shm_record, bytes),
        SHM_RECORDS_START + offsetof(struct shm_record, cell),
    };
    FOREACH (field, fields, ELEMENTSOF(fields)) {
        CLEANUP(buffer_done) struct buffer image = sample();
        CLEANUP(shm_content_done) struct shm_content content = {0};
        memcpy(image.data + *field, &(uint32_t){0xfffffff8}, sizeof(uint32_t));
        assert_int_equal(read_image(&image, &content, NULL), -EBADMSG);
    }
}

TEST(a_file_cannot_feed_what_the_kernel_counts) {
    CLEANUP(buffer_done) struct buffer image = sample();
    CLEANUP(shm_content_done) struct shm_content content = {0};
    overwrite(&image, "app:requests{", "cpu_ns");
    assert_int_equal(read_image(&image, &content, NULL), 0);
    assert_null(MAP_FIND(&content.series, "cpu_ns"));
    assert_contains(content.complaint, "cpu_ns");
    assert_true(series_of(&content, "app:depth")->level == 2.5);
}

TEST(a_count_never_falls) {
    CLEANUP(buffer_done) struct buffer image = sample();
    CLEANUP(shm_content_done) struct shm_content content = {0};
    assert_int_equal(read_image(&image, &content, NULL), 0);
    char *first_cell = image.data + SHM_RECORDS_START + content.records_bytes;
    assert_int_equal(*first_cell, 7);
    *first_cell = 3;
    assert_int_equal(read_image(&image, &content, NULL), 0);
    assert_int_equal(series_of(&content, "app:requests{route=\"/a\"}")->count, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_1_still_reads),
        cmocka_unit_test(a_newer_format_is_refused),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(sizes_and_offsets_out_of_range_are_refused),
        cmocka_unit_test(a_file_cannot_feed_what_the_kernel_counts),
        cmocka_unit_test(a_count_never_falls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
