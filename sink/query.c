#include "sink/query.h"

#include <inttypes.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/model/key.h"

void query_done(struct query *query) {
    free(query->job);
    free(query->run_id);
    free(query->worker);
    text_list_done(&query->keys);
    free(query->search);
    free(query->array_id);
    free(query->by);
    free(query->run_cursor);
    text_map_done(&query->labels);
    free(query->order);
    free(query->a);
    free(query->b);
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

static int set_cursor(const char *value, struct query *query, struct error *error) {
    CLEANUP(run_place_done) struct run_place place = {0};
    if (run_place_parse(value, &place)) {
        xreplace(&query->run_cursor, value);
        return 0;
    }
    struct cursor *ret = &query->cursor;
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

static int set_part(const char *value, struct part_choice *ret, struct error *error) {
    *ret = (struct part_choice){text_equal(value, "latest") ? PART_LATEST : PART_AT};
    if (ret->kind == PART_AT && !text_equal(parse_count(value, &ret->at_ms), ""))
        return error_set(error, -EINVAL, "\"part\" must be \"latest\", or the \"started_ms\" of a run");
    return 0;
}

static int add_label(const char *value, struct text_map *labels, struct error *error) {
    size_t length = strcspn(value, "=");
    if (length == 0 || !value[length])
        return error_set(error, -EINVAL, "\"label\" must be NAME=VALUE");
    CLEANUP_FREE char *name = xstrndup(value, length);
    if (text_map_get(labels, name))
        return error_set(error, -EINVAL, "the label \"%.64s\" is given twice", name);
    text_map_set(labels, name, value + length + 1);
    return 0;
}

static int add_state(const char *value, unsigned *states, struct error *error) {
    int standing = standing_parse(value);
    if (standing < 0)
        return error_set(error, standing, "\"state\" must be running, exited, failed, detached or lost");
    *states |= 1U << standing;
    return 0;
}

static int set_sort(const char *value, enum usage_order *ret, struct error *error) {
    for (*ret = 0; usage_order_names[*ret]; ++*ret)
        if (text_equal(value, usage_order_names[*ret]))
            return 0;
    return error_set(error, -EINVAL, "\"sort\" must be waste, cpu, memory, runs or name");
}

static int set_age(const char *value, int64_t *ret_ms, struct error *error) {
    int64_t age_ns;
    int r = units_parse_duration(value, &age_ns, error);
    if (r < 0)
        return error_wrap(error, -EINVAL, "\"since\": ");
    *ret_ms = MAX(clock_wall_ms() - age_ns / NS_PER_MS, 0);
    return 0;
}

int query_set(struct query *query, const char *name, const char *value, struct error *error) {
    const struct {
        const char *name;
        char **member;
    } texts[] = {
        {"job", &query->job},
        {"run_id", &query->run_id},
        {"worker", &query->worker},
        {"search", &query->search},
        {"array_id", &query->array_id},
        {"by", &query->by},
        {"order", &query->order},
        {"a", &query->a},
        {"b", &query->b},
    };
    const struct {
        const char *name;
        int64_t *member, maximum;
    } counts[] = {
        {"limit", &query->limit, QUERY_LIMIT_MAX},
        {"last", &query->limit, QUERY_LIMIT_MAX},
        {"since_ms", &query->since_ms, INT64_MAX},
        {"until_ms", &query->until_ms, INT64_MAX},
        {"offset", &query->offset, INT64_MAX},
        {"page", &query->page, INT32_MAX},
        {"totals", &query->totals, 1},
        {"latest", &query->latest, 1},
        {"changes", &query->changes, 1},
    };
    FOREACH (text, texts, ELEMENTSOF(texts))
        if (text_equal(name, text->name))
            return set_text(name, value, text->member, error);
    FOREACH (count, counts, ELEMENTSOF(counts))
        if (text_equal(name, count->name))
            return set_count(name, value, count->maximum, count->member, error);
    if (text_equal(name, "key"))
        return add_key(value, &query->keys, error);
    if (text_equal(name, "cursor") || text_equal(name, "next"))
        return set_cursor(value, query, error);
    if (text_equal(name, "part"))
        return set_part(value, &query->part, error);
    if (text_equal(name, "label"))
        return add_label(value, &query->labels, error);
    if (text_equal(name, "state"))
        return add_state(value, &query->states, error);
    if (text_equal(name, "sort"))
        return set_sort(value, &query->sort, error);
    if (text_equal(name, "since"))
        return set_age(value, &query->since_ms, error);
    return error_set(
        error, -EINVAL,
        "unknown parameter \"%.64s\"; there are job, run_id, part, worker, key, limit, last, cursor, "
        "offset, since, since_ms, until_ms, label, state, search, array_id, changes, by, sort, "
        "totals and latest",
        name);
}
