#include "core/model/job.h"

#include "core/base/buffer.h"

const char *const job_headlines[] = {
    "cpu_ns", "gc_pause_ns", "io_read_bytes", "io_write_bytes", "rss_bytes", "rss_peak_bytes", NULL,
};

enum standing standing_of(const struct report *report) {
    static const enum standing by_state[] = {
        [REPORT_RUNNING] = STANDING_RUNNING,
        [REPORT_EXITED] = STANDING_EXITED,
        [REPORT_DETACHED] = STANDING_DETACHED,
        [REPORT_LOST] = STANDING_LOST,
    };
    return report_failed(report) ? STANDING_FAILED : by_state[report->state];
}

const char *standing_name(enum standing standing) {
    static const char *const names[] = {
        [STANDING_RUNNING] = "running",   [STANDING_EXITED] = "exited", [STANDING_FAILED] = "failed",
        [STANDING_DETACHED] = "detached", [STANDING_LOST] = "lost",
    };
    return names[standing];
}

char *job_address(const char *job, const char *run_id) {
    struct buffer address = {0};
    for (; *job; job++) {
        if (*job == '@')
            buffer_putc(&address, '\\');
        buffer_putc(&address, *job);
    }
    if (run_id)
        buffer_printf(&address, "@%s", run_id);
    return buffer_take(&address);
}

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
