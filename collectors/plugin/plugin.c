/* Collectors that need no rebuild: Prometheus text from a command, a file or a URL. */
#include <math.h>

#include "collectors/collector.h"
#include "collectors/plugin/plugin_options.h"
#include "collectors/plugin/scrape.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/http/url.h"
#include "kernel/procfs/parse.h"

#define BACKOFF_MAX_NS (60 * NS_PER_S)

/* How long a worker is given to open its file or port before the lack of it is worth a warning. */
#define STARTING_NS (30 * NS_PER_S)

/* How long last values are waited for. Under `watch` that is over several samples, unless it is leaving. */
#define FINAL_RUN_NS NS_PER_S
#define FINAL_WATCH_NS (2 * NS_PER_S)
#define FINAL_LEAVING_NS (250 * NS_PER_MS)

/* A process with a Go runtime holds about this much, however small its heap. */
#define RUNTIME_MIN_BYTES (2 << 20)

struct plugin {
    char *subject;
    struct scrape_source source; /* before ${pid} and ${worker} are filled in */
    struct origin origin;
    int64_t interval_ns, started_ns, due_ns, backoff_ns;
    struct scrape *scrape;
    struct series_map gauges;
    pid_t heap_owner; /* the process that its heap figures are taken to describe */
    bool answered;    /* at least once */
    char *fault;
    bool warned;
    char *reading_key; /* its entry in `readers`, if it made one */
};

struct plugins {
    struct plugin *items;
    size_t count, capacity;
    char *job, *run_id, *worker;
    bool launched;
    int64_t opened_ns, opened_ms, ended_ns;
    pid_t root;
    int64_t since_ms; /* when the worker started; 0 if that was before the attach */
};

static int64_t launched_ms;

/* A file or a URL that is the same for all workers would be in a run's totals once for each. So one worker of
 * the run reads it: this maps the run and the target to that worker. */
static struct text_map readers;

static int plugin_prepare(UNUSED const struct collector_context *context, UNUSED struct error *error) {
    launched_ms = clock_wall_ms();
    return 0;
}

static void add_plugins(struct plugins *plugins, const struct plugin_options *options, int64_t interval_ns) {
    if (!options)
        return;
    FOREACH (entry, (const struct plugin_entry *)options->entries.items, options->entries.count) {
        enum scrape_kind kind = entry->command ? SCRAPE_COMMAND : entry->file ? SCRAPE_FILE : SCRAPE_URL;
        const char *target = entry->command ? entry->command : entry->file ? entry->file : entry->url;
        struct plugin plugin = {
            .subject = entry->name ? xasprintf("plugin:%.100s", entry->name)
                                   : xasprintf("plugin:%zu", plugins->count + 1),
            .source = {kind, xstrdup(target), .timeout_ns = entry->timeout_ns},
            .origin.id = text_hash(TEXT_HASH_SEED, target, strlen(target)) | 1,
            .interval_ns = entry->interval_ns ? entry->interval_ns : interval_ns,
        };
        text_make_utf8(plugin.subject);
        http_options_copy(&plugin.source.http, &entry->http);
        APPEND(plugins, plugin);
    }
}

static void choose_reader(const struct plugins *plugins, struct plugin *plugin) {
    if (plugin->source.kind == SCRAPE_COMMAND || strstr(plugin->source.target, "${"))
        return;
    CLEANUP_FREE char *key = xasprintf("%s@%s\n%s", plugins->job, plugins->run_id, plugin->source.target);
    const char *reader = text_map_get(&readers, key);
    if (!reader) {
        text_map_set(&readers, key, plugins->worker);
        plugin->reading_key = TAKE_POINTER(key);
    } else if (!text_equal(reader, plugins->worker)) {
        plugin->fault = xasprintf("the worker %s reads the same file or URL, and counts it for the run; put "
                                  "${worker} or ${pid} in it",
                                  reader);
        plugin->due_ns = plugin->started_ns = INT64_MAX;
    }
}

