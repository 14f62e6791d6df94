/* The file name of an attempt's journal (agent/state/journal.h). Outputs also tell attempts apart by it. */
#pragma once

#include "core/model/report.h"

/* A hash of the job, so that readers can pass over other jobs unopened, then a hash of the attempt. */
struct journal_name {
    char text[sizeof("0123456789abcdef-0123456789abcdef")];
};

struct journal_name journal_name_of(const struct report *report);

/* Returns false when a file of this name is no journal. */
bool journal_name_parse(const char *file, struct journal_name *ret);

bool journal_name_is_of_job(const struct journal_name *name, const char *job);
