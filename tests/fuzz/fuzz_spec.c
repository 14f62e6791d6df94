/* A resource spec that is accepted survives a report's `request`, and fits in its own worst case. */
#include "core/base/cleanup.h"
#include "core/resource/fit.h"
#include "core/resource/spec.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP_FREE char *text = xstrndup((const char *)data, size);
    CLEANUP(allocation_done) struct allocation parsed = {0}, back = {0};
    CLEANUP(device_list_done) struct device_list devices = {0};
    CLEANUP(series_map_done) struct series_map request = {0};
    struct error error = {""};
    int64_t ns = 0;
    REQUIRE(units_parse_duration(text, &ns, NULL) < 0 || ns >= 0);
    if (allocation_parse(text, &parsed, &error) < 0) {
        REQUIRE(error.text[0]);
        return 0;
    }
    device_list_cover(&devices, &parsed);
    allocation_to_map(&parsed, &request);
    allocation_from_map(&request, &back);
    REQUIRE(parsed.count == back.count);
    FOREACH (entry, parsed.items, parsed.count)
        REQUIRE(allocation_get(&back, &entry->resource) == entry->quantity);
    allocation_normalize(&parsed, &devices);
    if (allocation_overbind(&back, &devices, NULL) == 0)
        REQUIRE(allocation_copies(&parsed, &back, NULL) > 0);
    return 0;
}
