#include "core/format/prometheus/prometheus.h"

#include <assert.h>

#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/prometheus/metric.h"
#include "core/model/key.h"

/* A summary's samples: its quantiles, then these. */
enum {
    PART_SUM = SKETCH_QUANTILES,
    PART_COUNT,
    SUMMARY_PARTS
};

struct prometheus_walk {
    struct report_list reports; /* less those within another, which a sum over workers would count twice */
    struct group_list workers;
    struct measures **merged; /* for each worker; NULL where it has one attempt */
    struct metric_list metrics;

    size_t metric, member, part;    /* the next sample */
    const struct metric *described; /* the last one to get HELP and TYPE lines */

    /* The sample, and the texts that it points to. */
    struct prometheus_sample sample;
    struct text_map worker_labels;
    struct key key;
    struct buffer name;
};

static const struct measures *measures_of(const struct prometheus_walk *walk, size_t worker) {
    return walk->merged[worker] ?: &walk->workers.items[worker].items[0]->measures;
}

struct prometheus_walk *prometheus_walk_new(const struct report_list *reports,
                                            enum prometheus_gauges gauges) {
    assert(reports);
    struct prometheus_walk *walk = NEW(struct prometheus_walk);
    group_outermost(reports, &walk->reports);
    group_reports(&walk->reports, GROUP_BY_WORKER, &walk->workers);
    walk->merged = xcalloc(walk->workers.count, sizeof(*walk->merged));
    for (uint32_t i = 0; i < walk->workers.count; i++) {
        const struct report_list *attempts = &walk->workers.items[i];
        const struct report *latest = group_latest(attempts);
        bool running = latest->state == REPORT_RUNNING;
        if (attempts->count > 1) {
            walk->merged[i] = NEW(struct measures);
            totals_compute(attempts, walk->merged[i]);
            if (!running && gauges == PROMETHEUS_LAST_GAUGES)
                series_map_merge(&walk->merged[i]->gauges, &latest->measures.gauges, series_map_set);
        }
        if (*latest->worker)
            metric_list_add_facts(&walk->metrics, i);
        metric_list_add_measures(&walk->metrics, i, measures_of(walk, i),
                                 running || gauges == PROMETHEUS_LAST_GAUGES);
    }
    metric_list_finish(&walk->metrics);
    return walk;
}

void prometheus_walk_free(struct prometheus_walk *walk) {
    if (!walk)
        return;
    for (size_t i = 0; i < walk->workers.count; i++) {
        if (walk->merged[i])
            measures_done(walk->merged[i]);
        free(walk->merged[i]);
    }
    free(walk->merged);
    group_list_done(&walk->workers);
    report_view_done(&walk->reports);
    metric_list_done(&walk->metrics);
    free(walk->sample.labels.items);
    text_map_done(&walk->worker_labels);
    key_done(&walk->key);
    buffer_done(&walk->name);
    free(walk);
}

/* Does any series of this worker, from `first` on in this metric, have a label of that name? */
static bool series_have_label(const struct prometheus_walk *walk, const struct metric *metric,
                              const struct metric_member *first, const char *label) {
    const struct metric_member *end = metric->items + metric->count;
    size_t length = strlen(label);
    for (const struct metric_member *at = first; !metric->fact && at < end && at->worker == first->worker;
         at++) {
        const char *key = metric_key_at(measures_of(walk, at->worker), metric->kind, at->index, NULL);
        for (const char *found = key + metric->source_length; (found = strstr(found, label)); found++)
            if (strchr("{,", found[-1]) && text_after(found + length, "=\""))
                return true;
    }
    return false;
}

/* A worker's label gives way to a series' label of the same name. It does so for the whole metric: otherwise
 * x and x{team="a"}, from a worker labelled team=a, would become one series. */
static void choose_worker_labels(struct prometheus_walk *walk, const struct metric *metric,
                                 const struct metric_member *first) {
    const struct text_map *labels = &walk->sample.report->labels;
    text_map_done(&walk->worker_labels);
    FOREACH (label, labels->items, labels->count) {
        if (key_check_label(label->key, NULL) < 0)
            continue;
        CLEANUP_FREE char *name = xstrdup(label->key);
        for (bool renamed = false;
             series_have_label(walk, metric, first, name) || text_map_get(&walk->worker_labels, name) ||
             (renamed && text_map_get(labels, name));
             renamed = true) {
            CLEANUP_FREE char *shorter = name;
            name = xasprintf("worker_%s", shorter);
        }
        text_map_set(&walk->worker_labels, name, label->value);
    }
}

static void add_label(struct text_map *view, const char *name, const char *value) {
    if (text_is_empty(value))
        return;
    RESERVE(view->items, view->capacity, view->count + 1);
    size_t at = view->count++;
    for (; at > 0 && strcmp(view->items[at - 1].key, name) > 0; at--)
        view->items[at] = view->items[at - 1];
    view->items[at] = (struct text_entry){(char *)name, (char *)value};
}

