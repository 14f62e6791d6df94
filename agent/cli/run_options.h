/* The options by which `runs` and `usage` choose runs, and the search that they share with `size` and `diff`.
 */
#pragma once

#include "agent/source/source.h"

struct run_options {
    char *since, *until;
    struct text_map labels;
};

/* The fields of struct run_options, for CONFIG_INCLUDE. */
extern const struct config_field run_option_fields[];

/* The filter borrows from the options. */
struct run_filter run_options_filter(const struct run_options *options, const char *job);

/* As source_search, where the filter's job is what a user typed. A name for one run, such as etl~3, lists the
 * job's runs from that one back. Finding nothing is no error, unless it is such a run that is missing. */
int run_options_search(struct source *source, struct run_search search, struct run_page *ret,
                       struct error *error);

/* Explains an empty answer. Returns -ENOENT if a job was named and is not there at all, and otherwise logs.
 */
int run_options_explain_none(struct source *source, const struct run_filter *filter, struct error *error);
