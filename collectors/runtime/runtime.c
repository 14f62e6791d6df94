#include "collectors/runtime/runtime.h"

#include <assert.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"

const struct runtime *const runtimes[] = {&runtime_jvm, &runtime_python, &runtime_node};

void runtime_prepend_variable(const char *variable, const char *item, char separator) {
    assert(variable);
    assert(item);
    const char *before = getenv(variable);
    CLEANUP_FREE char *lead = xasprintf("%s%c", item, separator);
    if (text_is_empty(before)) {
        setenv(variable, item, true);
    } else if (!text_equal(before, item) && !text_after(before, lead)) {
        CLEANUP_FREE char *both = xasprintf("%s%s", lead, before);
        setenv(variable, both, true);
    }
}
