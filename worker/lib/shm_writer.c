#include "worker/lib/shm_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "worker/clock.h"
#include "worker/lib/lineage.h"
#include "worker/lib/shm_trim.h"

#define MEMORY_PAGE_BYTES 4096UL /* no system has smaller ones */
#define CACHE_LINE_BYTES 64
#define FORKS_A_SWEEP 16

/* Under an agent, most dead pages are those of our own tree, which wait for the next sample. */
#define PATIENCE_WANTED 8
#define PATIENCE_ALONE 256

/* Summaries share their blocks. An observation cannot ask for memory, so it is taken when they are made. */
#define BLOCKS_AT_FIRST 384
#define BLOCKS_A_SUMMARY 32

struct store store;

/* Private, so that a forked child sees them as they were at the fork, whatever its parent does next. */
static struct {
    pthread_mutex_t lock;
    int cancel_state;
    struct page_id id;
    struct page_kin kin;
    uint32_t records, records_bytes, cells_bytes;
    uint32_t next_counter, counters_left; /* in the latest group of stripes */
    unsigned forks;
    bool published; /* the mapping is of a file */
    bool borrowed;  /* it is still the parent's */
} self = {.lock = PTHREAD_MUTEX_INITIALIZER};

void store_lock(void) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&self.lock);
    self.cancel_state = cancel_state;
}

void store_unlock(void) {
    int cancel_state = self.cancel_state;
    pthread_mutex_unlock(&self.lock);
    pthread_setcancelstate(cancel_state, NULL);
}

/* Gets real memory behind the bytes `from` to `to` of a region, given that those before have it. On a full
 * tmpfs our own first write would raise SIGBUS, so the kernel makes it, and answers EFAULT instead. */
static bool commit(char *region, size_t from, size_t to) {
    for (size_t at = roundup(from, MEMORY_PAGE_BYTES); at < to; at += MEMORY_PAGE_BYTES) {
        if (syscall(SYS_getcpu, region + at, NULL, NULL) < 0 && errno == EFAULT)
            return false;
        memset(region + at, 0, sizeof(unsigned));
    }
    return true;
}

/* Fills a new mapping with the records so far, and no values. */
static void furnish(char *base) {
    if (store.base)
        memcpy(base + PAGE_RECORDS_START, store.base + PAGE_RECORDS_START, self.records_bytes);
    *(struct page_header *)(void *)base = (struct page_header){
        .magic = PAGE_MAGIC,
        .format = PAGE_FORMAT,
        .records_bytes = self.records_bytes,
        .cells_bytes = self.cells_bytes,
        .inherited_bytes = self.records_bytes,
        .kin = self.kin,
    };
}

