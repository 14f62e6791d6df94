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

/* Under an agent, most files of ended processes are our own tree's, and only wait for the next sample. */
#define MISSES_MAX_WANTED 8
#define MISSES_MAX_ALONE 256

/* Summaries share their blocks. An observation cannot ask for memory, so it is taken when they are made. */
#define BLOCKS_AT_FIRST 384
#define BLOCKS_A_SUMMARY 32

struct shm_writer shm_writer;

/* Private, so that a forked child sees them as they were at the fork, whatever its parent does next. */
static struct {
    pthread_mutex_t lock;
    int cancel_state;
    struct shm_id id;
    struct shm_lineage lineage;
    uint32_t records, records_bytes, cells_bytes;
    uint32_t next_counter, counters_left; /* in the latest group of stripes */
    unsigned forks;
    bool published; /* the mapping is of a file */
    bool borrowed;  /* it is still the parent's */
} self = {.lock = PTHREAD_MUTEX_INITIALIZER};

void shm_writer_lock(void) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&self.lock);
    self.cancel_state = cancel_state;
}

void shm_writer_unlock(void) {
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
static void initialize(char *base) {
    if (shm_writer.base)
        memcpy(base + SHM_RECORDS_START, shm_writer.base + SHM_RECORDS_START, self.records_bytes);
    *(struct shm_header *)(void *)base = (struct shm_header){
        .magic = SHM_MAGIC,
        .format = SHM_FORMAT,
        .records_bytes = self.records_bytes,
        .cells_bytes = self.cells_bytes,
        .inherited_bytes = self.records_bytes,
        .lineage = self.lineage,
    };
}

/* An `fd` of -1 gives private memory. */
static char *map_initialized(int fd) {
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    char *base = mmap(NULL, SHM_FILE_BYTES, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (base == MAP_FAILED)
        return NULL;
    madvise(base, SHM_FILE_BYTES, MADV_NOHUGEPAGE);
    initialize(base);
    return base;
}

static bool allocate(int fd, off_t start, off_t bytes) {
    return bytes == 0 || TEMP_FAILURE_RETRY(fallocate(fd, 0, start, bytes)) == 0;
}

/* As `commit`, for all that is in use so far, and cheaper while the descriptor is at hand. */
static bool allocate_regions(int fd) {
    off_t blocks_bytes = (off_t)(shm_writer.blocks_ready * sizeof(struct shm_block));
    return allocate(fd, 0, SHM_RECORDS_START + self.records_bytes) &&
           allocate(fd, SHM_CELLS_START, self.cells_bytes) && allocate(fd, SHM_BLOCKS_START, blocks_bytes);
}

static char *map_file(int directory_fd) {
    /* Growing a file past this limit raises SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur < SHM_FILE_BYTES)
        return NULL;

    struct shm_name unfinished = shm_name(self.id, false);
    int fd = openat(directory_fd, unfinished.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    bool ready =
        shm_lock(fd, F_WRLCK, 0, 0) == 0 && ftruncate(fd, SHM_FILE_BYTES) == 0 && allocate_regions(fd);
    char *base = ready ? map_initialized(fd) : NULL;
    close(fd);
    if (!base || renameat(directory_fd, unfinished.text, directory_fd, shm_name(self.id, true).text) < 0)
        unlinkat(directory_fd, unfinished.text, 0);
    return base;
}

static int open_directory(void) {
    return open(SHM_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static char *map_new_file(bool sweep) {
    self.id = (struct shm_id){self.lineage.keys[0], worker_clock_ns(CLOCK_BOOTTIME)};
    int directory_fd = open_directory();
    if (directory_fd < 0)
        return NULL;
    if (sweep)
        shm_remove_abandoned(directory_fd, shm_file_is_wanted(directory_fd, &self.lineage)
                                               ? MISSES_MAX_WANTED
                                               : MISSES_MAX_ALONE);
    shm_trim_ended(directory_fd, self.id);
    char *base = map_file(directory_fd);
    close(directory_fd);
    return base;
}

static void before_fork(void) {
    shm_writer_lock();
    self.forks++;
}

/* Where no file can be had, the child goes on adding to its parent's, so that the counts are still right. */
static void replace_file(void) {
    lineage_after_fork(&self.lineage);
    char *base = self.published ? map_new_file(self.forks % FORKS_A_SWEEP == 0) : map_initialized(-1);
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    self.borrowed =
        !base || mremap(base, SHM_FILE_BYTES, SHM_FILE_BYTES, flags, shm_writer.base) == MAP_FAILED;
    if (self.borrowed) {
        shm_writer_complain("fork", "a child could not make a shared file in " SHM_DIRECTORY
                                    ", so it shares its parent's gauges and can add no series");
        return;
    }
    shm_writer.generation++;
    if (shm_writer.blocks_ready > 0)
        memset(shm_writer.block_index, 0, sizeof(shm_writer.block_index));
}

static void after_fork_in_child(void) {
    int saved = errno;
    if (shm_writer.base)
        replace_file();
    shm_writer_unlock();
    errno = saved;
}

/* Early, so that the program's own fork handlers, which may count things, run inside ours. */
__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(before_fork, shm_writer_unlock, after_fork_in_child);
}

/* The mapping stays, for threads and destructors that are still counting. */
__attribute__((destructor)) static void remove_unless_wanted(void) {
    if (!__atomic_load_n(&shm_writer.base, __ATOMIC_ACQUIRE) || shm_key_pid(self.id.key) != getpid())
        return;
    int directory_fd = open_directory();
    if (directory_fd < 0)
        return;
    if (!shm_file_is_wanted(directory_fd, &self.lineage))
        unlinkat(directory_fd, shm_name(self.id, true).text, 0);
    close(directory_fd);
}

static bool have_mapping(void) {
    if (!shm_writer.base) {
        lineage_discover(&self.lineage);
        char *base = map_new_file(true);
        self.published = base;
        __atomic_store_n(&shm_writer.base, base ? base : map_initialized(-1), __ATOMIC_RELEASE);
    }
    return shm_writer.base;
}

static bool take_cells(uint32_t bytes, uint32_t *ret_offset) {
    if (self.cells_bytes + bytes > SHM_CELLS_BYTES ||
        !commit(shm_writer.base + SHM_CELLS_START, self.cells_bytes, self.cells_bytes + bytes))
        return false;
    *ret_offset = self.cells_bytes;
    self.cells_bytes += bytes;
    __atomic_store_n(&shm_writer_header()->cells_bytes, self.cells_bytes, __ATOMIC_RELEASE);
    return true;
}

/* Counters come in groups, laid out so that a cache line holds one thread's words of several of them. */
static bool take_counter(uint32_t *ret_offset) {
    if (self.counters_left == 0) {
        if (!take_cells(SHM_STRIPES * SHM_STRIPE_BYTES, &self.next_counter))
            return false;
        self.counters_left = SHM_STRIPE_BYTES / sizeof(uint64_t);
    }
    *ret_offset = self.next_counter;
    self.next_counter += sizeof(uint64_t);
    self.counters_left--;
    return true;
}

static bool take_blocks(void) {
    uint32_t wanted = MIN(MAX(shm_writer.blocks_ready + BLOCKS_A_SUMMARY, BLOCKS_AT_FIRST), SHM_BLOCKS_MAX);
    if (!commit(shm_writer.base + SHM_BLOCKS_START, shm_writer.blocks_ready * sizeof(struct shm_block),
                wanted * sizeof(struct shm_block)))
        return false;
    if (shm_writer.blocks_ready == 0)
        shm_trim_start();
    __atomic_store_n(&shm_writer.blocks_ready, wanted, __ATOMIC_RELEASE);
    return true;
}

static bool take_room(enum shm_kind kind, uint32_t *ret_offset) {
    if (kind == SHM_COUNTER || kind == SHM_STANDBY_COUNTER)
        return take_counter(ret_offset);
    if (kind == SHM_SUMMARY && !take_blocks())
        return false;
    return kind == SHM_HELP || take_cells(CACHE_LINE_BYTES, ret_offset);
}

int shm_writer_add(enum shm_kind kind, const char *text, void **ret_cell) {
    if (!have_mapping())
        return -ENOMEM;
    size_t text_bytes = strlen(text) + 1, bytes = roundup(sizeof(struct shm_record) + text_bytes, 8UL);
    size_t start = SHM_RECORDS_START + self.records_bytes;
    if (self.records == SHM_RECORDS_MAX || self.records_bytes + bytes > SHM_RECORDS_BYTES)
        return -E2BIG;
    uint32_t cell = 0;
    if (self.borrowed || !commit(shm_writer.base, start, start + bytes) || !take_room(kind, &cell))
        return -ENOSPC;

    struct shm_record *record = (void *)(shm_writer.base + start);
    *record = (struct shm_record){(uint16_t)bytes, (uint16_t)kind, cell};
    memcpy(record->text, text, text_bytes);
    self.records++;
    self.records_bytes += (uint32_t)bytes;
    __atomic_store_n(&shm_writer_header()->records_bytes, self.records_bytes, __ATOMIC_RELEASE);
    *ret_cell = shm_writer.base + SHM_CELLS_START + cell;
    return 0;
}

void shm_writer_complain(const char *subject, const char *cause) {
    if (!have_mapping() || shm_writer_header()->complained)
        return;
    snprintf(shm_writer_header()->complaint, sizeof(shm_writer_header()->complaint), "%.80s: %s", subject,
             cause);
    __atomic_store_n(&shm_writer_header()->complained, 1, __ATOMIC_RELEASE);
}
