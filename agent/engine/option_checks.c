#include "agent/engine/option_checks.h"

#include <assert.h>

#include "core/analysis/request.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "kernel/cgroup/cgroup.h"

int option_check_length(const void *member, struct error *error) {
    if (strlen(*(char *const *)member) > REPORT_NAME_MAX)
        return error_set(error, -E2BIG, "a name is limited to %d bytes; shorten it", REPORT_NAME_MAX);
    return 0;
}

int option_check_name(const void *member, struct error *error) {
    if (text_is_empty(*(char *const *)member))
        return error_set(error, -EINVAL, "the name is empty; give one, or leave the option out");
    return option_check_length(member, error);
}

int option_check_job(const void *member, struct error *error) {
    if (strchr(*(char *const *)member, '@'))
        return error_set(error, -EINVAL,
                         "@ parts a job from its run id when it is read; use run_id for that");
    return option_check_name(member, error);
}

int option_check_labels(const void *member, struct error *error) {
    const struct text_map *labels = member;
    /* Half the limit each for the agent's labels and an entry's. */
    if (labels->count > REPORT_LABELS_MAX / 2)
        return error_set(error, -E2BIG, "more labels than the limit of %d", REPORT_LABELS_MAX / 2);
    FOREACH (label, labels->items, labels->count) {
        int r = key_check_label(label->key, error);
        if (r < 0)
            return r;
        if (strlen(label->key) > REPORT_NAME_MAX || strlen(label->value) > REPORT_TEXT_MAX)
            return error_set(error, -E2BIG,
                             "the label %.64s is too long; a name may have %d bytes and a value %d",
                             label->key, REPORT_NAME_MAX, REPORT_TEXT_MAX);
    }
    return 0;
}

int option_check_request(const void *member, struct error *error) {
    CLEANUP(series_map_done) struct series_map request = {0};
    return request_parse(*(char *const *)member, &request, error);
}

static int check_rule(const struct selector *selector, const struct worker_settings *settings,
                      struct error *error) {
    struct rule *rule = NULL;
    int r = rule_new(selector, &rule, error);
    r = r ?: rule_check_template(rule, settings->name, error);
    r = r ?: rule_check_template(rule, settings->job, error);
    r = r ?: rule_check_template(rule, settings->run_id, error);
    FOREACH (label, settings->labels.items, settings->labels.count)
        r = r ?: rule_check_template(rule, label->value, error);
    rule_free(rule);
    return r;
}

int option_check_pattern(const void *member, struct error *error) {
    return check_rule(&(struct selector){.match = *(char *const *)member}, &(struct worker_settings){0},
                      error);
}

int option_check_entry(const void *member, struct error *error) {
    const struct worker_entry *entry = member;
    if (selector_is_empty(&entry->selector) && !entry->settings.name)
        return error_set(error, -EINVAL,
                         "this entry selects nothing; add match, user, env, pidfile, cgroup or pid");
    return check_rule(&entry->selector, &entry->settings, error);
}

static int check_override(const struct agent_options *options, const struct worker_entry *entry,
                          struct error *error) {
    CLEANUP(series_map_done) struct series_map request = {0};
    if (!options->settings.request || !entry->settings.request)
        return 0;
    request_parse(options->settings.request, &request, NULL);
    int r = request_override(entry->settings.request, &request, error);
    return r < 0 ? error_wrap(error, r, "%s: request \"%s\": ", options->config, entry->settings.request) : 0;
}

/* Adds a line for a cgroup rule whose job is known beforehand: the job, the run id, and the folder with a
 * slash after it. The line of a group thus begins the lines of those inside it. */
static void add_cgroup(const struct agent_options *options, const struct selector *selector,
                       const struct worker_settings *settings, struct text_map *lines) {
    const char *job = settings->job ?: options->settings.job;
    const char *run_id = settings->run_id ?: options->settings.run_id;
    if (!selector->cgroup || !job || strstr(job, "${") || (run_id && strstr(run_id, "${")))
        return;
    CLEANUP(cgroup_done) struct cgroup unused = {0};
    CLEANUP_FREE char *folder = cgroup_locate_named(selector->cgroup, host_mountinfo(), &unused);
    if (!folder)
        return;
    CLEANUP_FREE char *line =
        xasprintf("%s@%s\n%s%s", job, run_id ?: "", folder, text_ends_with(folder, "/") ? "" : "/");
    text_map_set(lines, line, selector->cgroup);
}

/* A cgroup's CPU time includes that of the groups below it. */
static int check_cgroups_apart(const struct agent_options *options, struct error *error) {
    CLEANUP(text_map_done) struct text_map lines = {0};
    add_cgroup(options, &options->selector, &options->settings, &lines);
    FOREACH (entry, (const struct worker_entry *)options->workers.items, options->workers.count)
        add_cgroup(options, &entry->selector, &entry->settings, &lines);
    for (size_t i = 1; i < lines.count; i++)
        if (text_after(lines.items[i].key, lines.items[i - 1].key))
            return error_set(error, -EINVAL,
                             "%s: the cgroup %s is inside %s, so their job would count it twice; drop one, "
                             "or give them different jobs",
                             options->config, lines.items[i].value, lines.items[i - 1].value);
    return 0;
}

int option_check_whole(const struct agent_options *options, struct error *error) {
    assert(options);
    int r =
        selector_is_empty(&options->selector) ? 0 : check_rule(&options->selector, &options->settings, error);
    FOREACH (entry, (const struct worker_entry *)options->workers.items, options->workers.count)
        r = r ?: check_override(options, entry, error);
    return r ?: check_cgroups_apart(options, error);
}
