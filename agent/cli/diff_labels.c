#include "agent/cli/diff_labels.h"

#include <assert.h>

#include "core/base/spelling.h"
#include "core/base/text.h"

#define LISTED_MAX 8
#define TYPO_DISTANCE_MAX 2
#define DIGITS "0123456789"

static char *join(const struct text_list *words) {
    struct buffer text = {0};
    FOREACH (word, words->items, MIN(words->count, LISTED_MAX))
        buffer_printf(&text, "%s%.40s", word > words->items ? ", " : "", *word);
    if (words->count > LISTED_MAX)
        buffer_printf(&text, " and %zu more", words->count - LISTED_MAX);
    return text_make_printable(buffer_take(&text));
}

static void add_once(struct text_list *words, const char *word) {
    if (!text_is_empty(word) && !text_list_contains(words, word))
        text_list_add(words, word);
}

static void add_keys(const struct text_map *map, struct text_list *keys) {
    FOREACH (entry, map->items, map->count)
        add_once(keys, entry->key);
}

static int refuse_key(const char *key, const struct run_record_list *earlier, const struct run_record *judged,
                      struct error *error) {
    CLEANUP(text_list_done) struct text_list keys = {0};
    add_keys(&judged->labels, &keys);
    FOREACH (run, earlier->items, earlier->count)
        add_keys(&run->labels, &keys);
    FOREACH (run, earlier->items, earlier->count)
        add_keys(&run->scheduler, &keys);
    add_once(&keys, "host");
    CLEANUP_FREE char *known = join(&keys);
    return error_set(error, -EINVAL,
                     "--label: no run of \"%.64s\" has the label \"%.64s\"; give it to `run` too, or choose "
                     "from: %s",
                     earlier->items->outline.place.job, key, known);
}

/* The commonest first. Unlike a run's record, its usage has the labels on which its workers differ. */
static int read_values(struct source *source, const char *job, const char *key, struct text_list *ret,
                       struct error *error) {
    if (text_equal(key, USAGE_BY_JOB)) /* no label may have that name */
        return 0;
    CLEANUP(usage_table_done) struct usage_table table = {0};
    int r = source_usage(source, &(struct usage_query){{job}, key, USAGE_ORDER_RUNS}, &table, error);
    FOREACH (row, table.rows.items, table.rows.count)
        if (*row->name)
            text_list_add(ret, row->name);
    return r;
}

static bool differ_only_in_numbers(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* "release-13" beside "release-12" is a new value, and "mian" beside "main" is a slip. */
static const char *find_meant(const char *typed, const struct text_list *values) {
    struct spelling spelling = {.typed = typed};
    FOREACH (value, values->items, values->count)
        if (!differ_only_in_numbers(typed, *value))
            spelling_consider(&spelling, *value);
    return spelling.distance <= TYPO_DISTANCE_MAX ? spelling.nearest : NULL;
}

static int explain_label(struct source *source, const char *key, const char *value,
                         const struct run_record_list *earlier, const struct run_record *judged,
                         char **reason, struct error *error) {
    const char *job = earlier->items->outline.place.job;
    CLEANUP(text_list_done) struct text_list values = {0};
    int r = read_values(source, job, key, &values, error);
    if (r < 0)
        return r;
    FOREACH (share, judged->outline.shares.items, judged->outline.shares.count)
        add_once(&values, usage_share_tag(share, key));
    if (values.count == 0)
        return refuse_key(key, earlier, judged, error);
    if (text_list_contains(&values, value))
        return 0;
    const char *meant = find_meant(value, &values);
    if (meant)
        return error_set(error, -EINVAL, "--label: no run of \"%.64s\" has %.64s=%s; did you mean %.64s=%s?",
                         job, key, value, key, meant);
    CLEANUP_FREE char *known = join(&values);
    if (!*reason)
        *reason = text_make_printable(
            xasprintf("no run of \"%s\" has %s=%s; the values of %s are: %s", job, key, value, key, known));
    return 0;
}

int diff_labels_explain(struct source *source, const struct text_map *labels,
                        const struct run_record_list *earlier, const struct run_record *judged,
                        char **ret_reason, struct error *error) {
    assert(source && labels && earlier && earlier->count > 0 && judged && ret_reason);
    CLEANUP_FREE char *reason = NULL;
    FOREACH (label, labels->items, labels->count) {
        /* An empty value asks for the runs that lack the label. */
        int r = *label->value
                    ? explain_label(source, label->key, label->value, earlier, judged, &reason, error)
                    : 0;
        if (r < 0)
            return r;
    }
    *ret_reason = TAKE_POINTER(reason);
    return 0;
}
