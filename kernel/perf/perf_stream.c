#include "kernel/perf/perf_stream.h"

#include <assert.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"

/* A process takes 120 bytes of one CPU's ring of tasks, so the largest holds over 2,000, and 32 bytes of
 * every ring of times. The kernel limits how much a user may map, and a ring that it refuses is halved. */
#define RING_BYTES_MAX ((size_t)256 << 10)
#define ALL_RINGS_BYTES_MAX ((size_t)4 << 20)

/* Linux 6.1 and 6.12 take inherit_stat, but write no count when a task ends. */
#define FIRST_MAJOR_WITH_LAST_COUNTS 7
#define TICK_NS (2 * NS_PER_MS)

/* The mapping keeps the event open, so a host with many CPUs needs no descriptor for each. */
struct ring {
    struct perf_event_mmap_page *page; /* the data begins on the next page */
    size_t bytes;                      /* of data; a power of two */
};

struct perf_stream {
    int own_fd;   /* an event that is not inherited */
    int first_fd; /* the first ring's event, which tells of the end */
    struct ring *items;
    size_t count, capacity;
};

/* The records that are read. Each ends with its time. */
union record {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent, thread, parent_thread;
    } fork;
    struct {
        struct perf_event_header header;
        uint32_t pid, thread;
        union {
            char name[16];
            uint64_t count;
        };
    } task;
    uint64_t words[8];
};

