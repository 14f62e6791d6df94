#include "sink/query.h"

#include <inttypes.h>

#include "core/base/text.h"
#include "core/model/key.h"
#include "core/model/run_address.h"

void query_done(struct query *query) {
    free(query->job);
    free(query->run_id);
    free(query->worker);
    text_list_done(&query->keys);
}

/* Returns what follows the digits, or NULL. A number that is too large saturates. */
static const char *parse_count(const char *text, int64_t *ret) {
    char *end;
    *ret = strtoll(text, &end, 10);
    return *text >= '0' && *text <= '9' ? end : NULL;
}

static int set_count(const char *name, const char *value, int64_t maximum, int64_t *ret,
                     struct error *error) {
    if (!text_equal(parse_count(value, ret), ""))
        return error_set(error, -EINVAL, "\"%s\" must be a whole number, 0 or more", name);
    *ret = MIN(*ret, maximum);
    return 0;
}

char *cursor_format(struct cursor cursor) {
    return xasprintf("%" PRId64 "-%" PRId64, cursor.run, cursor.number);
}

static int set_cursor(const char *value, struct cursor *ret, struct error *error) {
    const char *rest = parse_count(value, &ret->run);
    if (*value && !(rest && *rest == '-' && text_equal(parse_count(rest + 1, &ret->number), "")))
        return error_set(error, -EINVAL, "\"cursor\" must be the \"next\" of an earlier reply");
    return 0;
}

static int add_key(const char *value, struct text_list *keys, struct error *error) {
    if (keys->count == QUERY_KEYS_MAX)
        return error_set(error, -E2BIG, "more \"key\" parameters than the limit of %d", QUERY_KEYS_MAX);
    char *key;
    int r = key_normalize(value, &key, error);
    if (r < 0)
        return error_wrap(error, r, "\"key\": ");
    APPEND(keys, key);
    return 0;
}

static int set_text(const char *name, const char *value, char **member, struct error *error) {
    if (*member)
        return error_set(error, -EINVAL, "\"%s\" is given twice", name);
    *member = xstrdup(value);
    return 0;
}

int query_set(struct query *query, const char *name, const char *value, struct error *error) {
    if (text_equal(name, "job"))
        return set_text(name, value, &query->job, error);
    if (text_equal(name, "run_id"))
        return set_text(name, value, &query->run_id, error);
    if (text_equal(name, "worker"))
        return set_text(name, value, &query->worker, error);
    if (text_equal(name, "key"))
        return add_key(value, &query->keys, error);
    if (text_equal(name, "limit"))
        return set_count(name, value, QUERY_LIMIT_MAX, &query->limit, error);
    if (text_equal(name, "since_ms"))
        return set_count(name, value, INT64_MAX, &query->since_ms, error);
    if (text_equal(name, "totals"))
        return set_count(name, value, 1, &query->totals, error);
    if (text_equal(name, "latest"))
        return set_count(name, value, 1, &query->latest, error);
    if (text_equal(name, "cursor") || text_equal(name, "next"))
        return set_cursor(value, &query->cursor, error);
    return error_set(error, -EINVAL,
                     "unknown parameter \"%.64s\"; there are job, run_id, worker, key, limit, cursor, "
                     "since_ms, totals and latest",
                     name);
}

static bool find_run(const struct query *query, const char *job, const char *run_id,
                     struct database *database, struct run_list *runs) {
    return query->cursor.run > 0 ? runs_find_id(database, job, query->cursor.run, runs)
                                 : runs_find(database, job, run_id, runs);
}

int query_find_run(const struct query *query, struct database *database, struct run_list *runs,
                   struct error *error) {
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
    return error_set(error, -ENOENT, "there is no job \"%.255s\" here; /v1/jobs lists the jobs", query->job);
}
