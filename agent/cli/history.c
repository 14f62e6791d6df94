#include "agent/cli/reading.h"
#include "core/analysis/figures.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/spelling.h"
#include "core/base/text.h"
#include "core/format/history_points.h"
#include "core/format/text/history_table.h"
#include "core/model/key.h"
#include "core/query/history_figures.h"
#include "core/query/key_filter.h"

/* How many attempts a table shows, with --tail and without, and how many of a worker's own series. */
#define TAILS_MAX 4
#define ATTEMPTS_MAX 20
#define OWN_SERIES_MAX 4

#define KEYS_MAX 64

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV
};

struct options {
    char *job, *worker;
    struct text_list keys;
    int64_t tail_ns;
    int format;
    struct source_options source;
};

static int check_keys(const void *member, struct error *error) {
    const struct text_list *keys = member;
    if (keys->count > KEYS_MAX)
        return error_set(error, -E2BIG, "more keys than the limit of %d", KEYS_MAX);
    FOREACH (key, keys->items, keys->count) {
        CLEANUP_FREE char *sorted = NULL;
        int r = key_normalize(*key, &sorted, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static const struct config_field fields[] = {
    {"job", CONFIG_TEXT, offsetof(struct options, job), "JOB[@RUN_ID]",
     "The job: its latest run, or the one named. Needed if SOURCE holds several.", .flags = CONFIG_FLAG_ONLY},
    {"worker", CONFIG_TEXT, offsetof(struct options, worker), "NAME", "Only this worker.",
     .flags = CONFIG_FLAG_ONLY},
    {"keys", CONFIG_LIST, offsetof(struct options, keys), "NAME",
     "A series' name, or one whole key. Without it, the table has the main series, and the other formats "
     "have all.",
     .flag = "key", .flags = CONFIG_FLAG_ONLY, .check = check_keys},
    {"tail", CONFIG_DURATION, offsetof(struct options, tail_ns), "DURATION",
     "Only the end of each attempt. The table then has a row for each sample.", .flags = CONFIG_FLAG_ONLY,
     .minimum = NS_PER_MS},
    FORMAT_FIELD("json", "csv"),
    SOURCE_FIELDS,
    {0},
};

static bool has_died(const struct report *report) {
    return report_failed(report) || report->state == REPORT_LOST;
}

struct ranked {
    size_t index;
    bool died;
    double memory_bytes;
};

static int compare_ranks(const void *left, const void *right) {
    const struct ranked *a = left, *b = right;
    return b->died - a->died ?: (a->memory_bytes < b->memory_bytes) - (a->memory_bytes > b->memory_bytes)
                                    ?: (a->index < b->index) - (a->index > b->index);
}

/* Chooses the attempts for a table: those that died, and then the largest. A tail has no others if any died.
 */
static void choose_attempts(const struct report_list *reports, bool tail, struct report_list *ret) {
    CLEANUP_FREE struct ranked *ranks = xcalloc(reports->count, sizeof(*ranks));
    CLEANUP_FREE bool *chosen = xcalloc(reports->count, sizeof(*chosen));
    for (size_t i = 0; i < reports->count; i++)
        ranks[i] = (struct ranked){i, has_died(reports->items[i]),
                                   fmax(figure_memory_peak(&reports->items[i]->measures).bytes, 0)};
    qsort(ranks, reports->count, sizeof(*ranks), compare_ranks);
    FOREACH (rank, ranks, MIN(reports->count, tail ? TAILS_MAX : ATTEMPTS_MAX))
        chosen[rank->index] = !tail || rank->died == ranks->died;
    for (size_t i = 0; i < reports->count; i++)
        if (chosen[i])
            APPEND(ret, reports->items[i]);
}

static void add_once(struct text_list *keys, const char *key) {
    if (key && !text_list_contains(keys, key))
        text_list_add(keys, key);
}

static void add_own_keys(const struct series_map *map, size_t count_max, struct text_list *keys) {
    FOREACH (series, map->items, map->count)
        if (text_after(series->key, KEY_APP_PREFIX) && keys->count < count_max)
            add_once(keys, series->key);
}

/* With `brief`, only those that attempts are compared by. The native heap would repeat the memory. */
static void choose_keys(const struct report_list *reports, bool brief, struct text_list *ret) {
    add_once(ret, "cpu_ns");
    FOREACH (report, reports->items, reports->count) {
        const struct measures *measures = &(*report)->measures;
        add_once(ret, series_map_get(&measures->peaks, "footprint_peak_bytes")
                          ? "footprint_bytes"
                          : figure_memory_now(measures).series);
    }
    if (brief)
        return;
    FOREACH (report, reports->items, reports->count) {
        const struct series_map *gauges = &(*report)->measures.gauges;
        FOREACH (gauge, gauges->items, gauges->count)
            if (key_has_name(gauge->key, "heap_used_bytes") && !strstr(gauge->key, "\"native\""))
                add_once(ret, gauge->key);
    }
    static const char *const others[] = {"gc_pause_ns", "io_read_bytes", "io_write_bytes", "processes"};
    FOREACH (key, others, ELEMENTSOF(others))
        add_once(ret, *key);
    size_t count_max = ret->count + OWN_SERIES_MAX;
    FOREACH (report, reports->items, reports->count) {
        add_own_keys(&(*report)->measures.gauges, count_max, ret);
        add_own_keys(&(*report)->measures.counters, count_max, ret);
    }
}

/* With `by_worker`, asks for one worker at a time, since the attempts are only a few of the run's. */
static int fetch(struct source *source, struct source_query query, bool by_worker,
                 struct attempt_histories *attempts, struct error *error) {
    CLEANUP(history_done) struct history history = {.wants_samples = true};
    CLEANUP(text_list_done) struct text_list asked = {0};
    int r = by_worker ? 0 : source_history(source, &query, &history, error);
    FOREACH (attempt, attempts->items, by_worker ? attempts->count : 0) {
        query.worker = attempt->report->worker;
        if (r >= 0 && !text_list_contains(&asked, query.worker))
            r = source_history(source, &query, &history, error);
        add_once(&asked, query.worker);
    }
    attempt_histories_take(attempts, &history);
    return r;
}

static bool has_line(const struct attempt_histories *attempts, const char *key) {
    FOREACH (attempt, attempts->items, attempts->count)
        FOREACH (line, attempt->lines.items, attempt->lines.count)
            if (key_has_name(line->key, key))
                return true;
    return false;
}

static int refuse_key(const struct report *report, const char *key, struct error *error) {
    const struct measures *measures = &report->measures;
    const char *reason = figure_note(&measures->unavailable, key);
    if (reason)
        return error_set(error, -ENOENT, "%s was not measured: %s", key, reason);
    FOREACH (summary, measures->summaries.items, measures->summaries.count)
        if (key_has_name(summary->key, key))
            return error_set(error, -ENOENT, "%s is a summary, which has no history; `dump` shows it", key);
    CLEANUP(text_list_done) struct text_list names = {0};
    for (enum series_kind kind = SERIES_COUNTER; kind <= SERIES_PEAK; kind++)
        FOREACH (series, measures_map(measures, kind)->items, measures_map(measures, kind)->count)
            APPEND(&names, strchr(key, '{') ? xstrdup(series->key) : key_name(series->key));
    struct spelling spelling = {.typed = key};
    FOREACH (name, names.items, names.count)
        spelling_consider(&spelling, *name);
    if (spelling.nearest && spelling.distance > 0)
        return error_set(error, -ENOENT, "the run has no series %s; did you mean %s?", key, spelling.nearest);
    return error_set(error, -ENOENT, "the run has no series %s; `dump --format csv` lists those that it has",
                     key);
}

static bool has_series(const struct report *report, const struct text_list *keys) {
    for (enum series_kind kind = SERIES_COUNTER; kind <= SERIES_PEAK; kind++)
        FOREACH (series, measures_map(&report->measures, kind)->items,
                 measures_map(&report->measures, kind)->count)
            if (key_filter_passes(keys, series->key))
                return true;
    return false;
}

/* A run's summary outlives its history. An attempt that has a series but no line has only that left. */
static int check_kept(const struct attempt_histories *attempts, const struct text_list *keys,
                      struct error *error) {
    size_t gone = 0;
    FOREACH (attempt, attempts->items, attempts->count)
        gone += attempt->lines.count == 0 && has_series(attempt->report, keys);
    if (gone == attempts->count)
        return error_set(error, -ENOENT, "the run's history is no longer kept; `dump` has its totals");
    if (gone > 0)
        log_warning("the history of %zu of the %zu attempts is no longer kept", gone, attempts->count);
    return 0;
}

static void write_table(struct attempt_histories *attempts, const struct text_list *keys, int64_t tail_ms,
                        struct buffer *out) {
    FOREACH (attempt, attempts->items, attempts->count)
        attempt_history_add_implied(attempt);
    if (tail_ms == 0)
        history_table_write(attempts, keys, out);
    FOREACH (attempt, attempts->items, tail_ms > 0 ? attempts->count : 0) {
        buffer_puts(out, attempt == attempts->items ? "" : "\n");
        history_table_write_tail(attempt, keys, tail_ms, out);
    }
}

/* With `partial`, the reports are only some of those that the options name. */
static int write_history(const struct options *options, struct source *source,
                         const struct report_list *reports, bool partial, struct buffer *out,
                         struct error *error) {
    bool table = options->format == FORMAT_TABLE;
    int64_t tail_ms = options->tail_ns / NS_PER_MS;
    CLEANUP(text_list_done) struct text_list keys = {0};
    CLEANUP(text_list_done) struct text_list fetched = {0};
    FOREACH (key, options->keys.items, options->keys.count) {
        CLEANUP_FREE char *sorted = NULL;
        key_normalize(*key, &sorted, NULL);
        add_once(&keys, sorted);
    }
    size_t named = keys.count;
    if (table && named == 0)
        choose_keys(reports, reports->count > 1 && tail_ms == 0, &keys);
    FOREACH (key, keys.items, keys.count) {
        /* A table's own choice of whole keys can make a URL longer than a sink takes. */
        CLEANUP_FREE char *name = key_name(*key);
        add_once(&fetched, named > 0 ? *key : name);
        add_once(&fetched, table ? history_peak_key(*key) : NULL);
    }
    /* Its line dates the reports, which tells when a counter that came later was 0. */
    add_once(&fetched, table ? "cpu_ns" : NULL);

    const struct report *first = reports->items[0];
    struct source_query query =
        options->job ? (struct source_query){options->job} : reading_query_again(NULL, reports);
    query.worker = options->worker;
    query.keys = &fetched;
    CLEANUP(attempt_histories_done) struct attempt_histories attempts;
    attempt_histories_init(&attempts, reports);
    int r = fetch(source, query, partial, &attempts, error);
    r = r < 0 ? r : check_kept(&attempts, &fetched, error);
    FOREACH (key, keys.items, named)
        if (r >= 0 && !has_line(&attempts, *key))
            r = refuse_key(first, *key, error);
    if (r < 0)
        return r;
    if (table)
        write_table(&attempts, &keys, tail_ms, out);
    else
        (options->format == FORMAT_JSON ? history_write_json : history_write_csv)(&attempts, tail_ms, out);
    return 0;
}

static int history(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    CLEANUP(source_freep) struct source *source = NULL;
    CLEANUP(report_list_done) struct report_list reports = {0};
    struct source_query query = {options->job, options->worker, .jobs_max = READING_CHOICES_MAX};
    int r = source_open(operands[0], &options->source, &source, error)
                ?: reading_reports(source, &query, &reports, error);
    if (r >= 0 && (!options->job || reports.count == 0))
        r = reading_need_one_run(&reports, error);
    if (r < 0)
        return r;

    CLEANUP(report_view_done) struct report_list chosen = {0};
    CLEANUP(buffer_done) struct buffer result = {0};
    if (options->format == FORMAT_TABLE)
        choose_attempts(&reports, options->tail_ns > 0, &chosen);
    bool partial = chosen.count > 0 && chosen.count < reports.count;
    r = write_history(options, source, partial ? &chosen : &reports, partial, &result, error)
            ?: reading_print(&result, error);
    if (r == 0 && partial)
        log_info("the table has %zu of %zu attempts, chosen by death and then by memory; %s", chosen.count,
                 reports.count, options->worker ? "--format csv has all" : "name another with --worker");
    return r;
}

static const struct reading reading = {
    .syntax.usage = "proctally history [SOURCE] --job JOB [OPTIONS]",
    .syntax.summary = "Show how a run's series went over time, or its last seconds.",
    .syntax.examples = "proctally history --job etl\n"
                       "proctally history --job etl --tail 30s\n"
                       "proctally history http://127.0.0.1:9788 --job etl --key footprint_bytes --format csv",
    .syntax.fields = fields,
    .syntax.environment_prefix = "PROCTALLY_",
    .operands_max = 1,
    .act = history,
};

static int run(int argc, char **argv) {
    return reading_main(&reading, argc, argv, &(struct options){0});
}

const struct command command_history = {"history", &reading.syntax, run};
