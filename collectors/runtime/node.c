#include "collectors/runtime/runtime.h"
#include "core/base/cleanup.h"

/* Within double quotes, NODE_OPTIONS takes a backslash as an escape. */
static int node_prepare(const char *path, UNUSED struct error *error) {
    CLEANUP(buffer_done) struct buffer option = {0};
    buffer_puts(&option, "--require \"");
    for (; *path; path++) {
        if (*path == '"' || *path == '\\')
            buffer_putc(&option, '\\');
        buffer_putc(&option, *path);
    }
    buffer_putc(&option, '"');
    runtime_prepend_variable("NODE_OPTIONS", option.data, ' ');
    return 0;
}

const struct runtime runtime_node = {
    .name = "node",
    .programs = "node?(js)",
    .probe_file = "node/probe.cjs",
    .probe_obstacles = "--no-addons skips it, and so does a NODE_OPTIONS that is cleared",
    .prepare = node_prepare,
    .pauses_key = "gc_pauses{runtime=\"node\"}",
};
