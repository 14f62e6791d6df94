/* Within `diff`: why no run has the labels of a baseline. A job's first runs have no baseline, and must pass.
 * A mistyped label finds none either, and must not pass for ever. */
#pragma once

#include "agent/source/source.h"

/* `earlier` holds one or more of the job's runs, whatever their labels, and `judged` is the run to judge.
 * Returns -EINVAL if one of `labels` is taken for a mistake. Otherwise `ret_reason` is NULL, or says which
 * value no run has and which values there are, for the caller to free. */
int diff_labels_explain(struct source *source, const struct text_map *labels,
                        const struct run_record_list *earlier, const struct run_record *judged,
                        char **ret_reason, struct error *error);
