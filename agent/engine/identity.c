#include "agent/engine/identity.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "agent/scheduler/schedulers.h"
#include "agent/scheduler/spark.h"
#include "core/base/buffer.h"
#include "core/base/clock.h"
#include "core/base/random.h"
#include "core/base/text.h"
#include "core/model/scheduler_steps.h"
#include "kernel/bpf/shared.h"
#include "kernel/procfs/host.h"

/* Takes `text`, and returns it fit for a report; NULL if it is empty. */
static char *tidy(char *text, size_t length_max) {
    if (text_is_empty(text)) {
        free(text);
        return NULL;
    }
    text[strnlen(text, length_max)] = '\0';
    return text_make_utf8(text);
}

static char *fill(const struct identity_sources *sources, const char *template, size_t length_max) {
    return tidy(sources->rule ? rule_expand(sources->rule, template, sources->info) : xstrdup(template),
                length_max);
}

/* The worker's own value, or else the agent's. NULL if it is unset or empty. */
static const char *variable(const struct identity_sources *sources, const char *name) {
    const char *value = sources->info ? process_info_variable(sources->info, name) : NULL;
    if (text_is_empty(value))
        value = getenv(name);
    return text_is_empty(value) ? NULL : value;
}

static enum preset preset_of(const struct identity_sources *sources) {
    return sources->entry ? sources->entry->preset : PRESET_NONE;
}

static struct environment environment_of(const struct identity_sources *sources) {
    return (struct environment){sources->info, sources->rule ? sources->pid : getpid(),
                                sources->rule != NULL};
}

static void place(const struct identity_sources *sources, struct placement *ret) {
    struct environment environment = environment_of(sources);
    schedulers_place(&environment, ret);
    if (preset_of(sources) == PRESET_SPARK && sources->info)
        spark_place(sources->info, sources->application_id, ret);
    /* The preset counts the script and its steps at once, so the script leaves the name "0" to a task. */
    if (preset_of(sources) == PRESET_SLURM &&
        text_equal(text_map_get(&ret->details, "step"), SCHEDULER_STEP_BATCH))
        xreplace(&ret->worker, SCHEDULER_STEP_BATCH);
}

static void take_request(struct placement *placement, struct identity *ret) {
    struct buffer spec = {0};
    if (placement->millicores > 0)
        buffer_printf(&spec, "cpu=%" PRId64 "m", placement->millicores);
    if (placement->memory_bytes > 0)
        buffer_printf(&spec, "%smemory=%" PRId64, spec.length > 0 ? "," : "", placement->memory_bytes);
    ret->request = spec.data;
    ret->share = TAKE_POINTER(placement->share);
}

void identity_read_request(const struct identity_sources *sources, struct identity *ret) {
    assert(sources && ret);
    CLEANUP(placement_done) struct placement placement = {0};
    place(sources, &placement);
    take_request(&placement, ret);
}

void identity_done(struct identity *identity) {
    assert(identity);
    free(identity->request);
    free(identity->share);
    *identity = (struct identity){0};
}

/* One for all the workers of this agent. It sorts by time. */
static char *fresh_run_id(void) {
    static char id[32];
    if (!*id) {
        struct tm now;
        size_t length = strftime(id, sizeof(id), "%Y%m%d-%H%M%S", gmtime_r(&(time_t){time(NULL)}, &now));
        snprintf(id + length, sizeof(id) - length, "-%06x", (unsigned)(random_u64() & 0xffffff));
    }
    return xstrdup(id);
}

/* The tasks of a Slurm array have the same ranks, which matters once they are given one run id. */
static char *default_worker(const struct report *report, bool run_id_given, struct placement *placement) {
    const char *task = text_map_get(&placement->details, "array_task");
    if (task && placement->worker && run_id_given &&
        text_equal(text_map_get(&placement->details, "name"), "slurm") &&
        text_equal(report->run_id, text_map_get(&placement->details, "array_id")))
        placement_prefix_worker(placement, task);
    return tidy(xstrdup(placement->worker), REPORT_NAME_MAX) ?: host_name();
}

/* Under a preset, a worker may name its own job. Without one, nobody has asked for that. */
static char *given_job(const struct identity_sources *sources, const char *template) {
    if (preset_of(sources) == PRESET_NONE)
        return fill(sources, template, REPORT_NAME_MAX);
    return fill(sources, sources->defaults->job, REPORT_NAME_MAX)
               ?: fill(sources, "${env:PROCTALLY_JOB}", REPORT_NAME_MAX)
                      ?: fill(sources, template, REPORT_NAME_MAX);
}

