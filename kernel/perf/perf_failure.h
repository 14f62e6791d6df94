/* Why perf could not be used, in words for a report. */
#pragma once

struct perf_failure {
    const char *cause;  /* a clause, such as "perf is not allowed" */
    const char *remedy; /* an instruction */
};

/* `code` is the negative errno of perf_counters_add or perf_stream_open. The texts are static. */
struct perf_failure perf_failure_of(int code);