static int plugin_open(const struct collector_context *context, void **ret_state,
                       UNUSED struct error *error) {
    CLEANUP_FREE struct plugins *plugins = NEW(struct plugins);
    add_plugins(plugins, context->options, context->report_interval_ns);
    add_plugins(plugins, context->worker_options, context->report_interval_ns);
    if (plugins->count == 0)
        return COLLECTOR_UNUSED;
    plugins->job = xstrdup(context->job);
    plugins->run_id = xstrdup(context->run_id ? context->run_id : "");
    plugins->worker = xstrdup(context->worker);
    plugins->launched = context->launched;
    plugins->since_ms = launched_ms;
    plugins->opened_ns = clock_monotonic_ns();
    plugins->opened_ms = clock_wall_ms();
    FOREACH (plugin, plugins->items, plugins->count)
        choose_reader(plugins, plugin);
    *ret_state = TAKE_POINTER(plugins);
    return 0;
}

/* A worker's name can come from its command line, so it is escaped: it must stay one part of the path. */
static char *fill_in(const struct plugins *plugins, const char *pattern) {
    struct buffer filled = {0};
    for (const char *rest; *pattern; pattern = rest) {
        if ((rest = text_after(pattern, "${pid}"))) {
            buffer_printf(&filled, "%d", plugins->root);
        } else if ((rest = text_after(pattern, "${worker}"))) {
            url_escape(text_equal(plugins->worker, "..") ? "_" : plugins->worker, &filled);
        } else {
            buffer_putc(&filled, *pattern);
            rest = pattern + 1;
        }
    }
    return buffer_take(&filled);
}

/* If the wall clock has been set back since the worker started, its files bear earlier times. */
static int64_t earliest_start_ms(const struct plugins *plugins) {
    int64_t step_ms =
        clock_wall_ms() - plugins->opened_ms - (clock_monotonic_ns() - plugins->opened_ns) / NS_PER_MS;
    return plugins->since_ms + MIN(step_ms, 0);
}

static void start(const struct plugins *plugins, struct plugin *plugin, const struct snapshot *snapshot) {
    struct scrape_source source = {plugin->source.kind, .timeout_ns = plugin->source.timeout_ns};
    if (source.kind == SCRAPE_COMMAND) {
        CLEANUP(buffer_done) struct buffer pids = {0};
        for (size_t i = 0; i < snapshot->count; i++)
            buffer_printf(&pids, i > 0 ? " %d" : "%d", snapshot->processes[i]->pid);
        text_map_set(&source.variables, "PROCTALLY_JOB", plugins->job);
        text_map_set(&source.variables, "PROCTALLY_RUN_ID", plugins->run_id);
        text_map_set(&source.variables, "PROCTALLY_WORKER", plugins->worker);
        text_map_set(&source.variables, "PROCTALLY_PIDS", pids.data ? pids.data : "");
        source.target = xstrdup(plugin->source.target);
    } else {
        source.target = fill_in(plugins, plugin->source.target);
        source.since_ms = plugin->answered || !plugins->since_ms ? 0 : earliest_start_ms(plugins);
        http_options_copy(&source.http, &plugin->source.http);
    }
    plugin->scrape = scrape_start(source);
    plugin->started_ns = snapshot->now_ns;
    /* A little early, or a sample that comes a moment too soon would put it off for a whole interval. */
    plugin->due_ns = saturating_add(snapshot->now_ns, plugin->interval_ns - plugin->interval_ns / 16);
}

static void accept_exposition(struct plugin *plugin, struct exposition *exposition, struct emitter *out) {
    FOREACH (counter, exposition->counters.items, exposition->counters.count)
        out->counter(out, plugin->origin, counter->key, counter->value);
    FOREACH (help, exposition->help.items, exposition->help.count)
        out->help(out, help->key, help->value);
    plugin->gauges = TAKE_VALUE(exposition->gauges, (struct series_map){0});
    plugin->answered = true;
    /* An answer with no counters is a baseline too: those that appear later began at 0. */
    plugin->origin.predates = false;
    plugin->backoff_ns = 0;
    xreplace(&plugin->fault, exposition->complaint);
}

