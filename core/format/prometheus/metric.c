#include "core/format/prometheus/metric.h"

#include <assert.h>
#include <search.h>

#include "core/analysis/group.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "core/resource/spec.h"

#define PREFIX "proctally_"

static bool give(struct value *ret, struct value value) {
    *ret = value;
    return true;
}

static bool fact_running(const struct report_list *attempts, struct value *ret) {
    return give(ret, value_integer(group_latest(attempts)->state == REPORT_RUNNING));
}

static bool fact_lost(const struct report_list *attempts, struct value *ret) {
    return give(ret, value_integer(group_latest(attempts)->state == REPORT_LOST));
}

static bool fact_attempts(const struct report_list *attempts, struct value *ret) {
    return give(ret, value_integer((int64_t)attempts->count));
}

static bool fact_started(const struct report_list *attempts, struct value *ret) {
    return give(ret, value_real((double)group_latest(attempts)->started_ms / 1000));
}

static bool fact_reported(const struct report_list *attempts, struct value *ret) {
    return give(ret, value_real((double)group_latest(attempts)->time_ms / 1000));
}

static bool fact_exit_status(const struct report_list *attempts, struct value *ret) {
    struct report_exit end = group_latest(attempts)->exit;
    return end.kind != EXIT_UNKNOWN &&
           give(ret, value_integer((int64_t)end.number + (end.kind == EXIT_SIGNAL ? 128 : 0)));
}

static bool fact_cores(const struct report_list *attempts, struct value *ret) {
    const struct value *millicores = series_map_get(&group_latest(attempts)->request, RESOURCE_CPU);
    return millicores && give(ret, value_real(value_to_double(*millicores) / 1000));
}

static bool fact_memory(const struct report_list *attempts, struct value *ret) {
    const struct value *bytes = series_map_get(&group_latest(attempts)->request, RESOURCE_MEMORY);
    return bytes && give(ret, *bytes);
}

static bool fact_over(const struct report_list *attempts, struct value *ret) {
    const struct report *latest = group_latest(attempts);
    return latest->request.count > 0 && give(ret, value_integer(latest->exceeded.count > 0));
}

static const struct fact {
    const char *name;
    bool (*read)(const struct report_list *attempts, struct value *ret);
    const char *help;
} facts[] = {
    {"worker_running", fact_running, "1 while the worker runs and reports."},
    {"worker_lost", fact_lost, "1 if the worker's reports have stopped without a final one."},
    {"worker_attempts", fact_attempts, "Attempts that the worker's series add up."},
    {"worker_start_timestamp_seconds", fact_started, "When the latest attempt began."},
    {"worker_report_timestamp_seconds", fact_reported, "When the latest report was made."},
    {"worker_exit_status", fact_exit_status, "The latest attempt's exit code, or 128 plus its signal."},
    {"worker_request_cores", fact_cores, "The cores that the worker asked for."},
    {"worker_request_memory_bytes", fact_memory, "The memory that the worker asked for."},
    {"worker_over_request", fact_over, "1 if the worker has used more than it asked for."},
};

static bool is_own(const struct metric *metric) {
    return text_after(metric->source, KEY_APP_PREFIX);
}

/* Also the order in which metrics get their names, so the agent's come before a worker's own. */
static int compare_sources(const void *left, const void *right) {
    const struct metric *a = left, *b = right;
    int order = !a->fact - !b->fact ?: is_own(a) - is_own(b);
    order = order ?: memcmp(a->source, b->source, MIN(a->source_length, b->source_length));
    order = order ?: (int)a->source_length - (int)b->source_length;
    return order ?: (int)a->kind - (int)b->kind;
}

static int compare_pointed_sources(const void *left, const void *right) {
    return compare_sources(*(struct metric *const *)left, *(struct metric *const *)right);
}

static struct metric *add_member(struct metric_list *metrics, struct metric wanted,
                                 struct metric_member member) {
    wanted.source_length = strcspn(wanted.source, "{");
    struct metric **node = xcheck(tsearch(&wanted, &metrics->by_source, compare_sources));
    if (*node == &wanted) {
        *node = memcpy(NEW(struct metric), &wanted, sizeof(wanted));
        APPEND(metrics, *node);
    }
    APPEND(*node, member);
    return *node;
}

void metric_list_add_facts(struct metric_list *metrics, uint32_t worker) {
    assert(metrics);
    FOREACH (fact, facts, ELEMENTSOF(facts)) {
        struct metric wanted = {fact->name, .kind = SERIES_GAUGE, .fact = fact->read, .help = fact->help};
        add_member(metrics, wanted, (struct metric_member){worker, 0});
    }
}

