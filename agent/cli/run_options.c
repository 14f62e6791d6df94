#include "agent/cli/run_options.h"

#include <assert.h>

#include "agent/cli/reading.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/model/run_address.h"

/* An age, or a date in the local zone. */
static int parse_moment(const char *text, int64_t *ret_ms, struct error *error) {
    static const char *const formats[] = {"%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S",
                                          "%Y-%m-%dT%H:%M:%S"};
    FOREACH (format, formats, ELEMENTSOF(formats)) {
        struct tm date = {0};
        /* %Y would take the 26 of "26-12-01" for the year 26. */
        if (strspn(text, "0123456789") != 4 || !text_equal(strptime(text, *format, &date), ""))
            continue;
        int day = date.tm_mday;
        date.tm_isdst = -1;
        int64_t seconds = mktime(&date);
        *ret_ms = MAX(seconds * 1000, 1);
        return date.tm_mday == day ? 0 : error_set(error, -EINVAL, "there is no day \"%s\"", text);
    }
    int64_t age_ns;
    if (units_parse_duration(text, &age_ns, NULL) < 0)
        return error_set(error, -EINVAL, "\"%s\" is neither an age, like 7d, nor a date, like 2026-12-25",
                         text);
    *ret_ms = MAX(clock_wall_ms() - age_ns / NS_PER_MS, 1);
    return 0;
}

static int check_moment(const void *member, struct error *error) {
    const char *text = *(char *const *)member;
    return text ? parse_moment(text, &(int64_t){0}, error) : 0;
}

const struct config_field run_option_fields[] = {
    {"since", CONFIG_TEXT, offsetof(struct run_options, since), "WHEN",
     "Only runs that were active since then: an age such as 7d, or a local date such as 2026-12-01.",
     .flags = CONFIG_FLAG_ONLY, .check = check_moment},
    {"until", CONFIG_TEXT, offsetof(struct run_options, until), "WHEN", "Only runs that started before then.",
     .flags = CONFIG_FLAG_ONLY, .check = check_moment},
    {"labels", CONFIG_MAP, offsetof(struct run_options, labels), "K=V",
     "Only what has this label, host or scheduler's field, such as user=ann. Repeatable.", .flag = "label",
     .flags = CONFIG_FLAG_ONLY},
    {0},
};

struct run_filter run_options_filter(const struct run_options *options, const char *job) {
    assert(options);
    struct run_filter filter = {job, .labels = options->labels};
    if (options->since)
        parse_moment(options->since, &filter.since_ms, NULL);
    if (options->until)
        parse_moment(options->until, &filter.until_ms, NULL);
    return filter;
}

static int search_from(struct source *source, struct run_search search, const char *job, const char *cursor,
                       struct run_page *ret, struct error *error) {
    search.filter.job = job;
    search.cursor = cursor;
    return source_search(source, &search, ret, error);
}

/* Counts back in the list of runs, which also has those of which only the summary is left. */
static int search_from_earlier(struct source *source, struct run_search search,
                               const struct run_choice *choice, struct run_page *ret, struct error *error) {
    CLEANUP(run_page_done) struct run_page newer = {0};
    size_t back = (size_t)choice->number;
    int r = source_search(source, &(struct run_search){{choice->job}, .offset = MAX(back, 1) - 1, .limit = 1},
                          &newer, error);
    if (r < 0 || newer.runs.count == 0 || (back > 0 && !newer.next))
        return r ?: -ENOENT;
    return search_from(source, search, choice->job, back > 0 ? newer.next : NULL, ret, error);
}

static int search_from_named(struct source *source, struct run_search search, struct run_page *ret,
                             struct error *error) {
    const char *name = search.filter.job;
    CLEANUP(run_choice_done) struct run_choice choice = run_address_parse_choice(name);
    int r = choice.kind == CHOICE_BACK ? search_from_earlier(source, search, &choice, ret, error) : -ENOENT;
    if (r != -ENOENT)
        return r;
    CLEANUP(report_list_done) struct report_list run = {0};
    r = source_reports(source, &(struct source_query){name, .whole_array = true}, &run, error);
    if (r < 0)
        return r;
    /* Runs are listed by the start of their last attempt. */
    int64_t rank_ms = 0;
    FOREACH (report, run.items, run.count)
        rank_ms = MAX(rank_ms, (*report)->started_ms);
    CLEANUP_FREE char *cursor = run_place_format(&(struct run_place){"", "", saturating_add(rank_ms, 1)});
    return search_from(source, search, run.items[0]->job, cursor, ret, error);
}

static int has_job(struct source *source, const char *job, struct error *error) {
    CLEANUP(run_page_done) struct run_page any = {0};
    return source_search(source, &(struct run_search){{job}, .limit = 1}, &any, error) ?: any.runs.count > 0;
}

int run_options_search(struct source *source, struct run_search search, struct run_page *ret,
                       struct error *error) {
    assert(source && ret);
    const char *name = search.filter.job;
    if (!name || !strpbrk(name, "@~"))
        return source_search(source, &search, ret, error);
    int r = source_settle(source, name, error) ?: has_job(source, name, error);
    if (r < 0)
        return r;
    return r > 0 ? source_search(source, &search, ret, error) : search_from_named(source, search, ret, error);
}

int run_options_explain_none(struct source *source, const struct run_filter *filter, struct error *error) {
    assert(source && filter);
    bool filtered =
        filter->since_ms > 0 || filter->until_ms > 0 || filter->labels.count > 0 || filter->states;
    int r = filtered ? has_job(source, filter->job, error) : 0;
    if (r > 0)
        log_info("no run in %s passes those filters", source_name(source));
    else if (r == 0 && filter->job)
        return error_set(error, -ENOENT, "no job \"%s\" in %s", filter->job, source_name(source));
    else if (r == 0)
        log_info(READING_NO_REPORTS, source_name(source));
    return MIN(r, 0);
}
