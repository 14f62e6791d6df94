/* A page is the file through which one process publishes its own series. Workers link this code
 * statically and outlive upgrades of the agent, so everything here is format 1 for good: the place, the
 * names, the locks and the layout. It stands on libc alone. Numbers are in the host's byte order.
 *
 * Two kinds of lock, both of open file descriptions, stand in for any conversation:
 *  - The writer locks its page, and its mapping keeps the lock. So a page is locked until its process exits
 *    or execs, whatever PID namespace that is in.
 *  - An agent locks the byte of the directory whose offset is a process's key, to say that it wants the
 *    pages of that process and its descendants. A dead page that nobody wants is litter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#define SHM_DIRECTORY "/dev/shm"
#define SHM_MAGIC "PTLYPAGE"
#define SHM_FORMAT 1

/* Hexadecimal numbers parted by commas, which each enclosing `run` adds to. Pages copy them to `marks`. */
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

/* Whose page it is. */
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

/* A caveat says that some of a probe's counts are too low. It does not apply while its gauge is unset, and it
 * applies at SHM_UNDERCOUNT_CERTAIN. A higher value means that the probe has work to finish: the caveat then
 * applies if the value stops changing, or if the process ends. */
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

/* The file is "proctally.KEY.CREATED.page", both as 16 hexadecimal digits. It ends in ".init" until its
 * header is whole. */
struct shm_id {
    uint64_t key;
    uint64_t created_ns; /* CLOCK_BOOTTIME */
};

struct shm_name {
    char text[56];
};

struct shm_name shm_name(struct shm_id id, bool whole);

/* Calls `visit` for each file that is named as a page, until it returns false. Allocates nothing, so a
 * forked child may call it. */
typedef bool shm_visitor(void *context, struct shm_id id, bool whole);
int shm_list_files(int directory_fd, shm_visitor *visit, void *context);

/* Opens a page to read, and returns the descriptor. A link, or anything but a plain file, gives -EBADMSG. */
int shm_file_open(int directory_fd, const char *name, struct stat *ret_status);

/* -EBADMSG if it is damaged; -EPROTONOSUPPORT if it is of a newer format. */
int shm_read_header(int fd, struct shm_header *ret);

/* Takes (F_RDLCK, F_WRLCK) or drops (F_UNLCK) a lock. A length of 0 means every byte. */
int shm_lock(int fd, short type, uint64_t start, uint64_t length);

bool shm_file_is_live(int fd);

/* A tenth of the cost of opening a page to ask that. False also where it cannot tell, as for a process in
 * another PID namespace. */
bool shm_writer_exists(uint64_t key, uint64_t own_key);

/* Does an agent want it, other than through `directory_fd` itself? */
bool shm_file_is_wanted(int directory_fd, const struct shm_lineage *lineage);

/* Removes the litter that the caller has the right to remove. Gives up after opening `patience` pages that
 * turn out not to be litter. */
void shm_remove_abandoned(int directory_fd, unsigned misses_max);
