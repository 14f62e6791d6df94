/* The shared file: how a process publishes its own series to an agent, with no socket and no system call for
 * each update. The process makes one file in /dev/shm, maps it, and adds to numbers in it. The agent reads
 * the file at each sample. Workers link this code statically and outlive upgrades of the agent, so the
 * directory, the names, the locks and the layout of format 1 never change. Numbers are in the host's byte
 * order.
 *
 *   0       header    who wrote the file, and how much of each region below is filled
 *   1 KiB   records   [counter, cell 0, "app:rows"] [gauge, cell 2048, "app:queue"] ...
 *                                    |                            |
 *                       +------------+                            |
 *                       v                                         v
 *   2 MiB   cells     [stripe 0] [stripe 1] ... [stripe 15]     [one word] ...
 *   4 MiB   blocks    the buckets of summaries; each block names the cell of its summary
 *   13 MiB  the end. The file is sparse, so only what is filled takes memory.
 *
 * Records are only ever appended, and the header's count rises after the record is whole. So a reader needs
 * no lock. A counter has 16 words, called stripes, so that threads do not write to the same cache line.
 *
 * The writer and the agent never talk. Two locks, both on open file descriptions, say all that is needed:
 *  - The writer locks its file, and its mapping holds that lock until the process exits or calls exec. So an
 *    unlocked file has its final counts, whatever PID namespace the writer was in.
 *  - The agent locks one byte of the directory, at the offset that is a process's key. This asks that process
 *    and its descendants to leave their files behind when they exit. An unlocked file that no agent has asked
 *    for is abandoned, and the next writer removes it.
 *
 * For example, an agent watches process 4100, and locks the byte at 4100's key.
 *  1. A child, 4211, asks for the counter "rows". It makes its file, with the keys of 4211, 4100 and their
 *     ancestors as the lineage, and appends the first record in the drawing.
 *  2. One thread adds 5 to the word at cell offset 0. Another adds 2 to the word at offset 128.
 *  3. 4211 exits before any sample has seen it. It finds 4100's byte locked, so it leaves the file.
 *  4. At the next sample the agent lists the new file, and finds 4100 in the lineage. It sums the stripes and
 *     adds 7 to the worker's "app:rows". The file is unlocked, so the agent then removes it.
 *
 * This header and shm_file.c use nothing but libc, because they run inside workers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#define SHM_DIRECTORY "/dev/shm"
#define SHM_MAGIC "PTLYPAGE"
#define SHM_FORMAT 1

/* Hexadecimal numbers parted by commas, to which each enclosing `run` adds. A writer copies them to `marks`.
 */
#define SHM_MARKS_VARIABLE "PROCTALLY_PAGE_MARKS"

/* The file is sparse. Each region fills from its start, and the header says how far. */
enum {
    SHM_RECORDS_START = 1024,
    SHM_CELLS_START = 2 << 20,
    SHM_BLOCKS_START = 4 << 20,
    SHM_FILE_BYTES = 13 << 20,

    SHM_RECORDS_BYTES = SHM_CELLS_START - SHM_RECORDS_START,
    SHM_CELLS_BYTES = SHM_BLOCKS_START - SHM_CELLS_START,
    SHM_BLOCKS_MAX = 16384,
    SHM_RECORDS_MAX = 8192,
    SHM_TEXT_MAX = 1024,

    SHM_LINEAGE_KEYS = 48,
    SHM_MARKS = 16,

    /* A counter is the sum of SHM_STRIPES unsigned words, each SHM_STRIPE_BYTES after the one before. */
    SHM_STRIPES = 16,
    SHM_STRIPE_BYTES = 128,

    SHM_BLOCK_BUCKETS = 64,
};

/* Says whose file this is. */
struct shm_lineage {
    uint64_t keys[SHM_LINEAGE_KEYS]; /* the keys of the process, its parent, and so on; then zeros */
    uint64_t marks[SHM_MARKS];
};

struct shm_header {
    char magic[8];
    uint32_t format;
    uint32_t records_bytes, cells_bytes, blocks;
    uint32_t inherited_bytes; /* the records that were copied from the parent at a fork */
    uint32_t complained;      /* not 0 once `complaint` is whole */
    struct shm_lineage lineage;
    char complaint[256]; /* the first thing that the writer had to refuse */
};

enum shm_kind {
    SHM_COUNTER = 1,
    SHM_GAUGE,   /* one word: see shm_gauge_word */
    SHM_SUMMARY, /* a struct shm_overflow, and the blocks that name its cell */
    SHM_HELP,    /* no cell; the text is a name, a space and the help */

    /* Only probes write the rest, and release 0.1.0 skips them. */
    SHM_STANDBY_COUNTER, /* a JVM's series, for use only if its counter file cannot be read */
    SHM_STANDBY_GAUGE,
    SHM_UNDERCOUNT, /* a gauge; the text is one of the names below */
};

/* An undercount says that some of a probe's counts are too low. It does not apply while its gauge is unset,
 * and it applies at SHM_UNDERCOUNT_CERTAIN. A higher value means that the probe has work to finish: the
 * undercount then applies if the value stops changing, or if the process ends. */
