#include "core/model/job.h"

const char *const job_headlines[] = {
    "cpu_ns", "gc_pause_ns", "io_read_bytes", "io_write_bytes", "rss_bytes", "rss_peak_bytes", NULL,
};

void job_entry_done(struct job_entry *entry) {
    free(entry->job);
    free(entry->run_id);
    measures_done(&entry->totals);
    *entry = (struct job_entry){0};
}

void job_list_done(struct job_list *list) {
    FOREACH (entry, list->items, list->count)
        job_entry_done(entry);
    free(list->items);
    *list = (struct job_list){0};
}