/* exclude_kernel lets an ordinary user open it; the clock runs in the kernel all the same. */
static int open_event(struct perf_event_attr attributes, pid_t thread, int cpu) {
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.size = sizeof(attributes);
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    attributes.sample_id_all = attributes.use_clockid = 1;
    attributes.sample_type |= PERF_SAMPLE_TIME;
    attributes.clockid = CLOCK_MONOTONIC;
    long fd = syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

static int add_ring(struct perf_stream *stream, struct perf_event_attr attributes, pid_t thread, int cpu,
                    size_t bytes) {
    int opened = open_event(attributes, thread, cpu);
    if (opened < 0)
        return opened;
    CLEANUP_CLOSE int fd = opened;
    size_t page_bytes = (size_t)getpagesize();
    for (bytes = MAX(bytes, page_bytes); bytes >= page_bytes; bytes /= 2) {
        void *page = mmap(NULL, page_bytes + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (page != MAP_FAILED) {
            if (stream->count == 0)
                stream->first_fd = TAKE_FD(fd);
            APPEND(stream, (struct ring){page, bytes});
            return 0;
        }
    }
    return -ENOMEM;
}

bool perf_stream_has_whole_times(void) {
    struct utsname system;
    return uname(&system) == 0 && strtol(system.release, NULL, 10) >= FIRST_MAJOR_WITH_LAST_COUNTS;
}

static int add_cpu(struct perf_stream *stream, pid_t thread, int cpu, size_t bytes) {
    struct perf_event_attr clock = {.config = PERF_COUNT_SW_TASK_CLOCK, .inherit = 1};
    if (perf_stream_has_whole_times()) {
        clock.inherit_stat = 1;
    } else {
        clock.sample_period = TICK_NS;
        clock.sample_type = PERF_SAMPLE_TID;
    }
    struct perf_event_attr tasks = {
        .config = PERF_COUNT_SW_DUMMY, .inherit = 1, .task = 1, .comm = 1, .comm_exec = 1};
    return add_ring(stream, clock, thread, cpu, bytes / 2) ?: add_ring(stream, tasks, thread, cpu, bytes);
}

int perf_stream_open(pid_t thread, struct perf_stream **ret) {
    assert(ret);
    cpu_set_t cpus;
    if (sched_getaffinity(thread, sizeof(cpus), &cpus) < 0)
        return -errno;
    size_t bytes = RING_BYTES_MAX;
    while (bytes > (size_t)getpagesize() && bytes * (size_t)CPU_COUNT(&cpus) > ALL_RINGS_BYTES_MAX)
        bytes /= 2;

    struct perf_stream *stream = NEW(struct perf_stream);
    stream->first_fd = -1;
    /* The kernel switches between two tasks with the same events by exchanging them, and pairs their counts
     * off by position. The thread has its events in another order than its copies have, so it must differ
     * from them. */
    stream->own_fd = open_event((struct perf_event_attr){.config = PERF_COUNT_SW_DUMMY}, thread, -1);
    int r = MIN(stream->own_fd, 0);
    for (size_t cpu = 0; r == 0 && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            r = add_cpu(stream, thread, (int)cpu, bytes);
    if (r < 0)
        perf_stream_close(stream);
    else
        *ret = stream;
    return r;
}

void perf_stream_close(struct perf_stream *stream) {
    if (!stream)
        return;
    closep(&stream->own_fd);
    closep(&stream->first_fd);
    FOREACH (ring, stream->items, stream->count)
        munmap(ring->page, (size_t)getpagesize() + ring->bytes);
    free(stream->items);
    free(stream);
}

/* A record can wrap around the ring's end, but a word of it cannot. */
static uint64_t word_at(const struct ring *ring, uint64_t position) {
    const uint64_t *words = (const void *)((const char *)ring->page + getpagesize());
    return words[(position & (ring->bytes - 1)) / sizeof(uint64_t)];
}

static void add_event(const union record *record, int64_t time_ns, struct process_events *into) {
    struct process_event event = {.pid = (pid_t)record->task.pid, .time_ns = time_ns};
    if (record->header.type == PERF_RECORD_FORK) {
        event.kind = record->fork.pid == record->fork.thread ? PROCESS_FORKED : PROCESS_THREAD_BEGAN;
        event.parent = (pid_t)record->fork.parent;
    } else if (record->header.type == PERF_RECORD_COMM &&
               (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)) {
        event.kind = PROCESS_EXECUTED;
        memcpy(event.name, record->task.name, strnlen(record->task.name, sizeof(event.name) - 1));
    } else if (record->header.type == PERF_RECORD_EXIT) {
        event.kind = PROCESS_THREAD_ENDED;
    } else if (record->header.type == PERF_RECORD_READ && record->task.count > 0) {
        event.kind = PROCESS_THREAD_USED;
        event.cpu_ns = (int64_t)record->task.count;
    } else if (record->header.type == PERF_RECORD_SAMPLE) {
        struct process_event *last = into->count > 0 ? &into->items[into->count - 1] : NULL;
        if (last && last->kind == PROCESS_THREAD_USED && last->pid == event.pid) {
            last->cpu_ns += TICK_NS;
            return;
        }
        event.kind = PROCESS_THREAD_USED;
        event.cpu_ns = TICK_NS;
    } else {
        return;
    }
    APPEND(into, event);
}

static bool read_ring(struct ring *ring, int64_t until_ns, struct process_events *into) {
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE), tail = ring->page->data_tail;
    /* The kernel tells of a loss only before the next record that fits, and there may be no next one. */
    bool whole = head - tail + 2 * sizeof(union record) < ring->bytes;
    while (tail < head) {
        union record record = {.words = {word_at(ring, tail)}};
        size_t words = record.header.size / sizeof(uint64_t);
        if (words < 2) {
            whole = false;
            tail = head;
            break;
        }
        int64_t time_ns = (int64_t)word_at(ring, tail + record.header.size - sizeof(uint64_t));
        if (time_ns > until_ns)
            break;
        for (size_t i = 1; i < MIN(words, ELEMENTSOF(record.words)); i++)
            record.words[i] = word_at(ring, tail + i * sizeof(uint64_t));
        whole &= record.header.type != PERF_RECORD_LOST;
        add_event(&record, time_ns, into);
        tail += record.header.size;
    }
    __atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
    return whole;
}

bool perf_stream_read(struct perf_stream *stream, int64_t until_ns, struct process_events *into) {
    assert(stream && into);
    bool whole = true;
    FOREACH (ring, stream->items, stream->count)
        whole &= read_ring(ring, until_ns, into);
    return whole;
}

bool perf_stream_has_ended(const struct perf_stream *stream) {
    assert(stream);
    struct pollfd clock = {stream->first_fd};
    return poll(&clock, 1, 0) > 0 && (clock.revents & POLLHUP);
}

size_t perf_stream_copies(const struct perf_stream *stream) {
    assert(stream);
    return stream->count;
}
