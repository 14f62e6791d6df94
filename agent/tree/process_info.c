#include "agent/tree/process_info.h"

#include <stdlib.h>

#include "core/base/offload.h"
#include "kernel/procfs/reader.h"

struct inquiry {
    struct offload *offload;
    pid_t pid;
    unsigned parts;
    struct buffer command_line, environment;
    struct evidence evidence;
};

static void inquiry_run(void *argument) {
    struct inquiry *inquiry = argument;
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

static void inquiry_release(void *argument) {
    struct inquiry *inquiry = argument;
    buffer_done(&inquiry->command_line);
    buffer_done(&inquiry->environment);
    free(inquiry);
}

struct inquiry *inquiry_start(pid_t pid, unsigned parts) {
    struct inquiry *inquiry = NEW(struct inquiry);
    *inquiry = (struct inquiry){.pid = pid, .parts = parts};
    inquiry->offload = offload_start(inquiry_run, inquiry_release, inquiry);
    return inquiry;
}

const struct evidence *inquiry_wait(struct inquiry *inquiry, int64_t deadline_ns) {
    return offload_wait(inquiry->offload, deadline_ns) ? &inquiry->evidence : NULL;
}

void inquiry_free(struct inquiry *inquiry) {
    if (inquiry)
        offload_release(inquiry->offload);
}
