#include "agent/nesting.h"

#include <assert.h>
#include <inttypes.h>
#include <libgen.h>

#include "core/base/path.h"
#include "core/base/text.h"

/* Holds a mark for each enclosing attempt and destination. A mark is a hash, as a URL may hold a secret. */
#define MARKS_VARIABLE "PROCTALLY_EXPORTED"

static char *make_mark(uint64_t destination_hash, const struct report *report, const char *attempt) {
    const char *const names[] = {report->job, report->run_id, attempt};
    uint64_t hash = destination_hash;
    FOREACH (name, names, ELEMENTSOF(names))
        hash = text_hash(hash, *name, strlen(*name) + 1);
    return xasprintf("%016" PRIx64 ",", hash);
}

void nesting_announce(uint64_t destination_hash, const struct report *report) {
    assert(report);
    CLEANUP_FREE char *mark = make_mark(destination_hash, report, report->attempt);
    CLEANUP_FREE char *marks = xasprintf("%s%s", getenv(MARKS_VARIABLE) ?: "", mark);
    setenv(MARKS_VARIABLE, marks, true);
}

static bool is_announced(uint64_t destination_hash, const struct report *report) {
    CLEANUP_FREE char *mark = make_mark(destination_hash, report, report->within);
    return strstr(getenv(MARKS_VARIABLE) ?: "", mark);
}

bool nesting_hides(uint64_t destination_hash, const struct report *report) {
    assert(report);
    return report->within && is_announced(destination_hash, report);
}

/* node_exporter serves all the textfiles of a folder together, so the folder is the destination. */
static uint64_t hash_folder_of(const char *path) {
    CLEANUP_FREE char *copy = path_absolute(path);
    const char *folder = dirname(copy);
    CLEANUP_FREE char *resolved = realpath(folder, NULL);
    return text_hash(TEXT_HASH_SEED, resolved ?: folder, strlen(resolved ?: folder));
}

void nesting_announce_textfile(const char *path, const struct report *report) {
    assert(path);
    assert(report);
    nesting_announce(hash_folder_of(path), report);
}

bool nesting_hides_from_textfile(const char *path, const struct report *report) {
    assert(path);
    assert(report);
    return report->within && getenv(MARKS_VARIABLE) && is_announced(hash_folder_of(path), report);
}
