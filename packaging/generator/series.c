/* The tables of docs/series.md. The Prometheus names come from the code that exports them. */
#include <stdio.h>

#include "collectors/collector.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/format/prometheus/metric.h"
#include "packaging/generator/generator.h"
#include "sink/stats.h"

static char *exported_name(const struct series_desc *desc) {
    CLEANUP(report_unrefp) struct report *report = report_new();
    struct measures *measures = &report->measures;
    struct series_map *maps[] = {[SERIES_COUNTER] = &measures->counters,
                                 [SERIES_GAUGE] = &measures->gauges,
                                 [SERIES_PEAK] = &measures->peaks};
    if (desc->kind == SERIES_SUMMARY)
        sketch_observe(&MAP_ENSURE(&measures->summaries, desc->name)->sketch, 0);
    else
        series_map_set(maps[desc->kind], desc->name, value_integer(0));
    CLEANUP(metric_list_done) struct metric_list metrics = {0};
    metric_list_add_measures(&metrics, 0, measures, true);
    metric_list_finish(&metrics);
    return xstrdup(metrics.items[0]->name);
}

static char *list_feeders(const char *name) {
    struct buffer names = {0};
    for (const struct collector *const *collector = collector_registry; *collector; collector++)
        for (const char *const *fed = (*collector)->series; *fed; fed++)
            if (text_equal(*fed, name))
                buffer_printf(&names, "%s%s", names.length > 0 ? ", " : "", (*collector)->name);
    return buffer_take(&names);
}

static void put_series(const struct series_desc *desc, const char *collectors) {
    static const char *const kinds[] = {[SERIES_COUNTER] = "counter",
                                        [SERIES_GAUGE] = "gauge",
                                        [SERIES_PEAK] = "peak",
                                        [SERIES_SUMMARY] = "summary"};
    CLEANUP_FREE char *key = *desc->labels ? xasprintf("%s{%s}", desc->name, desc->labels) : NULL;
    CLEANUP_FREE char *exported = exported_name(desc);
    put_code_cell(key ?: desc->name);
    put_cell(kinds[desc->kind]);
    put_cell(desc->help);
    put_cell(*collectors ? collectors : NULL);
    put_code_cell(exported);
    puts("|");
}

void write_agent_series(UNUSED const struct topic *topic) {
    puts("| Series | Kind | Meaning | Collectors | In Prometheus |\n|---|---|---|---|---|");
    for (const struct series_desc *desc = series_catalog; desc->name; desc++) {
        CLEANUP_FREE char *feeders = list_feeders(desc->name);
        put_series(desc, feeders);
    }
    for (const struct collector *const *collector = collector_registry; *collector; collector++)
        for (const struct series_desc *desc = (*collector)->own_series; desc && desc->name; desc++)
            put_series(desc, (*collector)->name);
}

static void put_metrics(struct metric_list *metrics) {
    metric_list_finish(metrics);
    puts("| In Prometheus | Type | Meaning |\n|---|---|---|");
    FOREACH (metric, metrics->items, metrics->count) {
        put_code_cell((*metric)->name);
        put_cell(metric_type(*metric));
        put_cell((*metric)->help);
        puts("|");
    }
}

void write_worker_series(UNUSED const struct topic *topic) {
    CLEANUP(metric_list_done) struct metric_list metrics = {0};
    metric_list_add_facts(&metrics, 0);
    put_metrics(&metrics);
}

void write_sink_series(UNUSED const struct topic *topic) {
    CLEANUP(stats_done) struct stats stats = STATS_EMPTY;
    CLEANUP(report_unrefp) struct report *report = stats_report(&stats);
    CLEANUP(metric_list_done) struct metric_list metrics = {0};
    metric_list_add_measures(&metrics, 0, &report->measures, true);
    put_metrics(&metrics);
}
