#include "agent/output/dump.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "agent/output/nesting.h"
#include "agent/output/roster.h"
#include "agent/output/trouble.h"
#include "core/base/file.h"
#include "core/base/path.h"
#include "core/format/json.h"
#include "core/format/prometheus.h"

#define NESTED_COMMENT "# A run that encloses this one counts its usage, in a textfile of this folder.\n"

struct dump {
    char *path;
    struct roster roster;
    bool stale;  /* the file lacks something that the roster holds */
    bool nested; /* a report was left out, because another textfile counts it */
    struct trouble failing;
};

/* A reload closes the outputs and opens them again, and the file must not lose the attempts that ended. */
static struct dump *_Atomic retired;

static void dump_free(struct dump *dump) {
    if (!dump)
        return;
    roster_done(&dump->roster);
    free(dump->path);
    free(dump);
}

void *dump_new(const char *path) {
    struct dump *dump = NEW(struct dump), *earlier = atomic_exchange(&retired, NULL);
    dump->path = path_absolute(path);
    if (earlier && text_equal(earlier->path, dump->path))
        dump->roster = TAKE_VALUE(earlier->roster, (struct roster){0});
    dump_free(earlier);
    return dump;
}

static void dump_retire(void *output) {
    dump_free(atomic_exchange(&retired, output));
}

/* Such as /dev/stderr or a named pipe, which a rename would destroy. It gets one document, at the end. */
static bool is_stream(const char *path) {
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISREG(status.st_mode))
        return false;
    if (S_ISLNK(status.st_mode) && (text_after(path, "/dev/") || text_after(path, "/proc/")))
        return true;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static int write_stream(const char *path, const struct buffer *text) {
    CLEANUP_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -errno : file_write_all(fd, text->data, text->length);
}

bool dump_is_textfile(const char *path) {
    return text_ends_with(path, ".prom");
}

static int64_t dump_work(void *output, struct update *updates, bool closing) {
    struct dump *dump = output;
    bool stream = is_stream(dump->path), textfile = dump_is_textfile(dump->path);
    for (const struct update *update = updates; update; update = update->hh.next) {
        if (textfile && nesting_hides_from_textfile(dump->path, update->report))
            dump->nested = true;
        else
            roster_put(&dump->roster, update->report);
    }
    dump->stale |= updates != NULL;
    CLEANUP(report_list_done) struct report_list reports = {0};
    roster_collect(&dump->roster, &reports);
    if (!dump->stale || (stream && !closing))
        return 0;

    CLEANUP(buffer_done) struct buffer text = {0};
    if (dump->nested)
        buffer_puts(&text, NESTED_COMMENT);
    if (textfile)
        prometheus_write(&reports, PROMETHEUS_LAST_GAUGES, &text);
    else
        json_write_document(&reports, &text);
    /* node_exporter reads a textfile as a user of its own. */
    int r = stream ? write_stream(dump->path, &text)
                   : file_replace(dump->path, text.data, text.length, textfile ? 0644 : 0600, FILE_CACHED);
    dump->stale = r < 0;
    if (r < 0)
        trouble_warn(&dump->failing, "cannot write the dump %s: %s", dump->path, strerror(-r));
    else
        trouble_ease(&dump->failing);
    return 0;
}

const struct output_type dump_output = {dump_work, dump_retire};
