#include "agent/engine/options.h"

#include <assert.h>

#include "agent/engine/option_checks.h"
#include "agent/engine/presets.h"
#include "core/base/clock.h"
#include "core/base/text.h"

#define OPTION(member) offsetof(struct agent_options, member)
#define ENTRY(member) offsetof(struct worker_entry, member)

#define SETTING(member) offsetof(struct worker_settings, member)
#define SELECTOR(member) offsetof(struct selector, member)

static const struct config_field naming_fields[] = {
    {"job", CONFIG_TEXT, SETTING(job), "NAME", "The job's name; by default, the command's",
     .check = option_check_job},
    {"run_id", CONFIG_TEXT, SETTING(run_id), "ID",
     "Shared by the workers of one run; by default the scheduler's id, else fresh, or empty with --job",
     .check = option_check_length},
    {"labels", CONFIG_MAP, SETTING(labels), "NAME=VALUE", "An extra label; repeatable", .flag = "label",
     .check = option_check_labels},
    {"request", CONFIG_TEXT, SETTING(request), "SPEC", "What the worker asked for, such as cpu=2,memory=4GiB",
     .check = option_check_request},
    {0},
};

static const struct config_field selector_fields[] = {
    {"pid", CONFIG_INTEGER, SELECTOR(pid), "N", "This process and its descendants", .minimum = 1,
     .maximum = INT32_MAX},
    {"pidfile", CONFIG_TEXT, SELECTOR(pidfile), "FILE", "The process that FILE names, across its restarts"},
    {"match", CONFIG_TEXT, SELECTOR(match), "REGEX", "Each topmost process whose command line matches",
     .check = option_check_pattern},
    {"cgroup", CONFIG_TEXT, SELECTOR(cgroup), "PATH", "The processes of a cgroup, and of those below it"},
    {0},
};

static const struct config_field watch_fields[] = {
    {"preset", CONFIG_LIST, OPTION(presets), "NAME", "All the workers of spark, slurm or yarn; repeatable",
     .check = presets_check},
    {0},
};

static const struct config_field run_fields[] = {
    {"exact", CONFIG_BOOL, OPTION(exact), NULL,
     "Count from the start the children of a parent that ignores SIGCHLD"},
    {"linger", CONFIG_DURATION, OPTION(linger_ns), "DURATION",
     "How long to wait for descendants after the command", "5s"},
    {"quiet", CONFIG_BOOL, OPTION(quiet), NULL, "Print no summary", .letter = 'q'},
    {0},
};

static const struct config_field common_fields[] = {
    {"config", CONFIG_TEXT, OPTION(config), "FILE", "A YAML file, in which every option is a key",
     .flags = CONFIG_IS_FILE},
    {"worker", CONFIG_TEXT, OPTION(settings.name), "NAME",
     "The worker's name; by default its rank or its task, else the host's name", .check = option_check_name},
    {"naming", CONFIG_INCLUDE, OPTION(settings), .fields = naming_fields},
    {"interval", CONFIG_DURATION, OPTION(interval_ns), "DURATION", "Between samples", "1s",
     .minimum = NS_PER_MS, .maximum = 86400 * NS_PER_S},
    {"report_interval", CONFIG_DURATION, OPTION(report_interval_ns), "DURATION", "Between reports", "5s",
     .minimum = NS_PER_MS, .maximum = 86400 * NS_PER_S},
    {"output", CONFIG_INCLUDE, OPTION(output), .fields = output_fields},
    {"bpf", CONFIG_BOOL, OPTION(bpf), NULL,
     "Use the kernel tracer for watch and --exact, where it is permitted", "true"},
    {0},
};

static const struct config_field entry_fields[] = {
    {"name", CONFIG_TEXT, ENTRY(settings.name), "NAME",
     "The worker's name. Here and in job, run_id and labels, ${group} and ${env:NAME} are filled in",
     .check = option_check_name},
    {"naming", CONFIG_INCLUDE, ENTRY(settings), .fields = naming_fields},
    {"selector", CONFIG_INCLUDE, ENTRY(selector), .fields = selector_fields},
    {"user", CONFIG_TEXT, ENTRY(selector.user), "USER", "Each topmost process of this user"},
    {"env", CONFIG_TEXT, ENTRY(selector.env), "NAME[=VALUE]", "Each topmost process with this variable"},
    {0},
};

