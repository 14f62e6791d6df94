#include "collectors/runtime/hsperf.h"

#include <assert.h>
#include <endian.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/text.h"

enum {
    HEADER_BYTE_ORDER = 4,
    HEADER_MAJOR = 5,
    HEADER_READY = 7,
    HEADER_FIRST_ENTRY = 24,
    HEADER_ENTRIES = 28,
    HEADER_SIZE = 32,

    ENTRY_LENGTH = 0,
    ENTRY_NAME = 4,
    ENTRY_VECTOR_LENGTH = 8,
    ENTRY_TYPE = 12,
    ENTRY_DATA = 16,
    ENTRY_SIZE = 20,
};

/* Spark reserves 300 MiB for itself, and refuses a heap of less than 1.5 times that. */
#define SPARK_HEAP_MIN_BYTES (450 << 20)

#define GENERATIONS 4
#define SPACES 3 /* eden and two survivor spaces */

/* The entries that matter, as the JVM states them. */
struct raw {
    int64_t frequency, collector_ticks, collections, safepoint_ticks, safepoints, created_ms;
    int collectors;
    bool g1, shenandoah, shared_reservation, spark;
    struct generation {
        bool present, permanent;
        int64_t capacity, max_capacity, used;
        int64_t space_capacity[SPACES], space_max_capacity[SPACES];
    } generations[GENERATIONS];
};

/* A number, or for a byte vector its text. */
struct entry {
    const char *name, *text;
    int64_t number;
};

static uint32_t read_u32(const char *at, bool little) {
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return little ? le32toh(value) : be32toh(value);
}

/* `room` is what is left of the file. Returns the entry's length, or 0 if it is malformed. */
static size_t entry_parse(const char *at, size_t room, bool little, struct entry *ret) {
    if (room < ENTRY_SIZE)
        return 0;
    size_t length = read_u32(at + ENTRY_LENGTH, little), name = read_u32(at + ENTRY_NAME, little);
    size_t data = read_u32(at + ENTRY_DATA, little), vector = read_u32(at + ENTRY_VECTOR_LENGTH, little);
    if (length < ENTRY_SIZE || length > room || name >= length || data > length ||
        !memchr(at + name, 0, length - name))
        return 0;

    *ret = (struct entry){.name = at + name, .text = ""};
    if (at[ENTRY_TYPE] == 'J' && vector == 0) {
        uint64_t value;
        if (length - data < sizeof(value))
            return 0;
        memcpy(&value, at + data, sizeof(value));
        ret->number = MAX((int64_t)(little ? le64toh(value) : be64toh(value)), 0);
    } else if (at[ENTRY_TYPE] == 'B' && memchr(at + data, 0, length - data)) {
        ret->text = at + data;
    }
    return length;
}

/* For "PREFIX<digit>.REST", returns REST and the digit, if that is below `limit`. */
static const char *after_index(const char *name, const char *prefix, int limit, int *ret_index) {
    const char *rest = text_after(name, prefix);
    if (!rest || *rest < '0' || *rest >= '0' + limit || rest[1] != '.')
        return NULL;
    *ret_index = *rest - '0';
    return rest + 2;
}

static void take_generation(struct generation *generation, const char *name, const struct entry *entry) {
    int space;
    const char *rest = after_index(name, "space.", SPACES, &space);
    generation->present = true;
    if (text_equal(rest, "used"))
        generation->used = saturating_add(generation->used, entry->number);
    else if (text_equal(rest, "capacity"))
        generation->space_capacity[space] = entry->number;
    else if (text_equal(rest, "maxCapacity"))
        generation->space_max_capacity[space] = entry->number;
    else if (text_equal(name, "capacity"))
        generation->capacity = entry->number;
    else if (text_equal(name, "maxCapacity"))
        generation->max_capacity = entry->number;
    else if (text_equal(name, "name"))
        generation->permanent = text_equal(entry->text, "perm");
}