const char *metric_key_at(const struct measures *measures, enum series_kind kind, size_t index,
                          struct value *ret_value) {
    if (kind == SERIES_SUMMARY)
        return index < measures->summaries.count ? measures->summaries.items[index].key : NULL;
    const struct series_map *map = measures_map(measures, kind);
    if (index >= map->count)
        return NULL;
    if (ret_value)
        *ret_value = map->items[index].value;
    return map->items[index].key;
}

static const char *find_help(const struct metric *metric, const struct measures *measures) {
    const struct series_desc *desc = metric->count == 1 ? catalog_find(metric->source) : NULL;
    if (desc || measures->help.count == 0)
        return desc ? desc->help : NULL;
    CLEANUP_FREE char *name = xstrndup(metric->source, metric->source_length);
    const char *help = text_map_get(&measures->help, name);
    return help && help[strspn(help, " \t")] ? help : NULL;
}

void metric_list_add_measures(struct metric_list *metrics, uint32_t worker, const struct measures *measures,
                              bool with_gauges) {
    assert(metrics && measures);
    for (enum series_kind kind = SERIES_COUNTER; kind <= SERIES_SUMMARY; kind++) {
        if (kind == SERIES_GAUGE && !with_gauges)
            continue;
        const char *key;
        for (uint32_t i = 0; (key = metric_key_at(measures, kind, i, NULL)); i++) {
            struct metric *metric =
                add_member(metrics, (struct metric){key, .kind = kind}, (struct metric_member){worker, i});
            metric->help = metric->help ?: find_help(metric, measures);
        }
    }
}

static int compare_names(const void *left, const void *right) {
    return strcmp(left, right);
}

/* Takes the name, and a summary's _sum and _count with it, unless one of them is taken. */
static bool claim(void **taken, const char *name, enum series_kind kind) {
    static const char *const parts[] = {"", "_sum", "_count"};
    size_t count = kind == SERIES_SUMMARY ? ELEMENTSOF(parts) : 1;
    FOREACH (part, parts, count) {
        CLEANUP_FREE char *whole = xasprintf("%s%s", name, *part);
        if (tfind(whole, taken, compare_names))
            return false;
    }
    FOREACH (part, parts, count) {
        UNUSED void *node = xcheck(tsearch(xasprintf("%s%s", name, *part), taken, compare_names));
    }
    return true;
}

static void give_name(struct metric *metric, void **taken) {
    static const char *const suffixes[] = {[SERIES_COUNTER] = "_other_total",
                                           [SERIES_GAUGE] = "_value",
                                           [SERIES_PEAK] = "_peak",
                                           [SERIES_SUMMARY] = "_quantiles"};
    CLEANUP_FREE char *source = xstrndup(metric->source, metric->source_length);
    const char *own = text_after(source, KEY_APP_PREFIX);
    struct buffer name = {0};
    if (own) {
        bool unusable = !*own || (*own >= '0' && *own <= '9') || text_after(own, PREFIX);
        buffer_printf(&name, "%s%s", unusable ? "app_" : "", own);
    } else {
        buffer_printf(&name, PREFIX "%s", source);
        metric->from_ns = text_ends_with(source, "_ns");
        if (metric->from_ns) {
            buffer_truncate(&name, name.length - strlen("ns"));
            buffer_puts(&name, "seconds");
        }
        if (metric->kind == SERIES_COUNTER && !text_ends_with(name.data, "_total"))
            buffer_puts(&name, "_total");
    }
    while (!claim(taken, name.data, metric->kind))
        buffer_puts(&name, suffixes[metric->kind]);
    metric->name = buffer_take(&name);
    metric->help = metric->help ?: "A series that the worker did not describe.";
}

void metric_list_finish(struct metric_list *metrics) {
    assert(metrics);
    if (metrics->count > 0)
        qsort(metrics->items, metrics->count, sizeof(*metrics->items), compare_pointed_sources);
    void *taken = NULL;
    FOREACH (metric, metrics->items, metrics->count)
        give_name(*metric, &taken);
    tdestroy(taken, free);
}

/* Prometheus's tools object to a type that the name contradicts, and a worker's own names are not ours to
 * change. The parts of a histogram are such a case: they arrive as counters. */
const char *metric_type(const struct metric *metric) {
    assert(metric);
    bool total = text_ends_with(metric->name, "_total");
    if (metric->kind == SERIES_SUMMARY)
        return "summary";
    if (metric->kind == SERIES_COUNTER)
        return total ? "counter" : "untyped";
    bool part = text_ends_with(metric->name, "_sum") || text_ends_with(metric->name, "_count") ||
                text_ends_with(metric->name, "_bucket");
    return total || part ? "untyped" : "gauge";
}

static void metric_free(void *pointer) {
    struct metric *metric = pointer;
    free(metric->name);
    free(metric->items);
    free(metric);
}

void metric_list_done(struct metric_list *metrics) {
    assert(metrics);
    tdestroy(metrics->by_source, metric_free);
    free(metrics->items);
    *metrics = (struct metric_list){0};
}