static bool read_summary_part(struct prometheus_walk *walk, const struct sketch *sketch) {
    struct prometheus_sample *sample = &walk->sample;
    if (walk->part < SKETCH_QUANTILES) {
        add_label(&sample->labels, "quantile", sketch_quantiles[walk->part].label);
        sample->gauge = true;
        sample->value = value_real(0);
        return sketch_quantile(sketch, sketch_quantiles[walk->part].rank, &sample->value.real);
    }
    buffer_truncate(&walk->name, 0);
    buffer_printf(&walk->name, "%s_%s", sample->name, walk->part == PART_SUM ? "sum" : "count");
    sample->name = walk->name.data;
    sample->sketch = walk->part == PART_COUNT ? sketch : NULL;
    sample->value = walk->part == PART_SUM ? value_real(sketch->sum) : value_integer(sketch->total);
    return true;
}

/* Fills in the sample at the cursor. Returns false if there is none there. */
static bool read_sample(struct prometheus_walk *walk, const struct metric *metric) {
    const struct metric_member *member = &metric->items[walk->member];
    const struct report_list *attempts = &walk->workers.items[member->worker];
    struct prometheus_sample *sample = &walk->sample;
    if (walk->part == 0 && (walk->member == 0 || member[-1].worker != member->worker)) {
        sample->report = group_latest(attempts);
        choose_worker_labels(walk, metric, member);
    }
    sample->name = sample->metric = metric->name;
    sample->help = metric->help;
    sample->kind = metric->kind;
    sample->sketch = NULL;
    sample->gauge = metric->kind == SERIES_GAUGE;
    sample->key = NULL;
    sample->divisor = metric->from_ns ? NS_PER_S : 1;
    sample->labels.count = 0;
    add_label(&sample->labels, "job", sample->report->job);
    add_label(&sample->labels, "run_id", sample->report->run_id);
    add_label(&sample->labels, "worker", sample->report->worker);
    FOREACH (label, walk->worker_labels.items, walk->worker_labels.count)
        add_label(&sample->labels, label->key, label->value);
    if (metric->fact)
        return metric->fact(attempts, &sample->value);

    const struct measures *measures = measures_of(walk, member->worker);
    const char *key = sample->key = metric_key_at(measures, metric->kind, member->index, &sample->value);
    key_done(&walk->key);
    if (key[metric->source_length] && key_parse(key, &walk->key, NULL) < 0)
        return false;
    FOREACH (label, walk->key.labels.items, walk->key.labels.count)
        add_label(&sample->labels, label->key, label->value);
    if (metric->kind == SERIES_SUMMARY &&
        !read_summary_part(walk, &measures->summaries.items[member->index].sketch))
        return false;
    if (metric->from_ns && walk->part != PART_COUNT)
        sample->value = value_real(value_to_double(sample->value) / NS_PER_S);
    return true;
}

const struct prometheus_sample *prometheus_walk_next(struct prometheus_walk *walk) {
    assert(walk);
    for (; walk->metric < walk->metrics.count; walk->metric++, walk->member = 0) {
        const struct metric *metric = walk->metrics.items[walk->metric];
        while (walk->member < metric->count) {
            bool found = read_sample(walk, metric);
            if (metric->kind != SERIES_SUMMARY || ++walk->part == SUMMARY_PARTS) {
                walk->part = 0;
                walk->member++;
            }
            if (found)
                return &walk->sample;
        }
    }
    return NULL;
}

static void write_description(const struct metric *metric, struct buffer *out) {
    CLEANUP_FREE char *help = text_make_printable(xstrdup(metric->help));
    buffer_printf(out, "# HELP %s ", metric->name);
    for (const char *at = help; *at; at++)
        buffer_append(out, *at == '\\' ? "\\\\" : at, *at == '\\' ? 2 : 1);
    buffer_printf(out, "\n# TYPE %s %s\n", metric->name, metric_type(metric));
}

bool prometheus_walk_text(struct prometheus_walk *walk, size_t length, struct buffer *out) {
    assert(walk && out);
    buffer_puts(out, "");
    while (out->length < length) {
        const struct prometheus_sample *sample = prometheus_walk_next(walk);
        if (!sample)
            return false;
        const struct metric *metric = walk->metrics.items[walk->metric];
        if (walk->described != metric)
            write_description(walk->described = metric, out);
        key_format(sample->name, &sample->labels, out);
        buffer_putc(out, ' ');
        value_format(sample->value, out);
        buffer_putc(out, '\n');
    }
    return true;
}

void prometheus_write(const struct report_list *reports, enum prometheus_gauges gauges, struct buffer *out) {
    assert(reports && out);
    CLEANUP(prometheus_walk_freep) struct prometheus_walk *walk = prometheus_walk_new(reports, gauges);
    prometheus_walk_text(walk, SIZE_MAX, out);
}
