#include "core/analysis/totals.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <uthash.h>

#include "core/analysis/group.h"
#include "core/analysis/program_totals.h"
#include "core/base/text.h"
#include "core/model/key.h"

enum table {
    COUNTERS,
    GAUGES,
    PEAKS,
    SUMMARIES,
    UNAVAILABLE,
    APPROXIMATE,
    HELP,
    PROGRAMS,
    TABLES,
};

/* What is known so far of one key of one map. */
struct tally {
    UT_hash_handle hh;
    struct tally *follower; /* the key that came next last time; peers mostly have the same keys */
    size_t attempts;
    bool lost;          /* a lost attempt has this key */
    bool running;       /* a running one has it */
    bool unsketched;    /* some observations are in no bucket */
    __int128 integers;  /* wide, so that the order of reports cannot decide whether a sum saturates */
    struct value value; /* the sum of the fractions, or the peak */
    struct sketch sketch;
    struct program program;
    char *text;
    char key[];
};

struct totals {
    struct tally *tables[TABLES];
    size_t attempts, running;
};

struct totals *totals_new(void) {
    return NEW(struct totals);
}

static struct tally *tally_find(struct tally *table, const char *key, size_t length) {
    struct tally *tally;
    HASH_FIND(hh, table, key, length, tally);
    return tally;
}

/* Notes that an attempt has `key`. `previous` is its key before this one, or NULL. */
static struct tally *tally_note(struct tally **table, struct tally *previous, const char *key,
                                enum report_state state) {
    struct tally *tally = previous ? previous->follower : *table;
    if (!tally || strcmp(tally->key, key) != 0) {
        size_t length = strlen(key);
        tally = tally_find(*table, key, length);
        if (!tally) {
            tally = xcalloc(1, sizeof(*tally) + length + 1);
            memcpy(tally->key, key, length + 1);
            HASH_ADD_KEYPTR(hh, *table, tally->key, length, tally);
        }
        if (previous)
            previous->follower = tally;
    }
    tally->lost |= state == REPORT_LOST;
    tally->running |= state == REPORT_RUNNING;
    return tally;
}

static void add_series(struct totals *totals, enum table table, enum report_state state,
                       const struct series_map *map) {
    struct tally *tally = NULL;
    FOREACH (series, map->items, map->count) {
        tally = tally_note(&totals->tables[table], tally, series->key, state);
        if (table == GAUGES && state != REPORT_RUNNING)
            continue;
        if (table == PEAKS) {
            if (tally->attempts == 0 || value_compare(series->value, tally->value) > 0)
                tally->value = series->value;
        } else if (series->value.fractional) {
            tally->value = value_add(tally->value, series->value);
        } else {
            tally->integers += series->value.integer;
        }
        tally->attempts++;
    }
}

static int compare_buckets(const void *a, const void *b) {
    return ((const struct sketch_bucket *)a)->bucket - ((const struct sketch_bucket *)b)->bucket;
}

/* Looks from `first` on. Where the buckets have no gaps, the distance to one is its place. */
static struct sketch_bucket *find_bucket(struct sketch_bucket *first, const struct sketch_bucket *end,
                                         const struct sketch_bucket *wanted) {
    if (first == end || wanted->bucket < first->bucket)
        return NULL;
    size_t last = (size_t)MIN(wanted->bucket - first->bucket, end - first - 1);
    if (first[last].bucket == wanted->bucket)
        return first + last;
    return bsearch(wanted, first, last, sizeof(*first), compare_buckets);
}

/* As sketch_merge, but in place while `total` has the buckets already, as it does after a few peers. */
static void merge_sketch(struct sketch *total, const struct sketch *from) {
    struct sketch rest = *from;
    struct sketch_bucket *at = total->items, *end = at ? at + total->count : NULL;
    for (; rest.count > 0 && (at = find_bucket(at, end, rest.items)); rest.items++, rest.count--)
        at->count = saturating_add(at->count, rest.items->count);
    if (rest.count > 0) {
        sketch_merge(total, &rest);
        return;
    }
    total->total = saturating_add(total->total, rest.total);
    total->sum = value_add(value_real(total->sum), value_real(rest.sum)).real;
}

static void add_summaries(struct totals *totals, enum report_state state, const struct summary_map *map) {
    struct tally *tally = NULL;
    FOREACH (summary, map->items, map->count) {
        tally = tally_note(&totals->tables[SUMMARIES], tally, summary->key, state);
        tally->attempts++;
        tally->unsketched |= summary->sketch.total > 0 && summary->sketch.count == 0;
        merge_sketch(&tally->sketch, &summary->sketch);
    }
}

