/* The writer's thread. It stores all the pushes that are waiting in one transaction, and answers them once
 * that is on disk. Between pushes it moves the store's clocks, applies retention and keeps up the totals. */
#pragma once

#define PUSH_REPORTS_MAX 10000

/* Takes a struct sink_thread. */
void *ingest_run(void *argument);
