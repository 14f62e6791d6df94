#include "kernel/procfs/host_memory.h"

#include <glob.h>
#include <string.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/file.h"
#include "kernel/procfs/parse.h"

#define TEXT_MAX (1 << 20)
#define SIZES_FOLDER "/sys/kernel/mm/transparent_hugepage/hugepages-"

static int64_t field_or(const struct buffer *text, const char *key, int64_t fallback) {
    int64_t number;
    return text->data && proc_field_parse(text->data, key, &number) == 0 ? number : fallback;
}

const struct host_memory *host_memory_at(int64_t sample_ns) {
    static struct host_memory memory;
    static int64_t read_ns;
    if (TAKE_VALUE(read_ns, sample_ns) == sample_ns)
        return &memory;
    CLEANUP(buffer_done) struct buffer text = {0};
    file_read("/proc/meminfo", TEXT_MAX, &text);
    int64_t pool_bytes = field_or(&text, "Hugetlb:", -1);
    int64_t free_bytes = field_or(&text, "HugePages_Free:", 0) * field_or(&text, "Hugepagesize:", 0);
    memory = (struct host_memory){
        .anonymous_bytes = field_or(&text, "AnonPages:", -1),
        .shared_bytes = field_or(&text, "Shmem:", -1),
        .swap_bytes = field_or(&text, "SwapTotal:", -1) - field_or(&text, "SwapFree:", 0),
        .hugetlb_bytes = pool_bytes > 0 ? pool_bytes - free_bytes : -1,
    };
    return &memory;
}

int64_t host_huge_page_bytes(void) {
    return (int64_t)getpagesize() * getpagesize() / 8;
}

/* Linux 6.8 brought smaller huge pages, which vmstat leaves out. They are off unless a size is chosen. */
static int64_t smaller_allocations(void) {
    static glob_t enabled;
    static bool listed;
    if (!TAKE_VALUE(listed, true) && glob(SIZES_FOLDER "*kB/enabled", 0, NULL, &enabled) == 0) {
        FOREACH (path, enabled.gl_pathv, enabled.gl_pathc) {
            CLEANUP(buffer_done) struct buffer text = {0};
            if (file_read(*path, TEXT_MAX, &text) < 0 || strstr(text.data, "[never]"))
                **path = '\0';
        }
    }
    int64_t bytes = 0;
    FOREACH (path, enabled.gl_pathv, enabled.gl_pathc) {
        int64_t size_bytes = **path ? strtoll(*path + strlen(SIZES_FOLDER), NULL, 10) * 1024 : 0;
        if (size_bytes == 0 || size_bytes >= host_huge_page_bytes())
            continue;
        CLEANUP_FREE char *counter =
            xasprintf("%.*s/stats/anon_fault_alloc", (int)(strrchr(*path, '/') - *path), *path);
        CLEANUP(buffer_done) struct buffer text = {0};
        file_read(counter, TEXT_MAX, &text);
        bytes += field_or(&text, "", 0) * size_bytes;
    }
    return bytes;
}

int64_t host_huge_allocations_at(int64_t sample_ns) {
    static int64_t bytes, read_ns;
    if (TAKE_VALUE(read_ns, sample_ns) == sample_ns)
        return bytes;
    CLEANUP(buffer_done) struct buffer text = {0};
    file_read("/proc/vmstat", TEXT_MAX, &text);
    int64_t pages = field_or(&text, "thp_fault_alloc ", 0) + field_or(&text, "thp_collapse_alloc ", 0) +
                    field_or(&text, "thp_file_alloc ", 0);
    bytes = pages * host_huge_page_bytes() + smaller_allocations();
    return bytes;
}