/* Of differing texts the first in the alphabet is kept, so that the order of reports does not show. */
static void add_texts(struct totals *totals, enum table table, enum report_state state,
                      const struct text_map *map) {
    struct tally *tally = NULL;
    FOREACH (entry, map->items, map->count) {
        tally = tally_note(&totals->tables[table], tally, entry->key, state);
        if (!tally->text || strcmp(entry->value, tally->text) < 0)
            xreplace(&tally->text, entry->value);
    }
}

static void add_programs(struct totals *totals, enum report_state state, const struct program_map *map) {
    struct tally *tally = NULL;
    FOREACH (program, map->items, map->count) {
        tally = tally_note(&totals->tables[PROGRAMS], tally, program->key, state);
        if (tally->attempts++ == 0)
            tally->program = program_named(tally->key);
        struct program row = *program;
        if (state != REPORT_RUNNING)
            row.of[PROGRAM_RUNNING] = row.of[PROGRAM_RSS_BYTES] = FIGURE_ABSENT;
        program_add(&tally->program, &row);
    }
}

void totals_add(struct totals *totals, enum report_state state, const struct measures *measures) {
    assert(totals && measures);
    totals->attempts++;
    totals->running += state == REPORT_RUNNING;
    add_series(totals, COUNTERS, state, &measures->counters);
    add_series(totals, GAUGES, state, &measures->gauges);
    add_series(totals, PEAKS, state, &measures->peaks);
    add_summaries(totals, state, &measures->summaries);
    add_programs(totals, state, &measures->programs);
    add_texts(totals, UNAVAILABLE, state, &measures->unavailable);
    add_texts(totals, APPROXIMATE, state, &measures->approximate);
    add_texts(totals, HELP, state, &measures->help);
}

/* A note holds for a gauge's total only if a running attempt made it. */
static const struct tally *note_find(struct tally *notes, enum table table, const char *subject,
                                     size_t length) {
    const struct tally *note = tally_find(notes, subject, length);
    return note && (table != GAUGES || note->running) ? note : NULL;
}

static const struct tally *note_about(struct tally *notes, enum table table, const char *key) {
    return note_find(notes, table, key, strlen(key)) ?: note_find(notes, table, key, strcspn(key, "{"));
}

/* Besides a key or a name, `unavailable` can name a subject: the first word of a name, a runtime, or one of
 * the collectors below. */
static const struct tally *why_unmeasured(struct tally *notes, enum table table, const char *key) {
    static const struct {
        const char *prefix, *subject;
    } subjects[] = {
        {"disk_", "io"},         {"rss_", "memory"},    {"virtual_", "memory"},
        {"processes", "memory"}, {"threads", "memory"}, {"oom_", "cgroup"},
    };
    const struct tally *note = note_about(notes, table, key);
    /* The subject "fs" is --trace-fs, on which the other sources do not depend. */
    bool traced = strstr(key, "source=\"kernel\"") || strstr(key, "source=\"libc\"");
    if (note || !notes || (text_after(key, "fs_") && !traced))
        return note;
    note = note_find(notes, table, key, strcspn(key, "_:{"));
    FOREACH (row, subjects, ELEMENTSOF(subjects))
        if (!note && text_after(key, row->prefix))
            note = note_find(notes, table, row->subject, strlen(row->subject));
    CLEANUP_FREE char *runtime = note ? NULL : key_label(key, "runtime");
    return runtime ? note_find(notes, table, runtime, strlen(runtime)) : note;
}

/* Returns why a total is not exact, for the caller to free, or NULL. */
static char *why_approximate(const struct totals *totals, enum table table, const struct tally *tally) {
    const struct tally *note;
    if (tally->integers >= INT64_MAX || tally->integers <= INT64_MIN || tally->sketch.total == INT64_MAX)
        return xstrdup("the sum saturated at the limit of a 64-bit integer");
    if (table != PEAKS && fabs(value_to_double(tally->value)) == DBL_MAX)
        return xstrdup("the sum saturated at the limit of a 64-bit float");
    if (tally->lost)
        return xstrdup(table == GAUGES ? "a lost worker is left out"
                                       : "a worker is lost, and counts only as far as its last report");
    if ((note = note_about(totals->tables[APPROXIMATE], table, tally->key)))
        return xstrdup(note->text);
    if (tally->attempts < (table == GAUGES ? totals->running : totals->attempts) &&
        (note = why_unmeasured(totals->tables[UNAVAILABLE], table, tally->key))) {
        char *reason = xasprintf("not measured for every worker: %.*s", REPORT_TEXT_MAX - 64, note->text);
        return text_make_utf8(reason);
    }
    if (tally->unsketched && tally->sketch.count > 0)
        return xstrdup("a worker sent no sketch, so the quantiles leave it out");
    return NULL;
}

