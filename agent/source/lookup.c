#include "agent/source/lookup.h"

#include <assert.h>
#include <inttypes.h>

#include "agent/source/listing.h"
#include "core/base/text.h"
#include "core/model/run_address.h"

struct lookup {
    struct source *source;
    const struct source_query *query;
    struct report_list *found;
    struct error *error;
};

bool lookup_is_there(struct source *source, const char *job, const char *run_id) {
    assert(source && job);
    CLEANUP(run_summary_list_done) struct run_summary_list runs = {0};
    CLEANUP(report_list_done) struct report_list reports = {0};
    struct selection run = {job, run_id, NULL, &(struct text_list){(char *[]){"cpu_ns"}, 1}};
    if (run_id)
        source->kind->reports(source, &run, &reports, NULL);
    else
        source->kind->runs(source, job, 1, &runs, NULL);
    return runs.count + reports.count > 0;
}

static int add_run(const struct lookup *lookup, const char *job, const char *run_id, struct part_choice part,
                   bool archived) {
    static const struct text_list no_keys;
    const struct source_query *query = lookup->query;
    struct selection selection = {job,  run_id,  query->worker, query->keys ?: &no_keys, query->jobs_max,
                                  part, archived};
    return lookup->source->kind->reports(lookup->source, &selection, lookup->found, lookup->error);
}

static int search(const struct lookup *lookup, const struct run_search *wanted, struct run_page *ret) {
    return lookup->source->kind->search(lookup->source, wanted, ret, lookup->error);
}

/* A sink may have only the run's summary. */
static int add_task(const struct lookup *lookup, const struct run_record *run) {
    const struct run_place *place = &run->outline.place;
    if (!run->summary_only || lookup->source->kind != &source_sink)
        return add_run(lookup, place->job, place->run_id, (struct part_choice){PART_AT, place->started_ms},
                       true);
    CLEANUP_FREE char *ref = run_record_ref(run);
    return error_set(
        lookup->error, -ENODATA,
        "%s has only a summary of %s, which `proctally runs` shows; its reports are past the sink's "
        "retention",
        lookup->source->name, ref);
}

static int add_array(const struct lookup *lookup, const char *job, const char *array_id) {
    CLEANUP(run_page_done) struct run_page tasks = {0};
    int r = search(lookup, &(struct run_search){{job}, array_id, .limit = SIZE_MAX}, &tasks);
    run_listing_hold(lookup->source);
    FOREACH (task, tasks.runs.items, tasks.runs.count)
        r = r ?: add_task(lookup, task);
    run_listing_release(lookup->source);
    return r;
}

static int add_listed(const struct lookup *lookup, const struct run_record *run) {
    const struct run_place *place = &run->outline.place;
    return run->tasks > 0 ? add_array(lookup, place->job, place->run_id) : add_task(lookup, run);
}

int lookup_listed(struct source *source, const struct run_record *run, struct report_list *found,
                  struct error *error) {
    assert(source && run && found);
    return add_listed(&(struct lookup){source, &(struct source_query){0}, found, error}, run);
}

static int add_earlier(const struct lookup *lookup, const struct run_choice *choice) {
    CLEANUP(run_page_done) struct run_page page = {0};
    int r = search(lookup, &(struct run_search){{choice->job}, .offset = (size_t)choice->number, .limit = 1},
                   &page);
    if (r == 0 && page.runs.count == 0 && lookup_is_there(lookup->source, choice->job, NULL))
        return error_set(lookup->error, -ENOENT,
                         "the runs of the job \"%s\" in %s do not go back to ~%" PRId64
                         "; `proctally runs` lists them",
                         choice->job, lookup->source->name, choice->number);
    return r < 0 || page.runs.count == 0 ? r : add_listed(lookup, page.runs.items);
}

