#include "agent/tree/process_info.h"

#include <assert.h>
#include <stdlib.h>

#include "core/base/offload.h"
#include "core/base/text.h"
#include "kernel/procfs/reader.h"

struct process_info_request {
    struct offload *offload;
    pid_t pid;
    unsigned parts;
    struct buffer command_line, environment;
    struct process_info info;
};

static void process_info_run(void *argument) {
    struct process_info_request *request = argument;
    struct buffer *line = &request->command_line;
    struct process_info *info = &request->info;

    buffer_puts(line, "");
    proc_read_whole(request->pid, "cmdline", line);
    if (line->length == 0) {
        request->pid = proc_last_thread(request->pid);
        proc_read_whole(request->pid, "cmdline", line);
    }
    while (line->length > 0 && !line->data[line->length - 1])
        line->length--;
    FOREACH (byte, line->data, line->length)
        if (!*byte)
            *byte = ' ';
    *info = (struct process_info){line->data, line->length, .user = -1};

    if (request->parts & PROCESS_INFO_USER)
        proc_read_field(request->pid, "status", "Uid:", &info->user);
    if (request->parts & PROCESS_INFO_ENVIRONMENT) {
        buffer_puts(&request->environment, "");
        proc_read_whole(request->pid, "environ", &request->environment);
        info->environment = request->environment.data;
        info->environment_length = request->environment.length;
    }
}

static void process_info_release(void *argument) {
    struct process_info_request *request = argument;
    buffer_done(&request->command_line);
    buffer_done(&request->environment);
    free(request);
}

struct process_info_request *process_info_start(pid_t pid, unsigned parts) {
    struct process_info_request *request = NEW(struct process_info_request);
    *request = (struct process_info_request){.pid = pid, .parts = parts};
    request->offload = offload_start(process_info_run, process_info_release, request);
    return request;
}

const struct process_info *process_info_wait(struct process_info_request *request, int64_t deadline_ns) {
    assert(request);
    return offload_wait(request->offload, deadline_ns) ? &request->info : NULL;
}

void process_info_free(struct process_info_request *request) {
    if (request)
        offload_release(request->offload);
}

const char *process_info_variable(const struct process_info *info, const char *name) {
    assert(info);
    for (size_t at = 0; at < info->environment_length; at += strlen(info->environment + at) + 1) {
        const char *rest = text_after(info->environment + at, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}