/* An `fd` of -1 gives private memory. */
static char *map_furnished(int fd) {
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    char *base = mmap(NULL, PAGE_FILE_BYTES, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (base == MAP_FAILED)
        return NULL;
    madvise(base, PAGE_FILE_BYTES, MADV_NOHUGEPAGE);
    furnish(base);
    return base;
}

static bool allocate(int fd, off_t start, off_t bytes) {
    return bytes == 0 || TEMP_FAILURE_RETRY(fallocate(fd, 0, start, bytes)) == 0;
}

/* As `commit`, for all that is in use so far, and cheaper while the descriptor is at hand. */
static bool allocate_regions(int fd) {
    off_t blocks_bytes = (off_t)(store.blocks_ready * sizeof(struct page_block));
    return allocate(fd, 0, PAGE_RECORDS_START + self.records_bytes) &&
           allocate(fd, PAGE_CELLS_START, self.cells_bytes) && allocate(fd, PAGE_BLOCKS_START, blocks_bytes);
}

static char *map_file(int directory_fd) {
    /* Growing a file past this limit raises SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur < PAGE_FILE_BYTES)
        return NULL;

    struct page_name unfinished = page_name(self.id, false);
    int fd = openat(directory_fd, unfinished.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    bool ready =
        page_lock(fd, F_WRLCK, 0, 0) == 0 && ftruncate(fd, PAGE_FILE_BYTES) == 0 && allocate_regions(fd);
    char *base = ready ? map_furnished(fd) : NULL;
    close(fd);
    if (!base || renameat(directory_fd, unfinished.text, directory_fd, page_name(self.id, true).text) < 0)
        unlinkat(directory_fd, unfinished.text, 0);
    return base;
}

static int open_directory(void) {
    return open(PAGE_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static char *map_page(bool sweep) {
    self.id = (struct page_id){self.kin.lineage[0], worker_clock_ns(CLOCK_BOOTTIME)};
    int directory_fd = open_directory();
    if (directory_fd < 0)
        return NULL;
    if (sweep)
        page_sweep(directory_fd, page_is_wanted(directory_fd, &self.kin) ? PATIENCE_WANTED : PATIENCE_ALONE);
    spare_trim(directory_fd, self.id);
    char *base = map_file(directory_fd);
    close(directory_fd);
    return base;
}

static void before_fork(void) {
    store_lock();
    self.forks++;
}

/* Where no page can be had, the child goes on adding to its parent's, so that the counts are still right. */
static void replace_page(void) {
    kin_descend(&self.kin);
    char *base = self.published ? map_page(self.forks % FORKS_A_SWEEP == 0) : map_furnished(-1);
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    self.borrowed = !base || mremap(base, PAGE_FILE_BYTES, PAGE_FILE_BYTES, flags, store.base) == MAP_FAILED;
    if (self.borrowed) {
        store_complain("fork", "a child could not make a page in " PAGE_DIRECTORY
                               ", so it shares its parent's gauges and can add no series");
        return;
    }
    store.births++;
    if (store.blocks_ready > 0)
        memset(store.block_index, 0, sizeof(store.block_index));
}

static void after_fork_in_child(void) {
    int saved = errno;
    if (store.base)
        replace_page();
    store_unlock();
    errno = saved;
}

/* Early, so that the program's own fork handlers, which may count things, run inside ours. */
__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(before_fork, store_unlock, after_fork_in_child);
}

/* The mapping stays, for threads and destructors that are still counting. */
__attribute__((destructor)) static void remove_unless_wanted(void) {
    if (!__atomic_load_n(&store.base, __ATOMIC_ACQUIRE) || page_key_pid(self.id.key) != getpid())
        return;
    int directory_fd = open_directory();
    if (directory_fd < 0)
        return;
    if (!page_is_wanted(directory_fd, &self.kin))
        unlinkat(directory_fd, page_name(self.id, true).text, 0);
    close(directory_fd);
}

static bool have_page(void) {
    if (!store.base) {
        kin_discover(&self.kin);
        char *base = map_page(true);
        self.published = base;
        __atomic_store_n(&store.base, base ? base : map_furnished(-1), __ATOMIC_RELEASE);
    }
    return store.base;
}

static bool take_cells(uint32_t bytes, uint32_t *ret_offset) {
    if (self.cells_bytes + bytes > PAGE_CELLS_BYTES ||
        !commit(store.base + PAGE_CELLS_START, self.cells_bytes, self.cells_bytes + bytes))
        return false;
    *ret_offset = self.cells_bytes;
    self.cells_bytes += bytes;
    __atomic_store_n(&store_header()->cells_bytes, self.cells_bytes, __ATOMIC_RELEASE);
    return true;
}

/* Counters come in groups, laid out so that a cache line holds one thread's words of several of them. */
static bool take_counter(uint32_t *ret_offset) {
    if (self.counters_left == 0) {
        if (!take_cells(PAGE_STRIPES * PAGE_STRIPE_BYTES, &self.next_counter))
            return false;
        self.counters_left = PAGE_STRIPE_BYTES / sizeof(uint64_t);
    }
    *ret_offset = self.next_counter;
    self.next_counter += sizeof(uint64_t);
    self.counters_left--;
    return true;
}

static bool take_blocks(void) {
    uint32_t wanted = MIN(MAX(store.blocks_ready + BLOCKS_A_SUMMARY, BLOCKS_AT_FIRST), PAGE_BLOCKS_MAX);
    if (!commit(store.base + PAGE_BLOCKS_START, store.blocks_ready * sizeof(struct page_block),
                wanted * sizeof(struct page_block)))
        return false;
    if (store.blocks_ready == 0)
        spare_start();
    __atomic_store_n(&store.blocks_ready, wanted, __ATOMIC_RELEASE);
    return true;
}

static bool take_room(enum page_kind kind, uint32_t *ret_offset) {
    if (kind == PAGE_COUNTER || kind == PAGE_STANDBY_COUNTER)
        return take_counter(ret_offset);
    if (kind == PAGE_SUMMARY && !take_blocks())
        return false;
    return kind == PAGE_HELP || take_cells(CACHE_LINE_BYTES, ret_offset);
}

int store_add(enum page_kind kind, const char *text, void **ret_cell) {
    if (!have_page())
        return -ENOMEM;
    size_t text_bytes = strlen(text) + 1, bytes = roundup(sizeof(struct page_record) + text_bytes, 8UL);
    size_t start = PAGE_RECORDS_START + self.records_bytes;
    if (self.records == PAGE_RECORDS_MAX || self.records_bytes + bytes > PAGE_RECORDS_BYTES)
        return -E2BIG;
    uint32_t cell = 0;
    if (self.borrowed || !commit(store.base, start, start + bytes) || !take_room(kind, &cell))
        return -ENOSPC;

    struct page_record *record = (void *)(store.base + start);
    *record = (struct page_record){(uint16_t)bytes, (uint16_t)kind, cell};
    memcpy(record->text, text, text_bytes);
    self.records++;
    self.records_bytes += (uint32_t)bytes;
    __atomic_store_n(&store_header()->records_bytes, self.records_bytes, __ATOMIC_RELEASE);
    *ret_cell = store.base + PAGE_CELLS_START + cell;
    return 0;
}

void store_complain(const char *subject, const char *cause) {
    if (!have_page() || store_header()->complained)
        return;
    snprintf(store_header()->complaint, sizeof(store_header()->complaint), "%.80s: %s", subject, cause);
    __atomic_store_n(&store_header()->complained, 1, __ATOMIC_RELEASE);
}
