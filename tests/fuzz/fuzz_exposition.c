#include <math.h>

#include "collectors/plugin/exposition.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "tests/fuzz/fuzz.h"

static void check(const struct series_map *map, double least) {
    FOREACH (series, map->items, map->count) {
        CLEANUP_FREE char *key = NULL;
        double value = value_to_double(series->value);
        REQUIRE(key_normalize(series->key, &key, NULL) == 0 && text_equal(key, series->key));
        REQUIRE(isfinite(value) && value >= least);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP_FREE char *text = memcpy(xcalloc(size + 1, 1), data, size);
    CLEANUP(exposition_done) struct exposition exposition = {0};
    struct error error;
    exposition_parse(text, size, &exposition, &error);
    check(&exposition.counters, 0);
    check(&exposition.gauges, -INFINITY);
    FOREACH (help, exposition.help.items, exposition.help.count)
        REQUIRE(text_is_utf8(help->key) && text_is_utf8(help->value));
    return 0;
}
