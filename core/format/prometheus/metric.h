/* Within the Prometheus format: which metric each series belongs to, and what that metric is called. */
#pragma once

#include "core/model/catalog.h"
#include "core/model/report.h"

/* The series of one name and kind, over all workers. */
struct metric {
    const char *source; /* a key that starts with that name */
    size_t source_length;
    enum series_kind kind;
    bool (*fact)(const struct report_list *attempts, struct value *ret); /* for a series that no map holds */

    char *name;
    const char *help;
    bool from_ns;

    struct metric_member {
        uint32_t worker, index; /* the index is into that worker's map of this kind */
    } * items;
    size_t count, capacity;
};

/* Starts as {0}. It borrows from the measures that are added. */
struct metric_list {
    struct metric **items;
    size_t count, capacity;
    void *by_source; /* a tsearch tree */
};

void metric_list_done(struct metric_list *metrics);

/* Add workers in the order of their numbers. The facts are state, times, exit status and request. */
void metric_list_add_facts(struct metric_list *metrics, uint32_t worker);
void metric_list_add_measures(struct metric_list *metrics, uint32_t worker, const struct measures *measures,
                              bool with_gauges);

/* Sorts the metrics and gives each a name of its own. */
void metric_list_finish(struct metric_list *metrics);

/* The word for its TYPE line. */
const char *metric_type(const struct metric *metric);

/* The key at an index of the map of one kind, or NULL past its end. Sets *ret_value, except for a summary. */
const char *metric_key_at(const struct measures *measures, enum series_kind kind, size_t index,
                          struct value *ret_value);
