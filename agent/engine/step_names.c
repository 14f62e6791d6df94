#include "agent/engine/step_names.h"

#include <assert.h>
#include <fcntl.h>

#include "agent/state/state_dir.h"
#include "core/base/clock.h"
#include "core/base/offload.h"
#include "core/base/text.h"

/* The number is the version of the format: SLOTS of struct slot, in the host's byte order. */
#define FILE_NAME "step-names-1"
#define SLOTS 16384

#define DISK_WAIT_NS (2 * NS_PER_S)

struct slot {
    uint64_t name_hash, step_hash;
};

struct lookup {
    char *state_dir;
    struct slot wanted;
    bool taken; /* by another step */
};

static void lookup_run(void *argument) {
    struct lookup *lookup = argument;
    CLEANUP_FREE char *folder = NULL;
    if (state_dir_open(lookup->state_dir, &folder, NULL) < 0)
        return; /* the outputs warn of that */
    CLEANUP_FREE char *path = xasprintf("%s/" FILE_NAME, folder);
    CLEANUP_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    off_t offset = (off_t)((lookup->wanted.name_hash >> 32) % SLOTS * sizeof(struct slot));
    struct slot present = {0};
    if (pread(fd, &present, sizeof(present), offset) < 0)
        return;
    if (present.name_hash == lookup->wanted.name_hash)
        lookup->taken = present.step_hash != lookup->wanted.step_hash;
    else if (pwrite(fd, &lookup->wanted, sizeof(lookup->wanted), offset) < 0)
        return;
}

static void lookup_free(void *argument) {
    struct lookup *lookup = argument;
    free(lookup->state_dir);
    free(lookup);
}

static uint64_t hash_texts(const char *const *texts, size_t count) {
    uint64_t hash = TEXT_HASH_SEED;
    FOREACH (text, texts, count)
        hash = text_hash(hash, *text, strlen(*text) + 1);
    return hash;
}

void step_names_settle(const char *state_dir, struct report *report) {
    assert(report);
    static bool disk_is_stuck;
    const char *step = text_map_get(&report->scheduler, "step");
    if (!step || disk_is_stuck)
        return;

    const char *const name[] = {report->worker, report->job, report->run_id};
    struct lookup *lookup = NEW(struct lookup);
    *lookup = (struct lookup){xstrdup(state_dir), {hash_texts(name, ELEMENTSOF(name)), hash_texts(&step, 1)}};
    struct offload *offload = offload_start(lookup_run, lookup_free, lookup);
    disk_is_stuck = !offload_wait(offload, clock_monotonic_ns() + DISK_WAIT_NS);
    if (!disk_is_stuck && lookup->taken) {
        CLEANUP_FREE char *plain = report->worker;
        report->worker = text_make_utf8(xasprintf("%.64s.%.*s", step, REPORT_NAME_MAX - 65, plain));
    }
    offload_release(offload);
}