static void take(struct raw *raw, const struct entry *entry) {
    int index;
    const char *name = text_after(entry->name, "sun."), *rest;
    if (!name)
        return;
    if ((rest = after_index(name, "gc.generation.", GENERATIONS, &index))) {
        take_generation(&raw->generations[index], rest, entry);
    } else if ((rest = after_index(name, "gc.collector.", 10, &index))) {
        if (text_equal(rest, "time"))
            raw->collector_ticks = saturating_add(raw->collector_ticks, entry->number);
        else if (text_equal(rest, "invocations"))
            raw->collections = saturating_add(raw->collections, entry->number);
        raw->collectors = MAX(raw->collectors, index + 1);
        raw->g1 |= text_after(entry->text, "G1") != NULL;
        raw->shenandoah |= text_after(entry->text, "Shenandoah") != NULL;
        /* Under these, each generation may grow to the whole heap. */
        raw->shared_reservation |= raw->shenandoah || raw->g1 || text_after(entry->text, "Z");
    } else if (text_equal(name, "os.hrt.frequency")) {
        raw->frequency = entry->number;
    } else if (text_equal(name, "rt.safepointTime")) {
        raw->safepoint_ticks = entry->number;
    } else if (text_equal(name, "rt.safepoints")) {
        raw->safepoints = entry->number;
    } else if (text_equal(name, "rt.javaCommand")) {
        raw->spark = text_after(entry->text, "org.apache.spark.") != NULL;
    } else if (text_equal(name, "rt.createVmBeginTime")) {
        raw->created_ms = entry->number;
    }
}

static void derive(const struct raw *raw, struct hsperf *ret) {
    int64_t ticks = raw->shenandoah ? raw->safepoint_ticks : raw->collector_ticks;
    *ret = (struct hsperf){
        .pause_ns = (int64_t)MIN((__int128)ticks * NS_PER_S / raw->frequency, INT64_MAX),
        .pauses = raw->shenandoah ? raw->safepoints : raw->collections,
        .min_bytes = raw->spark ? SPARK_HEAP_MIN_BYTES : 0,
        .created_ms = raw->created_ms,
    };
    /* JDK 11 gave G1 a third collector, for the pauses of its concurrent cycle. */
    if (raw->g1 && raw->collectors < 3)
        ret->approximate = "before JDK 11, G1's counters leave out its remark and cleanup pauses";
    if (raw->shenandoah)
        ret->approximate =
            "Shenandoah's counters include concurrent work, so this is every safepoint, for GC or not";

    FOREACH (generation, raw->generations, GENERATIONS) {
        if (generation->permanent)
            continue;
        /* A copying young generation keeps one survivor space empty, which Runtime.totalMemory() and
         * maxMemory() leave out. */
        int64_t committed = generation->capacity, max = generation->max_capacity;
        if (!raw->shared_reservation && generation->space_max_capacity[2] > 0) {
            committed = MAX(committed - generation->space_capacity[2], 0);
            max = MAX(max - generation->space_max_capacity[2], 0);
        }
        ret->used_bytes = saturating_add(ret->used_bytes, generation->used);
        ret->committed_bytes = saturating_add(ret->committed_bytes, committed);
        ret->max_bytes =
            raw->shared_reservation ? MAX(ret->max_bytes, max) : saturating_add(ret->max_bytes, max);
    }
    /* G1 adds a few bytes to each capacity, to keep it from being 0. Real ones are whole pages. */
    ret->committed_bytes &= ~INT64_C(4095);
    ret->max_bytes &= ~INT64_C(4095);
}

#define STILL_STARTING "the JVM had not finished starting when this file was written"

