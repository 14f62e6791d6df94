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

#define PAGE_DIRECTORY "/dev/shm"
#define PAGE_MAGIC "PTLYPAGE"
#define PAGE_FORMAT 1

/* Hexadecimal numbers parted by commas, which each enclosing `run` adds to. Pages copy them to `marks`. */
#define PAGE_MARKS_VARIABLE "PROCTALLY_PAGE_MARKS"

/* The file is sparse. Each region fills from its start, and the header says how far. */
enum {
    PAGE_RECORDS_START = 1024,
    PAGE_CELLS_START = 2 << 20,
    PAGE_BLOCKS_START = 4 << 20,
    PAGE_FILE_BYTES = 13 << 20,

    PAGE_RECORDS_BYTES = PAGE_CELLS_START - PAGE_RECORDS_START,
    PAGE_CELLS_BYTES = PAGE_BLOCKS_START - PAGE_CELLS_START,
    PAGE_BLOCKS_MAX = 16384,
    PAGE_RECORDS_MAX = 8192,
    PAGE_TEXT_MAX = 1024,

    PAGE_LINEAGE = 48,
    PAGE_MARKS = 16,

    /* A counter is the sum of PAGE_STRIPES unsigned words, each PAGE_STRIPE_BYTES after the one before. */
    PAGE_STRIPES = 16,
    PAGE_STRIPE_BYTES = 128,

    PAGE_BLOCK_BUCKETS = 64,
};

/* Whose page it is. */
struct page_kin {
    uint64_t lineage[PAGE_LINEAGE]; /* the keys of the process, its parent, and so on; then zeros */
    uint64_t marks[PAGE_MARKS];
};

struct page_header {
    char magic[8];
    uint32_t format;
    uint32_t records_bytes, cells_bytes, blocks;
    uint32_t inherited_bytes; /* the records that were copied from the parent at a fork */
    uint32_t complained;      /* not 0 once `complaint` is whole */
    struct page_kin kin;
    char complaint[256]; /* the first thing that the writer had to refuse */
};

enum page_kind {
    PAGE_COUNTER = 1,
    PAGE_GAUGE,   /* one word: see page_gauge_word */
    PAGE_SUMMARY, /* a struct page_overflow, and the blocks that name its cell */
    PAGE_HELP,    /* no cell; the text is a name, a space and the help */

    /* Only probes write the rest, and release 0.1.0 skips them. */
    PAGE_STANDBY_COUNTER, /* a JVM's series, for use only if its counter file cannot be read */
    PAGE_STANDBY_GAUGE,
    PAGE_CAVEAT, /* a gauge; the text is one of the names below */
};

/* A caveat says that some of a probe's counts are too low. It does not apply while its gauge is unset, and it
 * applies at PAGE_CAVEAT_CERTAIN. A higher value means that the probe has work to finish: the caveat then
 * applies if the value stops changing, or if the process ends. */
#define PAGE_CAVEAT_CERTAIN 0.0
#define PAGE_CAVEAT_HADOOP_POLL "hadoop_poll"
#define PAGE_CAVEAT_JVM_ATTACHED "jvm_attached"
#define PAGE_CAVEAT_JVM_CMS "jvm_cms"
#define PAGE_CAVEAT_JVM_OLD_G1 "jvm_old_g1"
#define PAGE_CAVEAT_NODE_THREAD "node_thread"
#define PAGE_CAVEAT_PYTHON_CALLBACK "python_callback"

/* Records follow one another, and never change. Readers skip a kind that they do not know. */
struct page_record {
    uint16_t bytes; /* to the next record; a multiple of 8 */
    uint16_t kind;
    uint32_t cell; /* from PAGE_CELLS_START; a multiple of 8 */
    char text[];   /* the series' key, and a NUL */
};

/* The observations for which no block was left. */
struct page_overflow {
    uint64_t count;
    uint64_t sum; /* a double */
};

/* One stripe's observations of one summary that share a sign and an exponent. */
struct page_block {
    uint64_t tag; /* see page_block_tag; 0 while unused */
    uint64_t sum; /* a double */
    uint64_t counts[PAGE_BLOCK_BUCKETS];
    uint64_t padding[6];
};

_Static_assert(sizeof(struct page_header) == 800 && sizeof(struct page_block) == 576, "format 1");

/* As a heap gauge: the runtime has no heap apart from the process's, so the agent fills in the kernel's. */
#define PAGE_NATIVE_HEAP (-1.0)

static inline uint64_t page_word(double value) {
    uint64_t word;
    __builtin_memcpy(&word, &value, sizeof(word));
    return word;
}

static inline double page_double(uint64_t word) {
    double value;
    __builtin_memcpy(&value, &word, sizeof(value));
    return value;
}

/* Gauges are stored inverted, so that fresh memory reads as NaN: not set. */
static inline uint64_t page_gauge_word(double value) {
    return ~page_word(value);
}

static inline double page_gauge_value(uint64_t word) {
    return page_double(~word);
}

/* `head` is the top 12 bits of the doubles that the block counts. */
static inline uint64_t page_block_tag(uint32_t cell, uint32_t stripe, uint32_t head) {
    return (uint64_t)cell << 32 | UINT32_C(1) << 31 | stripe << 12 | head;
}

static inline uint32_t page_block_cell(uint64_t tag) {
    return (uint32_t)(tag >> 32);
}

static inline uint64_t page_block_head(uint64_t tag) {
    return tag & 0xfff;
}

/* A process's key: the inode of its PID namespace, and its PID there. */
#define PAGE_PID_BITS 22

static inline uint64_t page_key(uint64_t pid_namespace, pid_t pid) {
    return (pid_namespace & UINT32_MAX) << PAGE_PID_BITS | (uint64_t)pid;
}

static inline pid_t page_key_pid(uint64_t key) {
    return (pid_t)(key & ((1 << PAGE_PID_BITS) - 1));
}

/* The key of the calling process. */
uint64_t page_own_key(void);

/* The file is "proctally.KEY.CREATED.page", both as 16 hexadecimal digits. It ends in ".init" until its
 * header is whole. */
struct page_id {
    uint64_t key;
    uint64_t created_ns; /* CLOCK_BOOTTIME */
};

struct page_name {
    char text[56];
};

struct page_name page_name(struct page_id id, bool whole);

/* Calls `visit` for each file that is named as a page, until it returns false. Allocates nothing, so a
 * forked child may call it. */
typedef bool page_visitor(void *context, struct page_id id, bool whole);
int page_list(int directory_fd, page_visitor *visit, void *context);

/* Opens a page to read, and returns the descriptor. A link, or anything but a plain file, gives -EBADMSG. */
int page_open(int directory_fd, const char *name, struct stat *ret_status);

/* -EBADMSG if it is damaged; -EPROTONOSUPPORT if it is of a newer format. */
int page_read_header(int fd, struct page_header *ret);

/* Takes (F_RDLCK, F_WRLCK) or drops (F_UNLCK) a lock. A length of 0 means every byte. */
int page_lock(int fd, short type, uint64_t start, uint64_t length);

bool page_is_live(int fd);

/* A tenth of the cost of opening a page to ask that. False also where it cannot tell, as for a process in
 * another PID namespace. */
bool page_writer_exists(uint64_t key, uint64_t own_key);

/* Does an agent want it, other than through `directory_fd` itself? */
bool page_is_wanted(int directory_fd, const struct page_kin *kin);

/* Removes the litter that the caller has the right to remove. Gives up after opening `patience` pages that
 * turn out not to be litter. */
void page_sweep(int directory_fd, unsigned patience);
