#include "core/query/run_summary.h"

const char *const job_headlines[] = {
    "cpu_ns", "gc_pause_ns", "io_read_bytes", "io_write_bytes", "rss_bytes", "rss_peak_bytes", NULL,
};

void run_summary_done(struct run_summary *entry) {
    free(entry->job);
    free(entry->run_id);
    measures_done(&entry->totals);
    *entry = (struct run_summary){0};
}

void run_summary_list_done(struct run_summary_list *list) {
    FOREACH (entry, list->items, list->count)
        run_summary_done(entry);
    free(list->items);
    *list = (struct run_summary_list){0};
}
