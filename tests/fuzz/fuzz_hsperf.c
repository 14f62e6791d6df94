/* A JVM's counter file gives sane figures or an error, whatever it holds. */
#include "collectors/runtime/hsperf.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct hsperf figures;
    struct error error = {""};
    if (hsperf_parse(data, size, &figures, &error) < 0)
        REQUIRE(error.text[0]);
    else
        REQUIRE(MIN(figures.pause_ns, figures.pauses) >= 0 &&
                MIN(figures.used_bytes, figures.committed_bytes) >= 0);
    return 0;
}
