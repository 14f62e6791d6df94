#include "agent/engine/presets.h"

#include <assert.h>

#include "agent/scheduler/spark.h"
#include "core/base/text.h"

/* The names of runs and workers come from agent/scheduler. The first rule that matches a process wins, so
 * Spark goes before the schedulers that it runs on. */
static const struct preset_rule {
    const char *name;
    enum preset preset;
    const char *finds; /* for people */
    const char *job, *match, *env;
} rules[] = {
    {"spark", PRESET_SPARK, "executors", "spark", .match = SPARK_EXECUTOR_PATTERN},
    {"spark", PRESET_SPARK, "drivers", "spark", .match = SPARK_DRIVER_PATTERN},
    {"spark", PRESET_SPARK, "application masters on YARN", "spark", .match = SPARK_YARN_DRIVER_PATTERN},
    {"slurm", PRESET_SLURM, "batch scripts and tasks of srun", "${env:SLURM_JOB_NAME}",
     .env = "SLURM_PROCID"},
    {"yarn", PRESET_YARN, "containers", "yarn", .env = "CONTAINER_ID"},
};

bool presets_accept(enum preset preset, const struct process_info *info) {
    assert(info);
    return preset != PRESET_YARN ||
           text_after(process_info_variable(info, "CONTAINER_ID") ?: "", "container_");
}

char *presets_describe(enum preset preset, const struct selector *selector) {
    assert(selector);
    FOREACH (rule, rules, ELEMENTSOF(rules))
        if (rule->preset == preset && text_equal(rule->match ?: "", selector->match ?: ""))
            return xasprintf("preset %s: %s", rule->name, rule->finds);
    return NULL;
}

int presets_check(const void *member, struct error *error) {
    const struct text_list *names = member;
    FOREACH (name, names->items, names->count) {
        bool known = false;
        FOREACH (rule, rules, ELEMENTSOF(rules))
            known |= text_equal(rule->name, *name);
        if (!known)
            return error_set(error, -EINVAL, "no preset is called \"%.64s\"; give spark, slurm or yarn",
                             *name);
    }
    return 0;
}

void presets_add_entries(struct agent_options *options) {
    assert(options);
    struct config_records *workers = &options->workers;
    FOREACH (rule, rules, ELEMENTSOF(rules)) {
        if (!text_list_contains(&options->presets, rule->name))
            continue;
        struct worker_entry *entries = xreallocarray(workers->items, workers->count + 1, sizeof(*entries));
        entries[workers->count++] = (struct worker_entry){
            .settings = {.job = xstrdup(rule->job), .preset = rule->preset},
            .selector = {.match = xstrdup(rule->match), .env = xstrdup(rule->env)},
        };
        workers->items = entries;
    }
}
