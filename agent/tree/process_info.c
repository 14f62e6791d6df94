#include "agent/tree/process_info.h"

#include <stdlib.h>

#include "core/base/offload.h"
#include "kernel/procfs/reader.h"

struct process_info {
    struct offload *offload;
    pid_t pid;
    unsigned parts;
    struct buffer command_line, environment;
    struct evidence evidence;
};

static void process_info_run(void *argument) {
    struct process_info *inquiry = argument;
    struct buffer *line = &inquiry->command_line;
    struct evidence *evidence = &inquiry->evidence;

    buffer_puts(line, "");
    proc_read_whole(inquiry->pid, "cmdline", line);
    if (line->length == 0) {
        inquiry->pid = proc_last_thread(inquiry->pid);
        proc_read_whole(inquiry->pid, "cmdline", line);
    }
    while (line->length > 0 && !line->data[line->length - 1])
        line->length--;
    FOREACH (byte, line->data, line->length)
        if (!*byte)
            *byte = ' ';
    *evidence = (struct evidence){line->data, line->length, .user = -1};

    if (inquiry->parts & INQUIRE_USER)
        proc_read_field(inquiry->pid, "status", "Uid:", &evidence->user);
    if (inquiry->parts & INQUIRE_ENVIRONMENT) {
        buffer_puts(&inquiry->environment, "");
        proc_read_whole(inquiry->pid, "environ", &inquiry->environment);
        evidence->environment = inquiry->environment.data;
        evidence->environment_length = inquiry->environment.length;
    }
}

static void process_info_release(void *argument) {
    struct process_info *inquiry = argument;
    buffer_done(&inquiry->command_line);
    buffer_done(&inquiry->environment);
    free(inquiry);
}

struct process_info *process_info_start(pid_t pid, unsigned parts) {
    struct process_info *inquiry = NEW(struct process_info);
    *inquiry = (struct process_info){.pid = pid, .parts = parts};
    inquiry->offload = offload_start(process_info_run, process_info_release, inquiry);
    return inquiry;
}

const struct evidence *process_info_wait(struct process_info *inquiry, int64_t deadline_ns) {
    return offload_wait(inquiry->offload, deadline_ns) ? &inquiry->evidence : NULL;
}

void process_info_free(struct process_info *inquiry) {
    if (inquiry)
        offload_release(inquiry->offload);
}