static int add_chosen(const struct lookup *lookup) {
    CLEANUP(run_choice_done) struct run_choice choice = run_address_parse_choice(lookup->query->job);
    switch (choice.kind) {
    case CHOICE_BACK:
        return add_earlier(lookup, &choice);
    case CHOICE_STARTED:
        return add_run(lookup, choice.job, "", (struct part_choice){PART_AT, choice.number}, true);
    case CHOICE_ARRAY:
        return add_array(lookup, choice.job, choice.array_id);
    case CHOICE_NONE:
        break;
    }
    return 0;
}

/* Replaces the reports of a job's latest run by those of all its array's tasks. */
static int widen_to_array(const struct lookup *lookup) {
    const struct report *task = NULL;
    FOREACH (report, lookup->found->items, lookup->found->count)
        if (!text_equal((*report)->job, lookup->found->items[0]->job))
            return 0;
        else if (!task && text_map_get(&(*report)->scheduler, "array_id"))
            task = *report;
    if (!task)
        return 0;
    CLEANUP(report_list_done) struct report_list latest = TAKE_VALUE(*lookup->found, (struct report_list){0});
    return add_array(lookup, task->job, text_map_get(&task->scheduler, "array_id"));
}

static int refuse(const struct lookup *lookup, const struct run_names *readings) {
    const struct source_query *query = lookup->query;
    const char *name = lookup->source->name;
    FOREACH (reading, readings->items, query->worker || query->run_id ? 0 : readings->count)
        if (reading->run_id && lookup_is_there(lookup->source, reading->job, NULL))
            return error_set(lookup->error, -ENOENT, "no job \"%s\" in %s; the job \"%s\" has no run \"%s\"",
                             query->job, name, reading->job, reading->run_id);
    if (!query->worker)
        return error_set(lookup->error, -ENOENT, "no job \"%s\" in %s", query->job, name);
    if (!query->job)
        return error_set(lookup->error, -ENOENT, "no worker \"%s\" in %s", query->worker, name);
    return error_set(lookup->error, -ENOENT, "no worker \"%s\" of a job \"%s\" in %s", query->worker,
                     query->job, name);
}

/* JOB@, with its empty id spelled out, is the whole of a run with no id. */
static struct part_choice choose_part(const struct source_query *query, const struct run_name *reading) {
    if (query->run_id)
        return query->part;
    return (struct part_choice){query->uncut || reading->run_id ? PART_ALL : PART_LATEST};
}

/* A sink reads etl~1 as this reader does, and would send a whole run only to show that no job has that name.
 */
static bool is_worth_asking(struct source *source, const struct run_name *reading) {
    if (source->kind != &source_sink || !reading->job || reading->run_id)
        return true;
    CLEANUP(run_choice_done) struct run_choice choice = run_address_parse_choice(reading->job);
    return choice.kind == CHOICE_NONE || lookup_is_there(source, reading->job, NULL);
}

int lookup_reports(struct source *source, const struct source_query *query, struct report_list *found,
                   bool *ret_whole, struct error *error) {
    assert(source && query && found && ret_whole);
    struct lookup lookup = {source, query, found, error};
    CLEANUP(run_names_done) struct run_names readings = {0};
    if (query->job && !query->run_id)
        run_address_parse(query->job, &readings);
    else
        APPEND(&readings, (struct run_name){xstrdup(query->job), query->run_id});
    FOREACH (reading, readings.items, readings.count) {
        if (!is_worth_asking(source, reading))
            continue;
        struct part_choice part = choose_part(query, reading);
        *ret_whole = part.kind == PART_ALL;
        int r = add_run(&lookup, reading->job, reading->run_id, part, !text_is_empty(reading->run_id));
        /* A job whose journals are all gone still has a latest run. */
        if (r == 0 && found->count == 0 && reading->job && !*ret_whole && source->kind == &source_directory)
            r = add_run(&lookup, reading->job, reading->run_id, part, true);
        if (r == 0 && query->whole_array && !reading->run_id)
            r = widen_to_array(&lookup);
        if (r < 0 || found->count > 0)
            return r;
    }
    *ret_whole = false;
    int r = query->job && !query->run_id ? add_chosen(&lookup) : 0;
    if (r < 0 || found->count > 0)
        return r;
    return query->job || query->worker ? refuse(&lookup, &readings) : 0;
}
