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

/* The limit that V8 states includes the young generation, which takes 48 MiB in some versions and 192 MiB in
 * others. V8 gives up once the old generation stays 80% full, or sooner if a large array must be copied. */
static bool node_is_heap_full(double used_bytes, double max_bytes) {
    double young_bytes = max_bytes > 208 << 20 ? 192 << 20 : 48 << 20;
    return used_bytes >= 0.6 * (max_bytes - young_bytes);
}

const struct runtime runtime_node = {
    .name = "node",
    .programs = "node?(js)",
    .probe_file = "node/probe.cjs",
    .probe_obstacles = "--no-addons skips it, and so does a NODE_OPTIONS that is cleared",
    .prepare = node_prepare,
    .pauses_key = "gc_pauses{runtime=\"node\"}",
    .is_heap_full = node_is_heap_full,
};
