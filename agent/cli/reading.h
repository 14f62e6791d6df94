/* What the commands that read reports and print a result have in common. */
#pragma once

#include "agent/cli/commands.h"
#include "agent/source/source.h"

#define READING_NO_REPORTS "no reports in %s yet; `proctally run -- COMMAND` makes one"

/* A table for people shows this many of the newest jobs or runs, unless it is asked for all. */
#define READING_SHOWN_MAX 200
#define READING_MORE_JOBS "these are the %d newest jobs; add --all for the others, or name one with --job"

/* A command that wants one job reads at most this many, to name them if there are several. */
#define READING_CHOICES_MAX 10

/* Rows for the table of fields of a `struct options` that has the members `source` and `format`. The
 * arguments are the choices after "table", the default. */
// clang-format off
#define SOURCE_FIELDS {NULL, CONFIG_INCLUDE, offsetof(struct options, source), .fields = source_fields}
#define FORMAT_FIELD(...) \
    {"format", CONFIG_CHOICE, offsetof(struct options, format), NULL, "What to print.", "table", \
     .flags = CONFIG_FLAG_ONLY, .choices = (const char *const[]){"table", __VA_ARGS__, NULL}}
// clang-format on

/* Both functions get the command's `struct options`, and its operands with a NULL after them. */
struct reading {
    struct config_command syntax;
    size_t operands_max;

    /* Optional. Refuses a command line that the table of fields lets through. */
    int (*check)(const void *options, char *const *operands, struct error *error);

    /* Returns the exit status or a negative errno. */
    int (*act)(const void *options, char *const *operands, struct error *error);

    bool answers; /* it exits with 1 for "no", and so with 2 for any error */
};

/* Runs a command from its arguments to its exit status, and logs any error. `options` starts zeroed. */
int reading_main(const struct reading *reading, int argc, char **argv, void *options);

/* As source_reports, and warns if the query's job could also mean something else in that source. */
int reading_reports(struct source *source, const struct source_query *query, struct report_list *reports,
                    struct error *error);
void reading_warn_if_ambiguous(struct source *source, const char *name, const struct report_list *found);

/* Likewise, and opens and closes the source. */
int reading_fetch(const char *location, const struct source_options *options,
                  const struct source_query *query, struct report_list *reports, struct error *error);

/* These take reports as source_reports gives them. The first refuses those that are not of exactly one run or
 * one array, and names the jobs to choose from. The second refuses an array too. */
int reading_need_one_run(const struct report_list *reports, struct error *error);
int reading_need_one_task(const struct report_list *reports, struct error *error);
bool reading_is_array(const struct report_list *run);

/* If the plain name of a job gave one task of an array, logs how to name them all. */
void reading_point_to_array(const char *name, const struct report_list *run);

/* A query for the run that `name` gave these reports of, which stays that run when a newer one starts. */
struct source_query reading_query_again(const char *name, const struct report_list *run);

/* Writes a result to stdout. On a terminal, control characters other than line breaks become '?'. */
int reading_print(struct buffer *result, struct error *error);
