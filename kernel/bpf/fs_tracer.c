#include "kernel/bpf/fs_tracer.h"

#include <assert.h>
#include <linux/bpf.h>
#include <string.h>

#include "core/base/cleanup.h"
#include "kernel/bpf/loader.h"

LOADER_EMBED(fs);

#if defined(__x86_64__) || defined(__aarch64__)
#define CALLS_ARE_KNOWN true
#else
#define CALLS_ARE_KNOWN false
#endif

enum {
    MARKS,
    MISSED,
    ROWS,
    ON_CALL,
    ON_SUBMIT_SQE,
    ON_SUBMIT_REQ,
    ON_COMPLETE,
    ON_OVERFLOW,
    HANDLES
};

static struct {
    struct loader_handle handles[HANDLES];
    bool tried;
    int result;
    struct error error;
    size_t slots;
} programs;

static int load(const struct tracer *tracer, struct error *error) {
    if (!CALLS_ARE_KNOWN)
        return error_set(error, -ENOTSUP, "--trace-fs knows the system calls of x86-64 and arm64 only");
    const struct loader_handle handles[HANDLES] = {
        [MARKS] = {"marks", tracer_marks_fd(tracer)},
        [MISSED] = {"missed", tracer_missed_fd(tracer)},
        [ROWS] = {"fs_rows", -1},
        [ON_CALL] = {"on_call", -1},
        [ON_SUBMIT_SQE] = {"on_submit_sqe", -1, .optional = true},
        [ON_SUBMIT_REQ] = {"on_submit_req", -1, .optional = true},
        [ON_COMPLETE] = {"on_complete", -1, .optional = true},
        [ON_OVERFLOW] = {"on_overflow", -1, .optional = true},
    };
    memcpy(programs.handles, handles, sizeof(handles));
    return loader_load(fs_object, (size_t)(fs_object_end - fs_object), programs.handles, HANDLES, error);
}

static int row_call(int command, uint32_t slot, uint64_t row_id, struct fs_row *row) {
    return loader_map_call(command, programs.handles[ROWS].fd, &(struct fs_key){slot, row_id}, row);
}

int fs_tracer_start(const struct tracer *tracer, uint32_t slot, struct error *error) {
    assert(tracer);
    if (!TAKE_VALUE(programs.tried, true))
        programs.result = load(tracer, &programs.error);
    if (programs.result < 0)
        return error_set(error, programs.result, "%s", programs.error.text);

    int r = row_call(BPF_MAP_UPDATE_ELEM, slot, FS_UNATTRIBUTED, &(struct fs_row){0});
    if (r < 0)
        return error_set(error, r, "the kernel has no room to trace another worker's I/O: %m");
    programs.slots++;
    return 0;
}

void fs_tracer_stop(uint32_t slot) {
    struct fs_row row = {.next = FS_UNATTRIBUTED};
    do {
        uint64_t row_id = row.next;
        if (fs_tracer_read(slot, row_id, &row) < 0)
            break;
        row_call(BPF_MAP_DELETE_ELEM, slot, row_id, NULL);
    } while (row.next != FS_UNATTRIBUTED);
    programs.slots--;
}

void fs_tracer_unload_if_idle(void) {
    if (programs.slots > 0 || !TAKE_VALUE(programs.tried, false) || programs.result < 0)
        return;
    loader_close(programs.handles + ROWS, HANDLES - ROWS);
}

uint64_t fs_tracer_skipped_events(void) {
    return loader_skipped_events(programs.handles, HANDLES);
}

int fs_tracer_read(uint32_t slot, uint64_t row_id, struct fs_row *ret) {
    assert(ret);
    return row_call(BPF_MAP_LOOKUP_ELEM, slot, row_id, ret);
}
