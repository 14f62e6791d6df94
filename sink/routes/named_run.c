#include "sink/routes/named_run.h"

#include <assert.h>
#include <inttypes.h>

#include "core/base/text.h"
#include "core/model/run_address.h"
#include "core/query/run_search.h"
#include "sink/store/parts.h"
#include "sink/store/store_index.h"

/* Readers tell a 404 for a run from one for a wrong URL by the words `job "`, so every message has them. */

static bool find_run(const struct query *query, const char *job, const char *run_id,
                     struct database *database, struct run_list *runs) {
    return query->cursor.run > 0 ? runs_find_id(database, job, query->cursor.run, runs)
                                 : runs_find(database, job, run_id, runs);
}

static int refuse_job(const struct query *query, struct error *error) {
    return error_set(error, -ENOENT, "there is no job \"%.255s\" here; /v1/jobs lists the jobs", query->job);
}

static int refuse_array(const char *job, const char *array_id, struct error *error) {
    return error_set(error, -ENOENT,
                     "that run of job \"%.150s\" is an array; /v1/runs lists its tasks with array_id=%.150s",
                     job, array_id);
}

static int find_earlier(const struct query *query, const struct run_choice *choice, struct database *database,
                        struct run_list *runs, struct part_choice *ret_part, struct error *error) {
    CLEANUP(store_index_done) struct store_index store;
    store_index_init(&store, database, choice->job, error);
    CLEANUP(run_page_done) struct run_page page = {0};
    int r =
        run_search(&store.index,
                   &(struct run_search){{choice->job}, .offset = (size_t)choice->number, .limit = 1}, &page);
    if (r < 0 || page.runs.count == 0)
        return r ?: refuse_job(query, error);
    const struct run_record *run = page.runs.items;
    if (run->tasks > 0)
        return refuse_array(choice->job, run->outline.place.run_id, error);
    if (run->summary_only || !runs_find(database, choice->job, run->outline.place.run_id, runs))
        return error_set(error, -ENOENT,
                         "of that run of job \"%.255s\", only the summary in /v1/runs is left", choice->job);
    *ret_part = (struct part_choice){PART_AT, run->outline.place.started_ms};
    return 0;
}

static int find_chosen(const struct query *query, struct database *database, struct run_list *runs,
                       struct part_choice *ret_part, struct error *error) {
    CLEANUP(run_choice_done) struct run_choice choice = run_address_parse_choice(query->job);
    if (choice.kind == CHOICE_ARRAY)
        return refuse_array(choice.job, choice.array_id, error);
    if (choice.kind == CHOICE_BACK && query->cursor.run == 0)
        return find_earlier(query, &choice, database, runs, ret_part, error);
    if (choice.kind == CHOICE_NONE || !find_run(query, choice.job, "", database, runs))
        return refuse_job(query, error);
    *ret_part = (struct part_choice){choice.kind == CHOICE_STARTED ? PART_AT : PART_LATEST, choice.number};
    return 0;
}

static int find_stored(const struct query *query, struct database *database, struct run_list *runs,
                       struct part_choice *ret_part, struct error *error) {
    if (text_is_empty(query->job))
        return error_set(error, -EINVAL, "\"job\" is missing; /v1/jobs lists the jobs");
    if (find_run(query, query->job, query->run_id, database, runs))
        return 0;
    if (query->run_id)
        return error_set(error, -ENOENT, "job \"%.200s\" has no run \"%.200s\" here", query->job,
                         query->run_id);
    /* Programs pass a job's exact name, so that was tried first. */
    CLEANUP(run_names_done) struct run_names readings = {0};
    run_address_parse(query->job, &readings);
    FOREACH (reading, readings.items, readings.count)
        if (find_run(query, reading->job, reading->run_id, database, runs))
            return 0;
    return find_chosen(query, database, runs, ret_part, error);
}

int named_run_find(const struct query *query, bool cuts, struct database *database, struct run_list *runs,
                   struct error *error) {
    assert(query && database && runs);
    struct part_choice part = query->part;
    if (part.kind == PART_ALL && cuts)
        part.kind = PART_LATEST;
    int r = find_stored(query, database, runs, &part, error);
    if (r < 0)
        return r;
    if (part.kind == PART_LATEST && query->cursor.number > 0)
        part = parts_choice_of_attempt(database, runs->items->id, query->cursor.number);
    if (!parts_choose(database, runs->items, part))
        return error_set(error, -ENOENT, "job \"%.200s\" has no run that started at %" PRId64 " here",
                         runs->items->job, part.at_ms);
    return 0;
}
