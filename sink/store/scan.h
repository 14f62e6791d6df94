/* Walks the latest reports of a run, by worker and then by attempt, inside a transaction:
 *   CLEANUP(scan_freep) struct scan *scan = scan_new(database, &keys, SCAN_STREAM);
 *   scan_start(scan, run, NULL, 0);
 *   for (struct scanned *item; (item = scan_next(scan));) ...
 * A report that is damaged comes as a stand-in without values: see damage.h. */
#pragma once

#include "core/model/report.h"
#include "core/query/history.h"
#include "sink/store/damage.h"
#include "sink/store/runs.h"

enum scan_memory {
    SCAN_STREAM, /* a report is valid until the next one, and memory stays small */
    SCAN_KEEP,   /* reports are valid until scan_free, also after the transaction */
};

struct scanned {
    struct report report; /* in the scan's arena, so others can only borrow it */
    int64_t number;       /* of the attempt in its run */
    int64_t layout;       /* the id of its layout */
    bool enclosed;        /* it is within another of the attempts that were asked for, so totals skip it */
    bool damaged;         /* the report is a stand-in */
    bool resumable;       /* its `number` can be given to scan_start */
};

struct scan;

/* Reports get only the series of these names or keys; with none, all. `keys` must outlive the walking. */
struct scan *scan_new(struct database *database, const struct text_list *keys, enum scan_memory memory);
void scan_free(struct scan *scan);
DEFINE_CLEANUP(struct scan *, scan_free)

/* Starts or starts again: with every worker if `worker` is NULL, and after the attempt of that number unless
 * it is 0. Of a run that is cut, it gives only that part. */
void scan_start(struct scan *scan, const struct run *run, const char *worker, int64_t after_number);
struct scanned *scan_next(struct scan *scan);

/* Adds the rest of the reports, for SCAN_KEEP, without taking references. It leaves out enclosed attempts,
 * and every attempt of a worker that has a damaged one, so that no worker's sum falls. */
void scan_collect(struct scan *scan, struct report_list *reports);

/* The attempts whose report or history was found damaged since scan_start. */
const struct damage_list *scan_damage(const struct scan *scan);

/* Adds the lines of the attempt that scan_next gave last, from that time on, and returns how many points.
 * In a stream, the measures of that report are not valid afterwards. */
size_t scan_history(struct scan *scan, const struct scanned *item, int64_t since_ms, struct history *history);

/* Adds every value that the attempt's gauges have in the points after that seq, from that time on. Some
 * recent samples of counters come along. Damaged points are passed over. */
void scan_gauges(struct scan *scan, const struct scanned *item, int64_t after_seq, int64_t since_ms,
                 struct sample_map *values);

size_t scan_memory_bytes(struct scan *scan);
