#include "agent/engine/identity.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/base/buffer.h"
#include "core/base/clock.h"
#include "core/base/random.h"
#include "core/base/text.h"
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

/* YARN's container_e17_1410901177871_0001_01_000005 belongs to application_1410901177871_0001. */
static char *scheduler_run_id(const struct identity_sources *sources) {
    const char *slurm = variable(sources, "SLURM_JOB_ID"), *yarn = variable(sources, "CONTAINER_ID");
    char cluster[24], application[24];
    if (slurm)
        return tidy(xstrdup(slurm), REPORT_NAME_MAX);
    if (yarn && (sscanf(yarn, "container_e%*[0-9]_%23[0-9]_%23[0-9]", cluster, application) == 2 ||
                 sscanf(yarn, "container_%23[0-9]_%23[0-9]", cluster, application) == 2))
        return xasprintf("application_%s_%s", cluster, application);
    return NULL;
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

static char *default_worker(const struct identity_sources *sources) {
    const char *rank = variable(sources, "RANK") ?: variable(sources, "SLURM_PROCID");
    const char *name = rank ?: variable(sources, "CONTAINER_ID");
    return name ? tidy(xstrdup(name), REPORT_NAME_MAX) : host_name();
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
    return buffer_take(&text);
}

struct report *identity_new(const struct identity_sources *sources, bool *ret_named) {
    assert(sources);
    const struct worker_settings *defaults = sources->defaults,
                                 *entry = sources->entry ?: &(struct worker_settings){0};
    struct report *report = report_new();
    report->attempt = xasprintf("%016" PRIx64, random_u64());
    report->host = host_name();
    report->within = tidy(xstrdup(variable(sources, WITHIN_VARIABLE)), REPORT_NAME_MAX);
    report->started_ms = clock_wall_ms();

    report->job = fill(sources, entry->job ?: defaults->job, REPORT_NAME_MAX);
    const char *run_id = entry->run_id ?: defaults->run_id;
    report->run_id = run_id ? fill(sources, run_id, REPORT_NAME_MAX) : scheduler_run_id(sources);
    if (!report->run_id)
        report->run_id = run_id || report->job ? xstrdup("") : fresh_run_id();
    if (!report->job)
        report->job = tidy(xstrdup(basename(sources->command)), REPORT_NAME_MAX) ?: xstrdup("unnamed");
    for (char *at = report->job; (at = strchr(at, '@'));)
        *at = '_';

    report->worker = fill(sources, entry->name ?: defaults->name, REPORT_NAME_MAX);
    *ret_named = report->worker;
    if (!report->worker)
        report->worker = default_worker(sources);
    identity_set_labels(sources, report);
    return report;
}
