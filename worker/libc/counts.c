#include "worker/libc/counts.h"

#include <errno.h>
#include <sched.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "worker/libc/symbols.h"
#include "worker/libc/text.h"

#define ADD(word, amount) __atomic_fetch_add(&(word), amount, __ATOMIC_RELAXED)

struct io_segment *counts_segment;

static struct io_segment *segment;
static struct io_program *program; /* NULL if the table is full */
static unsigned stripe_mask;
static bool confined;

bool counts_attach(const char *address, const char *program_path) {
    long id = (long)take_number(&address);
    struct shmid_ds status;
    if (*address++ != ':' || SYSTEM_CALL(SYS_shmctl, id, IPC_STAT, &status) < 0 ||
        !(status.shm_perm.mode & SHM_DEST) ||
        status.shm_segsz < sizeof(*segment) + sizeof(segment->stripes[0]))
        return false;
    struct io_segment *found = (void *)SYSTEM_CALL(SYS_shmat, id, NULL, 0);
    if (found == (void *)-1)
        return false;
    if (found->magic != IO_SEGMENT_MAGIC || found->format != IO_SEGMENT_FORMAT ||
        found->token != take_number(&address)) {
        SYSTEM_CALL(SYS_shmdt, found);
        return false;
    }
    stripe_mask = (unsigned)((status.shm_segsz - sizeof(*found)) / sizeof(found->stripes[0])) - 1;
    segment = found;
    if ((program = io_program_find(segment, program_path)))
        ADD(program->loaded, 1);
    counts_set_confined(counts_are_confined());
    return true;
}

struct io_segment *counts_attached(void) {
    return segment;
}

void counts_set_confined(bool now_confined) {
    __atomic_store_n(&confined, now_confined, __ATOMIC_RELAXED);
    __atomic_store_n(&counts_segment, now_confined ? NULL : segment, __ATOMIC_RELEASE);
}

bool counts_are_confined(void) {
    return __atomic_load_n(&confined, __ATOMIC_RELAXED);
}

void counts_note_gap(enum io_gap gap) {
    if (program)
        __atomic_fetch_or(&program->gaps, gap, __ATOMIC_RELAXED);
}

void counts_add(unsigned row, enum io_kind kind, enum coverage coverage, struct io_count count) {
    int saved = errno;
    struct io_cell *cell = &segment->stripes[(unsigned)sched_getcpu() & stripe_mask][row % IO_ROWS];
    errno = saved;
    if (count.bytes)
        ADD(cell->of[kind].bytes, count.bytes);
    ADD(cell->of[kind].ops, count.ops);
    ADD(cell->of[kind].ticks, count.ticks);
    if (coverage == BEYOND_TOTALS) {
        ADD(cell->beyond_totals[kind].bytes, count.bytes);
        ADD(cell->beyond_totals[kind].ops, count.ops);
    }
}

static struct io_count count_of(ssize_t result, uint64_t ticks) {
    return (struct io_count){result > 0 ? (uint64_t)result : 0, result >= 0, ticks};
}

void call_end(struct call call, enum io_kind direction, enum coverage coverage, ssize_t result) {
    if (call.began)
        counts_add(call.row, direction, coverage, count_of(result, call_ticks(call)));
}

void call_end_copy(struct call call, unsigned target_row, enum coverage coverage, ssize_t result) {
    if (!call.began)
        return;
    struct io_count half = count_of(result, call_ticks(call) / 2);
    counts_add(call.row, IO_READ, coverage, half);
    counts_add(target_row, IO_WRITE, coverage, half);
}
