#include "agent/state/dump.h"

#include <assert.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "agent/nesting.h"
#include "agent/pacing.h"
#include "agent/state/dump_table.h"
#include "agent/warn_once.h"
#include "core/base/file.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/format/prometheus/prometheus.h"

#define NESTED_COMMENT "# A run that encloses this one counts its usage, in a textfile of this folder.\n"

struct dump {
    char *path;
    struct dump_table table;
    struct pending_changes pending; /* what the table holds and the file lacks */
    bool nested;                    /* a report was left out, because another textfile counts it */
    struct warning failing;
};

/* A reload closes the outputs and opens them again, and the file must not lose the attempts that ended. */
static struct dump *_Atomic last_closed;

static void dump_free(struct dump *dump) {
    if (!dump)
        return;
    dump_table_done(&dump->table);
    free(dump->path);
    free(dump);
}

struct dump *dump_new(const char *path) {
    assert(path);
    struct dump *dump = NEW(struct dump), *earlier = atomic_exchange(&last_closed, NULL);
    dump->path = path_absolute(path);
    if (earlier && text_equal(earlier->path, dump->path))
        dump->table = TAKE_VALUE(earlier->table, (struct dump_table){0});
    dump_free(earlier);
    return dump;
}

static void dump_close(void *output) {
    dump_free(atomic_exchange(&last_closed, output));
}

/* A stream is a path such as /dev/stderr or a named pipe, which a rename would destroy. It gets one document,
 * at the end. */
static bool is_stream(const char *path) {
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISREG(status.st_mode))
        return false;
    if (S_ISLNK(status.st_mode) && (text_after(path, "/dev/") || text_after(path, "/proc/")))
        return true;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static int write_json(int fd, const void *context) {
    const struct packed_list *reports = context;
    CLEANUP(buffer_done) struct buffer text = {0};
    json_put_opening(&text);
    buffer_puts(&text, ",\"reports\":[");
    FOREACH (report, reports->items, reports->count) {
        buffer_puts(&text, report == reports->items ? "\n" : ",\n");
        json_write_packed(*report, &text);
        int r =
            text.length < FILE_CHUNK_BYTES ? 0 : file_write_all(fd, text.data, TAKE_VALUE(text.length, 0));
        if (r < 0)
            return r;
    }
    buffer_puts(&text, "\n]}\n");
    return file_write_all(fd, text.data, text.length);
}

struct textfile {
    const struct packed_list *reports;
    bool nested;
};

static int write_textfile(int fd, const void *context) {
    const struct textfile *textfile = context;
    CLEANUP(report_list_done) struct report_list reports = {0};
    CLEANUP(buffer_done) struct buffer text = {0};
    FOREACH (packed, textfile->reports->items, textfile->reports->count)
        APPEND(&reports, report_unpack(*packed));
    if (textfile->nested)
        buffer_puts(&text, NESTED_COMMENT);
    prometheus_write(&reports, PROMETHEUS_LAST_GAUGES, &text);
    return file_write_all(fd, text.data, text.length);
}

static int write_dump(const struct dump *dump, const struct packed_list *reports, bool stream) {
    bool textfile = dump_is_textfile(dump->path);
    int (*fill)(int, const void *) = textfile ? write_textfile : write_json;
    const void *content = textfile ? (const void *)&(struct textfile){reports, dump->nested} : reports;
    /* node_exporter reads a textfile as a user of its own. */
    if (!stream)
        return file_replace_with(dump->path, fill, content, textfile ? 0644 : 0600, FILE_CACHED);
    CLEANUP_CLOSE int fd = open(dump->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -errno : fill(fd, content);
}

bool dump_is_textfile(const char *path) {
    assert(path);
    return text_ends_with(path, ".prom");
}

static int64_t dump_work(void *output, struct update_list *updates, bool closing) {
    struct dump *dump = output;
    bool textfile = dump_is_textfile(dump->path);
    struct report_counts counts = {0};
    FOREACH (update, updates->items, updates->count) {
        *(update->report->heartbeat ? &counts.heartbeats : &counts.news) += 1;
        if (textfile && nesting_hides_from_textfile(dump->path, &update->report->head))
            dump->nested = true;
        else
            dump_table_put(&dump->table, update->report);
    }
    bool due = pacing_file_is_due(&dump->pending, counts, dump_table_count_workers(&dump->table));
    if (!due && (!closing || !dump->pending.due_ns))
        return dump->pending.due_ns;

    CLEANUP(packed_list_done) struct packed_list reports = {0};
    dump_table_collect(&dump->table, &reports);
    bool stream = is_stream(dump->path);
    if (stream && !closing)
        return 0;
    int r = write_dump(dump, &reports, stream);
    if (r < 0) {
        warn_once(&dump->failing, "cannot write the dump %s: %s", dump->path, strerror(-r));
        return 0;
    }
    dump->pending = (struct pending_changes){0};
    warning_note_success(&dump->failing);
    return 0;
}

const struct output_type dump_output = {dump_work, dump_close};