static void collect(struct plugin *plugin, const struct snapshot *snapshot, int64_t deadline_ns,
                    struct emitter *out) {
    if (!plugin->scrape)
        return;
    CLEANUP(exposition_done) struct exposition exposition = {0};
    struct error error;
    int r = scrape_finish(plugin->scrape, deadline_ns, &exposition, &error);
    if (r == -EINPROGRESS)
        return;
    if (r != -ETIME)
        scrape_free(TAKE_POINTER(plugin->scrape));
    /* What answered for the worker has usually gone with it. */
    if (r < 0 && plugin->answered && snapshot->count == 0)
        return;

    series_map_done(&plugin->gauges);
    if (r == 0)
        return accept_exposition(plugin, &exposition, out);
    xreplace(&plugin->fault, text_make_utf8(error.text));
    /* A file or a port that the worker has yet to open costs little to try again. A command may cost much. */
    if (plugin->source.kind == SCRAPE_COMMAND) {
        plugin->due_ns = MAX(plugin->due_ns, snapshot->now_ns + plugin->backoff_ns);
        plugin->backoff_ns =
            MIN(plugin->backoff_ns * 2 + MIN(plugin->interval_ns, BACKOFF_MAX_NS), BACKOFF_MAX_NS);
    } else if (!plugin->answered) {
        plugin->due_ns = MIN(plugin->due_ns, snapshot->now_ns + NS_PER_S / 2);
    }
}

/* A scrape that began before the worker's end may have missed its last values. Returns whether one that began
 * after it is still to come. */
static bool collect_last(struct plugins *plugins, const struct snapshot *snapshot, int64_t ended_ns,
                         int64_t deadline_ns, struct emitter *out) {
    bool busy = false;
    for (int round = 0; round < 3; round++) {
        busy = false;
        FOREACH (plugin, plugins->items, plugins->count) {
            collect(plugin, snapshot, round > 0 ? deadline_ns : 0, out);
            if (!plugin->scrape && plugin->started_ns < ended_ns)
                start(plugins, plugin, snapshot);
            busy |= plugin->scrape != NULL;
        }
    }
    return busy;
}

static bool plugin_finish(void *state, const struct snapshot *snapshot, int64_t ended_ns,
                          struct emitter *out) {
    struct plugins *plugins = state;
    plugins->ended_ns = ended_ns;
    return collect_last(plugins, snapshot, ended_ns, 0, out) && snapshot->now_ns - ended_ns < FINAL_WATCH_NS;
}

static void end_plugins(struct plugins *plugins, const struct snapshot *snapshot, struct emitter *out) {
    if (!plugins->ended_ns)
        collect_last(plugins, snapshot, snapshot->now_ns,
                     snapshot->now_ns + (plugins->launched ? FINAL_RUN_NS : FINAL_LEAVING_NS), out);
    FOREACH (plugin, plugins->items, plugins->count)
        if (plugin->scrape && !plugin->answered && !plugin->fault)
            xreplace(&plugin->fault, "it had not answered when the worker ended, and was cut off");
}

/* The text does not say which process it describes, so it is taken to be the one whose anonymous memory is
 * nearest to the heap, as a ratio. A shell or a launcher above that process is far smaller. */
static void choose_heap_owner(struct plugin *plugin, const struct snapshot *snapshot, double heap_bytes) {
    double least = INFINITY;
    struct process *owner = NULL;
    FOREACH (each, snapshot->processes, snapshot->count) {
        struct process *process = *each;
        if (process->pid == plugin->heap_owner)
            source_release(&process->heap_source, SOURCE_PLUGIN);
        double distance =
            fabs(log(((double)process->anonymous_bytes + 1) / MAX(heap_bytes, RUNTIME_MIN_BYTES)));
        if (process->heap_source == SOURCE_NONE && distance < least) {
            least = distance;
            owner = process;
        }
    }
    plugin->heap_owner = owner ? owner->pid : 0;
    if (owner)
        source_claim(&owner->heap_source, SOURCE_PLUGIN);
}

