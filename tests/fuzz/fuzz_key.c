/* A key that is accepted has one normal form, and any bytes in a label's value make a valid key. */
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "tests/fuzz/fuzz.h"

static void require_normal(const char *key) {
    CLEANUP_FREE char *again = NULL;
    REQUIRE(key_normalize(key, &again, NULL) == 0);
    REQUIRE(text_equal(key, again));
    REQUIRE(text_is_utf8(key) && !strchr(key, '\n'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP_FREE char *text = xstrndup((const char *)data, size), *normal = NULL;
    struct error error = {""};
    if (key_normalize(text, &normal, &error) == 0)
        require_normal(normal);
    else
        REQUIRE(error.text[0]);

    if (*text && size < KEY_LENGTH_MAX / 4) {
        CLEANUP_FREE char *built = key_build("name", "label", text, NULL);
        CLEANUP_FREE char *value = key_label(built, "label");
        require_normal(built);
        REQUIRE(text_equal(value, text_make_utf8(text)));
    }
    return 0;
}