/* srun and mpirun pass the variable on to tasks that a daemon starts, and the outer `run` cannot count those.
 */
static char *enclosing_attempt(const struct identity_sources *sources, const struct placement *placement) {
    const char *within = variable(sources, WITHIN_VARIABLE);
    struct environment environment = environment_of(sources);
    if (within && !sources->rule && placement->details.count > 0 &&
        environment_was_started_outside(&environment, AGENT_PROCESS_NAME))
        return NULL;
    return tidy(xstrdup(within), REPORT_NAME_MAX);
}

/* `earlier` stands in for the templates that cannot be filled in without info. */
static void add_labels(const struct identity_sources *sources, const struct text_map *templates,
                       const struct text_map *earlier, struct text_map *labels) {
    FOREACH (label, templates->items, templates->count) {
        bool unknown = sources->rule && !sources->info && strstr(label->value, "${");
        const char *kept = unknown ? text_map_get(earlier, label->key) : NULL;
        CLEANUP_FREE char *value = kept ? xstrdup(kept) : fill(sources, label->value, REPORT_TEXT_MAX);
        if (value)
            text_map_set(labels, label->key, value);
    }
}

void identity_set_labels(const struct identity_sources *sources, struct report *report) {
    assert(sources && report);
    CLEANUP(text_map_done) struct text_map earlier = TAKE_VALUE(report->labels, (struct text_map){0});
    add_labels(sources, &sources->defaults->labels, &earlier, &report->labels);
    if (sources->entry)
        add_labels(sources, &sources->entry->labels, &earlier, &report->labels);
}

char *identity_describe_task(void) {
    static const char *const variables[] = {"RANK", "SLURM_PROCID", "SLURM_JOB_ID", "CONTAINER_ID"};
    struct buffer text = {0};
    FOREACH (name, variables, ELEMENTSOF(variables))
        buffer_printf(&text, "%s\n", getenv(*name) ?: "");

    /* Release 0.1.0 knew only those variables. Where they name the task as they did, the text stays the same,
     * so that what it saved is resumed. */
    CLEANUP(placement_done) struct placement own = {0};
    schedulers_place(&(struct environment){.pid = getpid(), .watched = true}, &own);
    bool same_run = !own.run_id || getenv("SLURM_JOB_ID") || getenv("CONTAINER_ID");
    bool same_worker = text_equal(own.worker, getenv("RANK") ?: getenv("SLURM_PROCID") ?: getenv("CONTAINER_ID"));
    if (!same_run || !same_worker)
        buffer_printf(&text, "%s\n%s\n", own.run_id ?: "", own.worker ?: "");
    return buffer_take(&text);
}

struct report *identity_new(const struct identity_sources *sources, struct identity *ret) {
    assert(sources && ret);
    const struct worker_settings *defaults = sources->defaults,
                                 *entry = sources->entry ?: &(struct worker_settings){0};
    CLEANUP(placement_done) struct placement placement = {0};
    place(sources, &placement);
    struct report *report = report_new();
    report->attempt = xasprintf("%016" PRIx64, random_u64());
    report->host = host_name();
    report->within = enclosing_attempt(sources, &placement);
    report->started_ms = clock_wall_ms();

    report->job = given_job(sources, entry->job ?: defaults->job);
    const char *run_id = entry->run_id ?: defaults->run_id;
    report->run_id =
        run_id ? fill(sources, run_id, REPORT_NAME_MAX) : tidy(xstrdup(placement.run_id), REPORT_NAME_MAX);
    if (!report->run_id)
        report->run_id = run_id || report->job ? xstrdup("") : fresh_run_id();
    if (!report->job)
        report->job = tidy(xstrdup(basename(sources->command)), REPORT_NAME_MAX) ?: xstrdup("unnamed");
    for (char *at = report->job; (at = strchr(at, '@'));)
        *at = '_';

    report->worker = fill(sources, entry->name ?: defaults->name, REPORT_NAME_MAX);
    ret->named = report->worker;
    if (!report->worker)
        report->worker = default_worker(report, run_id, &placement);
    FOREACH (detail, placement.details.items, placement.details.count) {
        CLEANUP_FREE char *value = tidy(xstrdup(detail->value), REPORT_NAME_MAX);
        if (value)
            text_map_set(&report->scheduler, detail->key, value);
    }
    take_request(&placement, ret);
    identity_set_labels(sources, report);
    return report;
}
