#include "agent/state/archive.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>

#include "agent/state/journal_head.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/path.h"
#include "core/base/random.h"
#include "core/format/json/json.h"

#define ARCHIVE_FORMAT 1
#define FIRST_LINE_START "proctally archive "
#define FILE_BYTES_MAX (1 << 30)

void archive_add(struct archive_batch *batch, const char *folder, const struct journal_name *name,
                 int64_t modified_ms) {
    assert(batch && folder && name);
    CLEANUP(report_unrefp) struct report *report = NULL;
    if (journal_read_latest(folder, name, &report) < 0)
        return;
    text_map_done(&report->measures.help);
    sample_map_done(&report->samples);
    CLEANUP(buffer_done) struct buffer json = {0};
    json_write_report(report, &json);
    if (batch->text.length == 0)
        buffer_printf(&batch->text, FIRST_LINE_START "%d\n", ARCHIVE_FORMAT);
    buffer_printf(&batch->text, "%s %" PRId64 " %016" PRIx64 " %s\n", name->text, modified_ms,
                  text_hash(TEXT_HASH_SEED, json.data, json.length), json.data);
    batch->newest_ms = MAX(batch->newest_ms, modified_ms);
}

int archive_save(struct archive_batch *batch, const char *folder) {
    assert(batch && folder);
    CLEANUP(buffer_done) struct buffer text = TAKE_VALUE(batch->text, (struct buffer){0});
    if (text.length == 0)
        return 0;
    CLEANUP_FREE char *archive = xasprintf("%s/" ARCHIVE_FOLDER, folder);
    CLEANUP_FREE char *path =
        xasprintf("%s/%" PRId64 "-%016" PRIx64, archive, batch->newest_ms / 1000, random_u64());
    /* The journals reached the disk long ago, and their removal must not get there before this does. */
    return file_make_directories(archive) ?: file_replace(path, text.data, text.length, 0600, FILE_DURABLE);
}

/* Starts as {0}. */
struct archive_files {
    struct archive_file {
        char *name;
        int64_t newest_s, bytes;
        struct timespec written;
    } * items;
    size_t count, capacity;
};

static int compare_newest_first(const void *left, const void *right) {
    const struct archive_file *a = left, *b = right;
    int order = (a->written.tv_sec < b->written.tv_sec) - (a->written.tv_sec > b->written.tv_sec);
    return order ?: (a->written.tv_nsec < b->written.tv_nsec) - (a->written.tv_nsec > b->written.tv_nsec);
}

/* The caller holds the lock of pruning, so a temporary file is one that a killed agent left. */
static void list_files(DIR *directory, struct archive_files *ret) {
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (text_ends_with(entry->d_name, ".tmp"))
            unlinkat(dirfd(directory), entry->d_name, 0);
        else if (strspn(entry->d_name, "0123456789") > 0)
            APPEND(ret, (struct archive_file){xstrdup(entry->d_name), strtoll(entry->d_name, NULL, 10),
                                              roundup(status.st_size, ARCHIVE_BLOCK_BYTES), status.st_mtim});
    }
    if (ret->count > 0)
        qsort(ret->items, ret->count, sizeof(*ret->items), compare_newest_first);
}

int64_t archive_trim(const char *folder, int64_t oldest_ms, int64_t bytes_max) {
    assert(folder);
    CLEANUP_FREE char *path = xasprintf("%s/" ARCHIVE_FOLDER, folder);
    CLEANUP(closedirp) DIR *directory = opendir(path);
    if (!directory)
        return 0;
    struct archive_files files = {0};
    list_files(directory, &files);
    int64_t bytes = 0;
    bool full = false;
    FOREACH (file, files.items, files.count) {
        bool expired = file->newest_s < oldest_ms / 1000;
        full |= !expired && bytes + file->bytes > bytes_max;
        if (expired || full)
            unlinkat(dirfd(directory), file->name, 0);
        else
            bytes += file->bytes;
        free(file->name);
    }
    free(files.items);
    return bytes;
}

void archived_reports_done(struct archived_reports *reports) {
    assert(reports);
    free(reports->items);
    text_list_done(&reports->files);
    *reports = (struct archived_reports){0};
}

/* The line ends in a NUL. Returns false if it is damaged. */
static bool read_line(char *line, const char *job, struct archived_reports *reports) {
    struct journal_name name;
    if (!journal_name_parse(strsep(&line, " "), &name) || !line)
        return false;
    if (job && !journal_name_is_of_job(&name, job))
        return true;
    int64_t modified_ms = strtoll(line, &line, 10);
    uint64_t checksum = strtoull(line, &line, 16);
    size_t length = strlen(line);
    if (*line != ' ' || checksum != text_hash(TEXT_HASH_SEED, line + 1, length - 1))
        return false;
    APPEND(reports, (struct archived_report){line + 1, length - 1, MAX(modified_ms, 0)});
    return true;
}

static void read_text(const char *path, struct buffer *text, const char *job,
                      struct archived_reports *reports) {
    static _Atomic bool warned;
    long format = strtol(text_after(text->data, FIRST_LINE_START) ?: "", NULL, 10);
    if (format > ARCHIVE_FORMAT) {
        log_complain(&warned, "%s is from a newer proctally, and its runs are left out; upgrade", path);
        return;
    }
    size_t before = reports->count;
    bool sound = format > 0;
    char *end = text->data + text->length, *line = memchr(text->data, '\n', text->length);
    for (char *line_end; line && ++line < end; line = line_end) {
        line_end = memchr(line, '\n', (size_t)(end - line)) ?: end;
        *line_end = '\0';
        sound &= read_line(line, job, reports);
    }
    if (!sound)
        log_complain(&warned, "%s is damaged, so some old runs are left out or incomplete", path);
    if (reports->count > before)
        APPEND(&reports->files, TAKE_VALUE(*text, (struct buffer){0}).data); /* buffer_take would move it */
}

int archive_read(const char *folder, const char *job, struct archived_reports *reports, struct error *error) {
    assert(folder && reports);
    CLEANUP_FREE char *archive = xasprintf("%s/" ARCHIVE_FOLDER, folder);
    CLEANUP(text_list_done) struct text_list names = {0};
    int r = path_list(archive, &names);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", archive);
    CLEANUP(buffer_done) struct buffer text = {0};
    FOREACH (name, names.items, names.count) {
        CLEANUP_FREE char *path = xasprintf("%s/%s", archive, *name);
        struct stat status;
        if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        buffer_truncate(&text, 0);
        r = file_read(path, FILE_BYTES_MAX, &text);
        if (r < 0 && r != -ENOENT)
            return error_set(error, r, "cannot read %s: %m", path);
        if (r == 0)
            read_text(path, &text, job, reports);
    }
    return 0;
}

struct report *archived_report_parse(const struct archived_report *archived, bool with_series) {
    assert(archived);
    const char *series = with_series ? NULL : strstr(archived->json, JOURNAL_SERIES_START);
    CLEANUP_FREE char *head =
        series ? xasprintf("%.*s}", (int)(series - archived->json), archived->json) : NULL;
    struct report *report = NULL;
    json_parse_report(head ?: archived->json, head ? strlen(head) : archived->length, 1, &report, NULL);
    return report;
}
