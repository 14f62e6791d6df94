/* One reading of one plug-in, on a thread of its own. The shared offload threads are not used, since a
 * plug-in is expected to be slow and would hold up the agent's other reads. */
#pragma once

#include "collectors/plugin/exposition.h"
#include "core/http/options.h"

enum scrape_kind {
    SCRAPE_COMMAND,
    SCRAPE_FILE,
    SCRAPE_URL,
};

struct scrape_source {
    enum scrape_kind kind;
    char *target;
    struct text_map variables; /* for a command */
    struct http_options http;  /* for a URL */
    int64_t timeout_ns;
    int64_t since_ms; /* the counters in a file written before this are not the worker's */
};

void scrape_source_done(struct scrape_source *source);

struct scrape;

/* Takes what `source` owns. */
struct scrape *scrape_start(struct scrape_source source);

/* Waits until the deadline at most; 0 only looks. Returns -EINPROGRESS, or the scrape's result, after which
 * it is only to be freed. -ETIME means that it is overdue but could not be stopped; ask again later. */
int scrape_finish(struct scrape *scrape, int64_t deadline_ns, struct exposition *ret, struct error *error);

/* Stops it if it still runs. Accepts NULL. */
void scrape_free(struct scrape *scrape);
