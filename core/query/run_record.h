/* All that `runs` shows of one run: of a run with an id, of one part of a run without (run_cut.h), or of an
 * array's tasks together. A record outlives the reports that it was made from. */
#pragma once

#include "core/analysis/spread.h"
#include "core/query/run_outline.h"

/* A figure of a run, against the spread of the runs before it. */
struct run_change {
    enum run_figure figure;
    char *step; /* the command, if it is the elapsed or CPU time of one step; or NULL */
    double value;
    struct spread spread;
    char *cause; /* "step train.py +16.2 s", or NULL if nothing stands out */
};

/* Starts as {0}. */
struct run_changes {
    struct run_change *items;
    size_t count, capacity;
};

void run_changes_done(struct run_changes *changes);

/* Starts as {0}, and owns all that it points to. */
struct run_record {
    struct run_outline outline;
    int64_t workers[STANDINGS], attempts;
    int64_t tasks;                     /* 0 unless it stands for an array, whose id is then its run id too */
    bool summary_only;                 /* some of its reports are no longer kept */
    struct text_map labels, scheduler; /* the entries on which no two attempts differ */
    struct run_usage usage;
    struct measures totals;
    struct step_list steps;     /* each from the attempt in which it took longest */
    struct run_changes changes; /* those that lie outside the spread */
};

/* Starts as {0}. */
struct run_record_list {
    struct run_record *items;
    size_t count, capacity;
};

void run_record_done(struct run_record *record);
void run_record_list_done(struct run_record_list *list);

/* The address by which any reader finds the run, for the caller to free. */
char *run_record_ref(const struct run_record *record);

int64_t run_record_worker_count(const struct run_record *record);
bool run_record_was_retried(const struct run_record *record);

/* Sets the figures that follow from the totals, the steps and the workers. */
void run_record_derive_figures(struct run_record *record);

/* Builds a record a report at a time, or a task at a time. Nothing is used after the call that adds it. */
struct run_recorder;

struct run_recorder *run_recorder_new(const struct run_place *place, const char *array_id);

/* As run_summarizer_add. */
void run_recorder_add(struct run_recorder *recorder, const struct report *report, bool enclosed);
void run_recorder_add_task(struct run_recorder *recorder, const struct run_record *task);

/* Frees the recorder. */
struct run_record run_recorder_finish(struct run_recorder *recorder);

/* The same for a run that is in memory, with the attempts of one worker next to each other. */
struct run_record run_record_of(const struct run_place *place, const char *array_id,
                                const struct report_list *run);
