/* The writer's thread. It stores all the pushes that are waiting in one transaction, and answers them once
 * that is on disk. Between pushes it moves the store's clocks and applies retention. */
#pragma once

#define PUSH_REPORTS_MAX 10000

/* Takes a struct sink_thread. */
void *ingest_run(void *argument);
