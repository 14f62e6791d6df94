/* Turns an attempt's running totals into the report that the outputs get. */
#pragma once

#include "agent/engine/attempt.h"

/* What the agent itself has cost since it started. */
struct agent_cost {
    int64_t cpu_share_ns; /* at each moment, divided among the attempts that there were */
    int64_t rss_peak_bytes;
    bool pushing;
    struct series_map gauges; /* about the agent, for this report alone */
};

/* Makes the next report, as of the last sample, and keeps it as `sent`. */
void attempt_report(struct attempt *attempt, const struct agent_cost *cost);

/* As attempt_sample and attempt_report, for an attempt that is `idle`. It repeats the last report, but for
 * what moves with time alone. */
void attempt_report_idle(struct attempt *attempt, const struct agent_cost *cost);