static int compare_tallies(const struct tally *a, const struct tally *b) {
    return strcmp(a->key, b->key);
}

static void finish_series(struct totals *totals, enum table table, struct measures *ret) {
    struct series_map *maps[] = {[COUNTERS] = &ret->counters, [GAUGES] = &ret->gauges, [PEAKS] = &ret->peaks};
    for (struct tally *tally = totals->tables[table]; tally; tally = tally->hh.next) {
        if (tally->attempts == 0)
            continue;
        char *reason = why_approximate(totals, table, tally);
        if (reason)
            APPEND(&ret->approximate, (struct text_entry){intern(tally->key), intern_take(reason)});
        int64_t integers = (int64_t)MAX(MIN(tally->integers, INT64_MAX), INT64_MIN);
        if (table == SUMMARIES)
            MAP_ENSURE(&ret->summaries, tally->key)->sketch = TAKE_VALUE(tally->sketch, (struct sketch){0});
        else
            series_map_set(maps[table], tally->key, value_add(tally->value, value_integer(integers)));
    }
}

static int compare_reasons(const void *a, const void *b) {
    const struct text_entry *left = a, *right = b;
    return strcmp(left->key, right->key) ?: strcmp(left->value, right->value);
}

/* Reasons were appended map by map, and two maps may share a key. */
static void sort_reasons(struct text_map *reasons) {
    CLEANUP(text_map_done) struct text_map unsorted = TAKE_VALUE(*reasons, (struct text_map){0});
    if (unsorted.count > 1)
        qsort(unsorted.items, unsorted.count, sizeof(*unsorted.items), compare_reasons);
    text_map_update(reasons, &unsorted);
}

static void table_free(struct tally *table) {
    struct tally *tally = table;
    HASH_CLEAR(hh, table);
    for (struct tally *next; tally; tally = next) {
        next = tally->hh.next;
        sketch_done(&tally->sketch);
        free(tally->text);
        free(tally);
    }
}

/* An attempt from an older agent has totals and no programs, so the sum of the rows can fall short. */
static void finish_programs(const struct totals *totals, struct measures *ret) {
    for (const struct tally *row = totals->tables[PROGRAMS]; row; row = row->hh.next)
        program_map_add(&ret->programs, &row->program);
    programs_add_unattributed(ret);
    program_map_trim(&ret->programs, PROGRAMS_KEPT);
}

void totals_finish(struct totals *totals, struct measures *ret) {
    assert(totals && ret);
    FOREACH (table, totals->tables, TABLES)
        HASH_SORT(*table, compare_tallies);
    for (enum table table = COUNTERS; table <= SUMMARIES; table++)
        finish_series(totals, table, ret);
    sort_reasons(&ret->approximate);
    finish_programs(totals, ret);
    for (struct tally *note = totals->tables[APPROXIMATE]; note && ret->programs.count > 0;
         note = note->hh.next)
        if (strcmp(note->key, "programs") == 0 || strcmp(note->key, "programs_io") == 0)
            text_map_set(&ret->approximate, note->key, note->text);
    for (struct tally *note = totals->tables[UNAVAILABLE]; note; note = note->hh.next)
        text_map_set(&ret->unavailable, note->key, note->text);
    for (struct tally *note = totals->tables[HELP]; note; note = note->hh.next)
        text_map_set(&ret->help, note->key, note->text);
    FOREACH (table, totals->tables, TABLES)
        table_free(*table);
    free(totals);
}

void totals_compute(const struct report_list *reports, struct measures *ret) {
    assert(reports && ret);
    CLEANUP(report_view_done) struct report_list outermost = {0};
    group_outermost(reports, &outermost);
    struct totals *totals = totals_new();
    FOREACH (report, outermost.items, outermost.count)
        totals_add(totals, (*report)->state, &(*report)->measures);
    totals_finish(totals, ret);
}