struct field_table {
    struct config_field *items;
    size_t count, capacity;
};

static void add_fields(struct field_table *table, const struct config_field *fields, size_t offset,
                       unsigned flags) {
    for (; fields->key; fields++) {
        APPEND(table, *fields);
        table->items[table->count - 1].offset += offset;
        table->items[table->count - 1].flags |= flags;
    }
}

static void add_collector_options(struct field_table *table, size_t settings_offset, bool per_worker) {
    for (size_t i = 0; collector_registry[i]; i++) {
        const struct collector *collector = collector_registry[i];
        if (collector->options && (collector->per_worker || !per_worker))
            APPEND(table,
                   (struct config_field){collector->name, CONFIG_INCLUDE,
                                         settings_offset + SETTING(collector_options) + i * sizeof(void *),
                                         .fields = collector->options, .size = collector->options_size});
    }
}

const struct config_field *agent_fields(enum agent_mode mode) {
    static struct field_table switches, entries, tables[AGENT_MODES];
    if (!switches.items) {
        for (size_t i = 0; collector_registry[i]; i++)
            APPEND(&switches,
                   (struct config_field){collector_registry[i]->name, CONFIG_BOOL, i * sizeof(bool),
                                         .help = collector_registry[i]->help, .fallback = "true"});
        APPEND(&switches, (struct config_field){0});
        add_fields(&entries, entry_fields, 0, 0);
        add_collector_options(&entries, ENTRY(settings), true);
        APPEND(&entries, (struct config_field){0});
    }

    struct field_table *table = &tables[mode];
    if (!table->items) {
        add_fields(table, selector_fields, OPTION(selector), mode == AGENT_WATCH ? 0 : CONFIG_FILE_ONLY);
        add_fields(table, watch_fields, 0, mode == AGENT_WATCH ? 0 : CONFIG_FILE_ONLY);
        add_fields(table, run_fields, 0, mode == AGENT_RUN ? 0 : CONFIG_FILE_ONLY);
        add_fields(table, common_fields, 0, 0);
        add_collector_options(table, OPTION(settings), false);
        APPEND(table, (struct config_field){"collectors", CONFIG_SECTION, OPTION(collectors),
                                            .help = "A switch for each collector", .fields = switches.items});
        APPEND(table, (struct config_field){"workers", CONFIG_RECORDS, OPTION(workers),
                                            .help = "What watch looks for, and settings for single workers",
                                            .fields = entries.items, .size = sizeof(struct worker_entry),
                                            .check = option_check_entry});
        APPEND(table, (struct config_field){0});
    }
    return table->items;
}

int agent_options_load(const struct config_command *syntax, int argc, char *const *argv,
                       struct agent_options *ret, struct text_list *operands, struct error *error) {
    assert(syntax && ret);
    ret->fields = syntax->fields;
    int r = config_load(syntax, argc, argv, ret, operands, error);
    if (r == 0)
        presets_add_entries(ret);
    return r ?: option_check_whole(ret, error);
}

void agent_options_done(struct agent_options *options) {
    assert(options);
    if (options->fields)
        config_done(options->fields, options);
    *options = (struct agent_options){0};
}

unsigned agent_options_needs(const struct agent_options *options) {
    assert(options);
    unsigned needs = 0;
    for (size_t i = 0; collector_registry[i]; i++)
        needs |= options->collectors[i] ? collector_registry[i]->needs : 0;
    return needs;
}

bool agent_options_want_tracer(const struct agent_options *options) {
    assert(options);
    for (size_t i = 0; collector_registry[i]; i++)
        if (options->collectors[i] && collector_registry[i]->wants_tracer &&
            collector_registry[i]->wants_tracer(options->settings.collector_options[i]))
            return true;
    return false;
}

const char *agent_options_refuse_tracer(const struct agent_options *options) {
    assert(options);
    return options->bpf ? NULL : "the kernel tracer is switched off; drop --no-bpf";
}

const struct worker_settings *agent_options_find_worker(const struct agent_options *options,
                                                        const char *name) {
    assert(options);
    FOREACH (entry, (const struct worker_entry *)options->workers.items, options->workers.count)
        if (selector_is_empty(&entry->selector) && text_equal(entry->settings.name, name))
            return &entry->settings;
    return NULL;
}