#define SHM_UNDERCOUNT_CERTAIN 0.0
#define SHM_UNDERCOUNT_HADOOP_POLL "hadoop_poll"
#define SHM_UNDERCOUNT_JVM_ATTACHED "jvm_attached"
#define SHM_UNDERCOUNT_JVM_CMS "jvm_cms"
#define SHM_UNDERCOUNT_JVM_OLD_G1 "jvm_old_g1"
#define SHM_UNDERCOUNT_NODE_THREAD "node_thread"
#define SHM_UNDERCOUNT_PYTHON_CALLBACK "python_callback"

/* Records follow one another, and never change. Readers skip a kind that they do not know. */
struct shm_record {
    uint16_t bytes; /* to the next record; a multiple of 8 */
    uint16_t kind;
    uint32_t cell; /* from SHM_CELLS_START; a multiple of 8 */
    char text[];   /* the series' key, and a NUL */
};

/* The observations for which no block was left. */
struct shm_overflow {
    uint64_t count;
    uint64_t sum; /* a double */
};

/* One stripe's observations of one summary that share a sign and an exponent. */
struct shm_block {
    uint64_t tag; /* see shm_block_tag; 0 while unused */
    uint64_t sum; /* a double */
    uint64_t counts[SHM_BLOCK_BUCKETS];
    uint64_t padding[6];
};

_Static_assert(sizeof(struct shm_header) == 800 && sizeof(struct shm_block) == 576, "format 1");

/* As a heap gauge: the runtime has no heap apart from the process's, so the agent fills in the kernel's. */
#define SHM_NATIVE_HEAP (-1.0)

static inline uint64_t shm_word(double value) {
    uint64_t word;
    __builtin_memcpy(&word, &value, sizeof(word));
    return word;
}

static inline double shm_double(uint64_t word) {
    double value;
    __builtin_memcpy(&value, &word, sizeof(value));
    return value;
}

/* Gauges are stored inverted, so that fresh memory reads as NaN: not set. */
static inline uint64_t shm_gauge_word(double value) {
    return ~shm_word(value);
}

static inline double shm_gauge_value(uint64_t word) {
    return shm_double(~word);
}

/* `head` is the top 12 bits of the doubles that the block counts. */
static inline uint64_t shm_block_tag(uint32_t cell, uint32_t stripe, uint32_t head) {
    return (uint64_t)cell << 32 | UINT32_C(1) << 31 | stripe << 12 | head;
}

static inline uint32_t shm_block_cell(uint64_t tag) {
    return (uint32_t)(tag >> 32);
}

static inline uint64_t shm_block_head(uint64_t tag) {
    return tag & 0xfff;
}

/* A process's key: the inode of its PID namespace, and its PID there. */
#define SHM_PID_BITS 22

static inline uint64_t shm_key(uint64_t pid_namespace, pid_t pid) {
    return (pid_namespace & UINT32_MAX) << SHM_PID_BITS | (uint64_t)pid;
}

static inline pid_t shm_key_pid(uint64_t key) {
    return (pid_t)(key & ((1 << SHM_PID_BITS) - 1));
}

/* The key of the calling process. */
uint64_t shm_own_key(void);

/* The file is "proctally.KEY.CREATED.file", both as 16 hexadecimal digits. It ends in ".init" until its
 * header is whole. */
struct shm_id {
    uint64_t key;
    uint64_t created_ns; /* CLOCK_BOOTTIME */
};

struct shm_name {
    char text[56];
};

struct shm_name shm_name(struct shm_id id, bool whole);

/* Calls `visit` for each file that is named as a shared file, until it returns false. Allocates nothing, so a
 * forked child may call it. */
typedef bool shm_visitor(void *context, struct shm_id id, bool whole);
int shm_list_files(int directory_fd, shm_visitor *visit, void *context);

/* Opens a file to read, and returns the descriptor. A link, or anything but a plain file, gives -EBADMSG. */
int shm_file_open(int directory_fd, const char *name, struct stat *ret_status);

/* -EBADMSG if it is damaged; -EPROTONOSUPPORT if it is of a newer format. */
int shm_read_header(int fd, struct shm_header *ret);

/* Takes (F_RDLCK, F_WRLCK) or drops (F_UNLCK) a lock. A length of 0 means every byte. */
int shm_lock(int fd, short type, uint64_t start, uint64_t length);

/* Does the writer still hold its lock? */
bool shm_file_is_live(int fd);

/* Does the process with this key still exist? This costs a tenth as much as opening its file to test the
 * lock. It is also false where it cannot tell, as for a process in another PID namespace. */
bool shm_writer_exists(uint64_t key, uint64_t own_key);

/* Does an agent want the file with this lineage? Locks taken through `directory_fd` itself do not count. */
bool shm_file_is_wanted(int directory_fd, const struct shm_lineage *lineage);

/* Removes the abandoned files that the caller has the right to remove. Gives up after it has opened
 * `misses_max` files that are not abandoned. */
void shm_remove_abandoned(int directory_fd, unsigned misses_max);
