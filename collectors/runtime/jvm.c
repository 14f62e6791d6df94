#include <string.h>

#include "collectors/runtime/hsperf.h"
#include "collectors/runtime/jvm_attach_retry.h"
#include "collectors/runtime/jvm_counters.h"
#include "collectors/runtime/jvm_probe_file.h"
#include "collectors/runtime/runtime.h"
#include "core/base/cleanup.h"

static int jvm_prepare(const char *path, struct error *error) {
    CLEANUP_FREE char *chosen = NULL;
    int r = jvm_file_choose(path, &chosen, error);
    if (r < 0)
        return r;
    if (strpbrk(chosen, "=\""))
        return error_set(error, -EINVAL,
                         "-agentpath: cannot name %s; install proctally under a path with no '=' or '\"'",
                         chosen);
    const char *quote = strpbrk(chosen, " \t\n\v\f\r'") ? "\"" : "";
    CLEANUP_FREE char *option = xasprintf("%s-agentpath:%s%s", quote, chosen, quote);
    runtime_prepend_variable("JAVA_TOOL_OPTIONS", option, ' ');
    return 0;
}

const struct runtime runtime_jvm = {
    .name = "jvm",
    .programs = "java",
    .probe_file = "jvm.so",
    .probe_obstacles =
        "a JAVA_TOOL_OPTIONS that is cleared skips it, and --probe jvm-attach needs no variable",
    .prepare = jvm_prepare,
    .attach = &jvm_attach_retry,
    .pauses_key = HSPERF_PAUSES_KEY,
    .offer_probe = jvm_counters_offer_probe,
};
