/* Which samples a report keeps, and how they pass to the next report when it is dropped.
 *
 * Between two reports that stay, each gauge keeps its highest and its lowest value, and a few more where a
 * straight line would mislead, so that a short spike stays narrow. The report that stays carries them:
 *
 *   reports   A         b         c         D        b and c are dropped, and D is left with
 *   gauge     5  5  6  5  5  90  5  6  5  5  5        three samples: 5, 90, 5
 *
 * Doing this again, with D among the dropped, loses neither the highest value nor the lowest. Whatever drops
 * a report must therefore do it: a queue that falls behind, a backlog, a journal and the sink.
 *
 * In an attempt's last minute the main series keep every sample, for `history --tail`. */
#pragma once

#include "core/model/packed_report.h"

#define EXTREMES_RECENT_MS 60000

/* The gauges that have a peak which also sees what happens between two samples. */
#define PEAKED_GAUGES 2
extern const struct peaked_gauge { const char *gauge, *peak; } peaked_gauges[PEAKED_GAUGES];

/* A report, as far as its history goes. */
struct moment {
    int64_t elapsed_ms;
    const struct measures *measures;
    const struct sample_map *samples; /* may be NULL */
};

struct moment moment_of(const struct report *report);

/* Can this counter have samples? Every gauge can. */
bool extremes_follow_counter(const char *key);

/* Adds a report's samples and its own values to `carried`, which starts as {0}. Give the oldest report first.
 * `newest_ms` is the position of the attempt's newest report. */
void extremes_carry(struct sample_map *carried, struct moment dropped, int64_t newest_ms);

/* Reduces `samples` to those that the report `after` keeps, having added that report's own. `before` is the
 * report that stays before it, or {0} if that is not known. */
void extremes_reduce(struct sample_map *samples, struct moment before, struct moment after,
                     int64_t newest_ms);

/* Replaces the reference in `*held`, which may be NULL, with one to a report that equals `newer` and has the
 * extremes of both. */
void extremes_supersede(struct packed_report **held, struct packed_report *newer);
