/* The hot paths. Nothing here may lock, allocate or call the kernel. */
#include <math.h>

#include "core/model/bucket.h"
#include "worker/lib/shm_writer.h"
#include "worker/proctally.h"

#define LOAD(pointer) __atomic_load_n((pointer), __ATOMIC_RELAXED)
#define ADD(pointer, amount) __atomic_fetch_add((pointer), (amount), __ATOMIC_RELAXED)
#define SWAP_IF(pointer, expected, desired) \
    __atomic_compare_exchange_n((pointer), (expected), (desired), false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define INDEX_BITS 15
#define SHARED_STRIPE SHM_STRIPES

_Static_assert(1 << INDEX_BITS == 2 * SHM_BLOCKS_MAX, "the index is a power of two");
_Static_assert(1 << BUCKET_FRACTION_BITS == SHM_BLOCK_BUCKETS, "a block is one doubling");

/* The stripe plus 1. The default model costs a call, and under dlopen an allocation. */
static __thread uint32_t thread_stripe __attribute__((tls_model("initial-exec")));

static inline uint32_t own_stripe(void) {
    static uint32_t threads;
    if (UNLIKELY(thread_stripe == 0))
        thread_stripe = ADD(&threads, 1) % SHM_STRIPES + 1;
    return thread_stripe - 1;
}

static void add_saturating(uint64_t *word, uint64_t amount) {
    for (uint64_t old = LOAD(word), sum;;) {
        if (__builtin_add_overflow(old, amount, &sum) || sum > INT64_MAX)
            sum = INT64_MAX;
        if (SWAP_IF(word, &old, sum))
            return;
    }
}

void proctally_counter_add(proctally_counter *counter, uint64_t amount) {
    if (!counter)
        return;
    uint64_t *word = (void *)((char *)counter + (size_t)own_stripe() * SHM_STRIPE_BYTES);
    /* Small amounts cannot carry a word from 2^63 round to 0 before one of their threads pulls it back. */
    if (UNLIKELY(amount > UINT32_MAX || ADD(word, amount) > INT64_MAX))
        add_saturating(word, amount);
}

void proctally_gauge_set(proctally_gauge *gauge, double value) {
    if (gauge)
        __atomic_store_n((uint64_t *)gauge, shm_gauge_word(value), __ATOMIC_RELAXED);
}

void proctally_gauge_add(proctally_gauge *gauge, double amount) {
    if (!gauge)
        return;
    uint64_t *word = (uint64_t *)gauge, old = LOAD(word);
    while (!SWAP_IF(word, &old, shm_gauge_word(old ? shm_gauge_value(old) + amount : amount)))
        continue;
}

/* Returns the block's number plus 1, or 0 once `limit` blocks are in use. */
static uint16_t claim_block(uint64_t tag, uint32_t limit) {
    uint32_t *used = &shm_writer_header()->blocks;
    for (uint32_t number = LOAD(used); number < limit;)
        if (SWAP_IF(used, &number, number + 1)) {
            __atomic_store_n(&shm_writer_blocks()[number].tag, tag, __ATOMIC_RELAXED);
            return (uint16_t)(number + 1);
        }
    return 0;
}

/* Finds the block with this tag, or else claims one. Two threads that race may each claim one; the loser's
 * stays empty. */
static inline struct shm_block *block_for(uint64_t tag, uint32_t limit) {
    uint16_t claimed = 0;
    for (uint64_t at = tag * UINT64_C(0x9e3779b97f4a7c15) >> (64 - INDEX_BITS);; at++) {
        uint16_t *slot = &shm_writer.block_index[at % (1 << INDEX_BITS)];
        uint16_t entry = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
        if (UNLIKELY(entry == 0)) {
            claimed = claimed ? claimed : claim_block(tag, limit);
            if (claimed == 0)
                return NULL;
            if (SWAP_IF(slot, &entry, claimed))
                entry = claimed;
        }
        struct shm_block *block = &shm_writer_blocks()[entry - 1];
        if (LOAD(&block->tag) == tag)
            return block;
    }
}

static inline void record(uint64_t *count, uint64_t *sum, double value) {
    ADD(count, 1);
    for (uint64_t old = LOAD(sum); !SWAP_IF(sum, &old, shm_word(shm_double(old) + value));)
        continue;
}

void proctally_summary_observe(proctally_summary *summary, double value) {
    if (!summary || !isfinite(value))
        return;
    uint64_t bits = shm_word(value);
    uint32_t cell = shm_writer_cell_offset(summary), head = (uint32_t)(bits >> 52);
    uint32_t ready = __atomic_load_n(&shm_writer.blocks_ready, __ATOMIC_ACQUIRE);

    /* Blocks of a thread's own buy only speed, so they may take only half of what there is. */
    struct shm_block *block = block_for(shm_block_tag(cell, own_stripe(), head), ready / 2);
    if (UNLIKELY(!block))
        block = block_for(shm_block_tag(cell, SHARED_STRIPE, head), ready);

    struct shm_overflow *overflow = (void *)summary;
    if (block)
        record(&block->counts[(bits >> BUCKET_SHIFT) % SHM_BLOCK_BUCKETS], &block->sum, value);
    else
        record(&overflow->count, &overflow->sum, value);
}