static int parse(const char *file, size_t length, uint32_t entries_max, struct hsperf *ret,
                 struct error *error) {
    if (length < 4 || memcmp(file, "\xca\xfe\xc0\xc0", 4) != 0)
        return error_set(error, -EBADMSG, "not a JVM counter file; look for one in /tmp/hsperfdata_USER");
    if (length < HEADER_SIZE)
        return error_set(error, -EBADMSG, "the counter file is truncated inside its header");
    if (file[HEADER_MAJOR] != 2)
        return error_set(error, -EBADMSG, "the counter file has version %d; only 2 is known",
                         file[HEADER_MAJOR]);
    if (!file[HEADER_READY])
        return error_set(error, -EAGAIN, STILL_STARTING);

    bool little = file[HEADER_BYTE_ORDER];
    uint32_t entries = MIN(read_u32(file + HEADER_ENTRIES, little), entries_max);
    size_t offset = MIN(read_u32(file + HEADER_FIRST_ENTRY, little), length);
    struct raw raw = {0};
    for (uint32_t i = 0; i < entries; i++) {
        struct entry entry;
        size_t entry_length = entry_parse(file + offset, length - offset, little, &entry);
        if (entry_length == 0)
            return error_set(error, -EBADMSG,
                             "the counter file is truncated or corrupt at entry %u of %u (byte %zu)", i + 1,
                             entries, offset);
        take(&raw, &entry);
        offset += entry_length;
    }
    /* Newer JVMs mark the file as ready first. The clock's frequency comes later, and then their start time.
     */
    if (raw.frequency == 0 && raw.created_ms == 0)
        return error_set(error, -EAGAIN, STILL_STARTING);
    if (raw.frequency == 0 || (!raw.generations[0].present && !raw.generations[1].present))
        return error_set(error, -EBADMSG, "the counter file has no heap counters");
    derive(&raw, ret);
    ret->entries = entries;
    return 0;
}

int hsperf_parse(const void *bytes, size_t length, struct hsperf *ret, struct error *error) {
    assert(ret);
    return parse(bytes, length, UINT32_MAX, ret, error);
}

int hsperf_parse_again(const void *bytes, size_t length, const struct hsperf *earlier, struct hsperf *ret,
                       struct error *error) {
    assert(earlier);
    assert(ret);
    if (parse(bytes, length, earlier->entries, ret, NULL) < 0 || ret->entries < earlier->entries)
        return error_set(error, -EBADMSG, "it is damaged or cut short");
    /* Newer JVMs mark the file as ready some time before they record their start in it. */
    if (earlier->created_ms != 0 && ret->created_ms != earlier->created_ms)
        return error_set(error, -EBADMSG, "it holds another JVM's counters");
    if (ret->pauses < earlier->pauses || ret->pause_ns < earlier->pause_ns)
        return error_set(error, -EBADMSG, "its counts fell");
    return 0;
}

int hsperf_read_file(const char *path, struct measures *ret, struct error *error) {
    assert(path);
    assert(ret);
    CLEANUP(buffer_done) struct buffer file = {0};
    struct hsperf figures;
    int r = file_read(path, HSPERF_SIZE_MAX, &file);
    if (r == -EFBIG)
        return error_set(error, r, "%s: not a JVM counter file, which is 2 MiB at most", path);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", path);
    if ((r = hsperf_parse(file.data, file.length, &figures, error)) < 0)
        return error_wrap(error, r, "%s: ", path);

    series_map_set(&ret->counters, HSPERF_PAUSE_KEY, value_integer(figures.pause_ns));
    series_map_set(&ret->counters, HSPERF_PAUSES_KEY, value_integer(figures.pauses));
    series_map_set(&ret->gauges, HSPERF_USED_KEY, value_integer(figures.used_bytes));
    series_map_set(&ret->gauges, HSPERF_COMMITTED_KEY, value_integer(figures.committed_bytes));
    series_map_set(&ret->gauges, HSPERF_MAX_KEY, value_integer(figures.max_bytes));
    if (figures.approximate) {
        text_map_set(&ret->approximate, HSPERF_PAUSE_KEY, figures.approximate);
        text_map_set(&ret->approximate, HSPERF_PAUSES_KEY, figures.approximate);
    }
    return 0;
}