static void emit_gauges(struct plugin *plugin, const struct snapshot *snapshot, struct emitter *out) {
    struct value heap;
    FOREACH (gauge, plugin->gauges.items, plugin->gauges.count)
        out->gauge(out, gauge->key, gauge->value);
    if (series_map_sum(&plugin->gauges, "heap_used_bytes", &heap))
        choose_heap_owner(plugin, snapshot, value_to_double(heap));
}

static void emit_fault(struct plugin *plugin, bool starting, struct emitter *out) {
    out->unavailable(out, plugin->subject, plugin->fault);
    if (!plugin->fault) {
        plugin->warned = false;
        return;
    }
    if (plugin->warned || (starting && !plugin->answered && plugin->source.kind != SCRAPE_COMMAND))
        return;
    CLEANUP_FREE char *warning = xasprintf("%s: %s", plugin->subject, plugin->fault);
    out->warn(out, warning);
    plugin->warned = true;
}

static void meet_root(struct plugins *plugins, const struct process *root) {
    plugins->root = root->pid;
    FOREACH (plugin, plugins->items, plugins->count)
        plugin->origin.predates = root->predates;
    int64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) - proc_ticks_to_ns((int64_t)root->start_ticks);
    if (!plugins->launched && !root->predates)
        plugins->since_ms = clock_wall_ms() - age_ns / NS_PER_MS;
}

static int plugin_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                         UNUSED struct error *error) {
    struct plugins *plugins = state;
    if (plugins->root == 0 && snapshot->count > 0)
        meet_root(plugins, snapshot->processes[0]);
    if (snapshot->count > 0)
        plugins->ended_ns = 0;
    FOREACH (plugin, plugins->items, plugins->count) {
        collect(plugin, snapshot, 0, out);
        if (!plugin->scrape && !snapshot->final && !plugins->ended_ns && snapshot->now_ns >= plugin->due_ns)
            start(plugins, plugin, snapshot);
    }
    if (snapshot->final && (plugins->launched || snapshot->count == 0))
        end_plugins(plugins, snapshot, out);
    bool starting = !snapshot->final && snapshot->now_ns - plugins->opened_ns < STARTING_NS;
    FOREACH (plugin, plugins->items, plugins->count) {
        emit_gauges(plugin, snapshot, out);
        emit_fault(plugin, starting, out);
    }
    return 0;
}

static void plugin_close(void *state) {
    struct plugins *plugins = state;
    FOREACH (plugin, plugins->items, plugins->count) {
        scrape_free(plugin->scrape);
        scrape_source_done(&plugin->source);
        series_map_done(&plugin->gauges);
        if (plugin->reading_key)
            text_map_remove(&readers, plugin->reading_key);
        free(plugin->reading_key);
        free(plugin->subject);
        free(plugin->fault);
    }
    free(plugins->items);
    free(plugins->job);
    free(plugins->run_id);
    free(plugins->worker);
    free(plugins);
}

const struct collector collector_plugin = {
    .name = "plugins",
    .help = "Prometheus text from commands, files and URLs, with plugins: in the config",
    .series = (const char *const[]){"gc_pause_ns", "gc_pauses", "heap_used_bytes", "heap_committed_bytes",
                                    "heap_max_bytes", NULL},
    .options = plugin_fields,
    .options_size = sizeof(struct plugin_options),
    .per_worker = true,
    .prepare = plugin_prepare,
    .open = plugin_open,
    .sample = plugin_sample,
    .finish = plugin_finish,
    .close = plugin_close,
};
