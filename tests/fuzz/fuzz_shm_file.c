#include <math.h>

#include "collectors/shm/shm_content.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "tests/fuzz/fuzz.h"
#include "tests/helpers/shm_image.h"

static void check(const struct shm_entry *entry) {
    CLEANUP_FREE char *key = NULL;
    const struct shm_series *series = entry->series;
    REQUIRE(key_normalize(entry->key, &key, NULL) == 0 && text_equal(key, entry->key));
    REQUIRE(series->count >= 0 && isfinite(series->sketch.sum));
    FOREACH (item, series->sketch.items, series->sketch.count)
        REQUIRE(abs(item->bucket) <= BUCKET_MAX && item->count > 0);
}

/* The input is read whole, and then without its first half, as if the writer had changed the file. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(shm_content_done) struct shm_content content = {0};
    const size_t starts[] = {0, size / 2};
    FOREACH (start, starts, ELEMENTSOF(starts)) {
        CLEANUP_CLOSE int fd = shm_image_expand((const char *)data + *start, size - *start);
        struct error error;
        if (shm_content_update(&content, fd, &error) == 0)
            FOREACH (entry, content.series.items, content.series.count)
                check(entry);
    }
    return 0;
}
