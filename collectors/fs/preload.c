#include "collectors/fs/preload.h"

#include <assert.h>
#include <inttypes.h>
#include <sys/shm.h>
#include <sys/sysinfo.h>

#include "core/base/buffer.h"
#include "core/base/cleanup.h"
#include "core/base/installed.h"
#include "core/base/random.h"
#include "core/base/text.h"

/* The names leave the other rows to the filesystems that have none. */
#define NAMED_ROWS_MAX (IO_ROWS / 2)

#define ASAN_OPTION "verify_asan_link_order=0"

#if defined(__x86_64__)
#define PLATFORM "x86_64"
#else
#define PLATFORM "aarch64"
#endif

static int find_entry(char **ret, struct error *error) {
    CLEANUP_FREE char *path = NULL;
    int r = installed_find("libc/" PLATFORM "/" IO_LIBRARY_NAME, &path, error);
    if (r < 0)
        return error_wrap(error, r, "the library to preload is not installed: ");
    path[strlen(path) - strlen("/" PLATFORM "/" IO_LIBRARY_NAME)] = '\0';
    if (strpbrk(path, " :$"))
        return error_set(error, -EINVAL,
                         "LD_PRELOAD cannot name %s; install in a folder without a space, : or $", path);
    *ret = xasprintf("%s" IO_LIBRARY_ENTRY, path);
    return 0;
}

static int make_segment(struct preload *preload, struct error *error) {
    for (preload->stripe_count = 1; preload->stripe_count < (size_t)MIN(get_nprocs_conf(), IO_STRIPES_MAX);)
        preload->stripe_count *= 2;
    size_t size = sizeof(struct io_segment) + preload->stripe_count * sizeof(preload->segment->stripes[0]);
    int id = shmget(IPC_PRIVATE, size, 0600);
    if (id < 0)
        return error_set(error, -errno, "cannot make a System V segment for the library's counts: %m");
    struct io_segment *segment = shmat(id, NULL, 0);
    int r = segment == (void *)-1 ? error_set(error, -errno, "cannot attach the library's segment: %m") : 0;
    shmctl(id, IPC_RMID, NULL);
    if (r < 0)
        return r;

    segment->format = IO_SEGMENT_FORMAT;
    segment->token = random_u64();
    segment->row_count = IO_FIXED_ROWS;
    preload->segment = segment;
    preload->address = xasprintf("%d:%" PRIu64, id, segment->token);
    return 0;
}

static int check_names(const struct text_map *names, struct error *error) {
    CLEANUP(text_map_done) struct text_map distinct = {0};
    FOREACH (entry, names->items, names->count)
        text_map_set(&distinct, entry->value, "");
    if (names->count > IO_NAMED_MAX || distinct.count > NAMED_ROWS_MAX)
        return error_set(error, -E2BIG,
                         "the library takes at most %d names for %d mounts; give fewer with --scheme",
                         NAMED_ROWS_MAX, IO_NAMED_MAX);
    return 0;
}

static void add_names(struct io_segment *segment, const struct text_map *names) {
    FOREACH (entry, names->items, names->count) {
        uint32_t row = IO_FIXED_ROWS;
        while (row < segment->row_count && !text_equal(segment->schemes[row].name, entry->value))
            row++;
        segment->row_count = MAX(segment->row_count, row + 1);
        segment->schemes[row].ready = 1;
        strncpy(segment->schemes[row].name, entry->value, sizeof(segment->schemes[row].name) - 1);
        segment->named[segment->named_count++] = (io_hash_text(entry->key) & ~IO_ROW_MASK) | row;
    }
}

int preload_open(struct preload *ret, const struct text_map *names, struct error *error) {
    assert(ret && names);
    CLEANUP_FREE char *entry = NULL;
    int r = check_names(names, error) ?: find_entry(&entry, error) ?: make_segment(ret, error);
    if (r < 0)
        return r;
    add_names(ret->segment, names);
    ret->entry = TAKE_POINTER(entry);
    return 0;
}

void preload_choose(const struct preload *preload) {
    assert(preload && preload->segment);
    __atomic_store_n(&preload->segment->magic, IO_SEGMENT_MAGIC, __ATOMIC_RELEASE);
}

/* Last, so that it counts what the user's own libraries really ask of libc. The copy of an enclosing `run`
 * goes, since two would count each call twice. */
static void add_to_preloads(const char *entry) {
    CLEANUP_FREE char *others = xstrdup(getenv("LD_PRELOAD") ?: "");
    CLEANUP(buffer_done) struct buffer list = {0};
    for (char *rest, *other = strtok_r(others, " :", &rest); other; other = strtok_r(NULL, " :", &rest))
        if (!text_ends_with(other, IO_LIBRARY_ENTRY))
            buffer_printf(&list, "%s:", other);
    buffer_puts(&list, entry);
    setenv("LD_PRELOAD", list.data, 1);
}

void preload_enter(const struct preload *preload, const char *program) {
    assert(preload && program);
    if (!preload->segment || __atomic_load_n(&preload->segment->magic, __ATOMIC_ACQUIRE) != IO_SEGMENT_MAGIC)
        return;
    add_to_preloads(preload->entry);
    setenv(IO_SEGMENT_VARIABLE, preload->address, 1);
    io_program_find(preload->segment, program)->started++;

    const char *options = getenv("ASAN_OPTIONS") ?: "";
    CLEANUP_FREE char *joined = xasprintf(ASAN_OPTION "%s%s", *options ? ":" : "", options);
    if (!strstr(options, ASAN_OPTION))
        setenv("ASAN_OPTIONS", joined, 1);
}
