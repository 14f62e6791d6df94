#include "agent/state/journal.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/state/journal_line.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/model/extremes.h"
#include "core/model/thinning.h"

#define TAIL_BYTES 16384
#define JOURNAL_BYTES_MAX (1 << 30)
#define WARNINGS_MAX 100

/* The end of a journal's text, cut into its sound lines. */
struct lines {
    const char *folder;
    const struct journal_name *name;
    off_t offset; /* of the text in the file */
    struct buffer text;
    bool only_extremes; /* thinning has no room for every recent sample */
    struct journal_line *items;
    size_t count, capacity;
};

char *journal_path(const char *folder, const struct journal_name *name) {
    assert(folder);
    assert(name);
    return xasprintf("%s/" JOURNAL_FOLDER "/%s", folder, name->text);
}

int journal_lock_all(const char *folder, int operation) {
    assert(folder);
    CLEANUP_FREE char *path = xasprintf("%s/" JOURNAL_FOLDER, folder);
    CLEANUP_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || flock(fd, operation | LOCK_NB) < 0 ? -errno : TAKE_FD(fd);
}

static void lines_done(struct lines *lines) {
    buffer_done(&lines->text);
    free(lines->items);
}

/* `top` and a pusher read the same journal again and again, so each journal is named only once. */
static void warn_of_damage(const struct lines *lines, const char *line) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct text_list named;
    CLEANUP_FREE char *path = journal_path(lines->folder, lines->name);
    pthread_mutex_lock(&lock);
    size_t number = 0;
    if (named.count <= WARNINGS_MAX && !text_list_contains(&named, path)) {
        text_list_add(&named, path);
        number = named.count;
    }
    pthread_mutex_unlock(&lock);
    if (number > WARNINGS_MAX)
        log_warning("more journals in %s are damaged, and are not named", lines->folder);
    else if (number > 0)
        log_warning("%s: the report at byte %jd is damaged, and is left out", path,
                    (intmax_t)(lines->offset + (line - lines->text.data)));
}

static void lines_add(struct lines *lines, const char *start, const char *end, int64_t after_seq) {
    struct journal_line line;
    int r = journal_line_check(start, end, &line);
    if (r == -EBADMSG)
        warn_of_damage(lines, start);
    if (r < 0 || line.seq <= after_seq)
        return;
    /* An agent that resumes from a saved state may repeat a seq. */
    while (lines->count > 0 && lines->items[lines->count - 1].seq >= line.seq)
        lines->count--;
    APPEND(lines, line);
}

/* Reads the whole lines in the last `tail_bytes` of a journal whose seq is above `after_seq`. */
static int lines_read(struct lines *lines, off_t tail_bytes, int64_t after_seq) {
    CLEANUP_FREE char *path = journal_path(lines->folder, lines->name);
    CLEANUP_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    off_t offset = lseek(fd, -tail_bytes, SEEK_END);
    lines->offset = MAX(offset, 0);
    int r = file_read_fd(fd, JOURNAL_BYTES_MAX, &lines->text);
    if (r < 0)
        return r;
    const char *limit = lines->text.data + lines->text.length;
    for (const char *start = lines->text.data, *end; start < limit; start = end) {
        end = memchr(start, '\n', (size_t)(limit - start));
        end = end ? end + 1 : limit;
        if (start > lines->text.data || lines->offset == 0)
            lines_add(lines, start, end, after_seq);
    }
    return 0;
}

static struct report *lines_parse(const struct lines *lines, const struct journal_line *line) {
    CLEANUP(report_unrefp) struct report *report = journal_line_parse(line);
    if (report && text_equal(journal_name_of(report).text, lines->name->text))
        return TAKE_POINTER(report);
    warn_of_damage(lines, line->start);
    return NULL;
}

/* Returns the last report, or NULL. Drops the lines after it, which proved to be damaged. */
static struct report *lines_find_latest(struct lines *lines) {
    for (; lines->count > 0; lines->count--) {
        struct report *report = lines_parse(lines, &lines->items[lines->count - 1]);
        if (report)
            return report;
    }
    return NULL;
}

/* Returns a flag for each line, for the caller to free: does it stay? */
static bool *lines_choose(const struct lines *lines, size_t count_max) {
    CLEANUP_FREE int64_t *positions_ms = xcalloc(lines->count, sizeof(*positions_ms));
    for (size_t i = 0; i < lines->count; i++)
        positions_ms[i] = journal_line_position_ms(&lines->items[i]);
    return thinning_choose(positions_ms, lines->count, count_max);
}

/* Returns the first of the lines before `heir` that it has to take the extremes of, or `heir` if there is no
 * such line. That is so for an idle worker, whose journal is thus thinned without being parsed. */
static size_t lines_find_dropped(const struct lines *lines, const bool *kept, size_t heir) {
    size_t first = heir;
    bool repeats = true;
    for (; first > 0 && !kept[first - 1]; first--)
        repeats = repeats && journal_line_repeats(&lines->items[first - 1], &lines->items[heir]);
    return repeats ? heir : first;
}

/* Gives `report`, which is that of the line `heir`, the extremes of the lines from `first` up to that one. */
static void lines_inherit(const struct lines *lines, size_t first, size_t heir, struct report *report) {
    int64_t newest_ms =
        lines->only_extremes ? INT64_MAX : journal_line_position_ms(&lines->items[lines->count - 1]);
    struct sample_map carried = {0};
    FOREACH (line, lines->items + first, heir - first) {
        CLEANUP(report_unrefp) struct report *dropped = lines_parse(lines, line);
        if (dropped)
            extremes_carry(&carried, moment_of(dropped), newest_ms);
    }
    CLEANUP(report_unrefp)
    struct report *before = first > 0 ? lines_parse(lines, &lines->items[first - 1]) : NULL;
    extremes_reduce(&carried, before ? moment_of(before) : (struct moment){0}, moment_of(report), newest_ms);
    sample_map_done(&report->samples);
    report->samples = carried;
}

static void lines_put(const struct lines *lines, const bool *kept, size_t index, struct buffer *out) {
    const struct journal_line *line = &lines->items[index];
    size_t first = lines_find_dropped(lines, kept, index);
    CLEANUP(report_unrefp) struct report *report = first < index ? lines_parse(lines, line) : NULL;
    if (!report) {
        buffer_append(out, line->start, (size_t)(line->end - line->start));
        return;
    }
    bool had_samples = report->samples.count > 0;
    lines_inherit(lines, first, index, report);
    journal_line_rewrite(line, report, had_samples, index < lines->count - 1, out);
}

static void lines_put_kept(const struct lines *lines, const bool *kept, struct buffer *ret) {
    buffer_truncate(ret, 0);
    for (size_t i = 0; i < lines->count; i++)
        if (kept[i])
            lines_put(lines, kept, i, ret);
}

int journal_thin(const char *folder, const struct journal_name *name, int64_t bytes) {
    assert(folder);
    assert(name);
    CLEANUP(lines_done) struct lines lines = {folder, name};
    int r = lines_read(&lines, JOURNAL_BYTES_MAX, -1);
    CLEANUP(report_unrefp) struct report *latest = lines_find_latest(&lines);
    if (r < 0 || !latest)
        return r;
    CLEANUP_FREE bool *kept = lines_choose(&lines, (size_t)bytes / (lines.text.length / lines.count));
    CLEANUP(buffer_done) struct buffer text = {0};
    lines_put_kept(&lines, kept, &text);
    lines.only_extremes = (int64_t)text.length > bytes + bytes / 2;
    if (lines.only_extremes)
        lines_put_kept(&lines, kept, &text);
    CLEANUP_FREE char *path = journal_path(folder, name);
    /* Pruning thins to nothing but a last report, which may have been synced and must stay so. */
    return file_replace(path, text.data, text.length, 0600, bytes == 0 ? FILE_DURABLE : FILE_CACHED);
}

void journal_appender_done(struct journal_appender *appender) {
    assert(appender);
    closep(&appender->directory_fd);
    buffer_done(&appender->line);
}

static int open_to_append(struct journal_appender *appender, const struct journal_name *name) {
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
    if (appender->directory_fd >= 0) {
        int fd = openat(appender->directory_fd, name->text, flags, 0600);
        if (fd >= 0)
            return fd;
        closep(&appender->directory_fd); /* it may have been deleted */
    }
    CLEANUP_FREE char *path = xasprintf("%s/" JOURNAL_FOLDER, appender->folder);
    appender->directory_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (appender->directory_fd < 0 && errno == ENOENT && (mkdir(path, 0700) == 0 || errno == EEXIST))
        appender->directory_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = appender->directory_fd < 0 ? -1 : openat(appender->directory_fd, name->text, flags, 0600);
    return fd < 0 ? -errno : fd;
}

int journal_append(struct journal_appender *appender, const struct journal_name *name,
                   const struct packed_report *report, int64_t known_bytes, struct journal_growth *ret) {
    assert(appender);
    assert(name);
    assert(report);
    assert(ret);
    *ret = (struct journal_growth){0};
    int fd = open_to_append(appender, name);
    if (fd < 0)
        return fd;

    struct buffer *line = &appender->line;
    buffer_truncate(line, 0);
    char last = '\n';
    off_t size = lseek(fd, 0, SEEK_END);
    if (size > 0 && size != known_bytes && pread(fd, &last, 1, size - 1) == 1 && last != '\n')
        buffer_puts(line, JOURNAL_LINE_ABANDONED);
    journal_line_write(report, line);
    int r = file_write_all(fd, line->data, line->length);
    if (close(fd) < 0 && r == 0)
        r = -errno;
    *ret = (struct journal_growth){size, size + (int64_t)line->length};

    int64_t bytes_max = MAX(appender->bytes_max, 4 * (int64_t)line->length);
    return r == 0 && ret->after_bytes > bytes_max ? journal_thin(appender->folder, name, bytes_max / 2) : r;
}

int journal_read_latest(const char *folder, const struct journal_name *name, struct report **ret) {
    assert(folder);
    assert(name);
    assert(ret);
    for (off_t tail_bytes = TAIL_BYTES;; tail_bytes *= 4) {
        CLEANUP(lines_done) struct lines lines = {folder, name};
        int r = lines_read(&lines, tail_bytes, -1);
        if (r < 0)
            return r;
        *ret = lines_find_latest(&lines);
        if (*ret || lines.offset == 0)
            return *ret ? 0 : -ENOENT;
    }
}

int journal_read(const char *folder, const struct journal_name *name, int64_t after_seq, size_t count_max,
                 struct report_list *reports) {
    assert(folder);
    assert(name);
    assert(reports);
    CLEANUP(lines_done) struct lines lines = {folder, name};
    int r = lines_read(&lines, JOURNAL_BYTES_MAX, after_seq);
    struct report *latest = lines_find_latest(&lines);
    if (!latest)
        return r;
    CLEANUP_FREE bool *kept = lines_choose(&lines, count_max);
    for (size_t i = 0; i < lines.count; i++) {
        struct report *report = i == lines.count - 1 ? latest
                                : kept[i]            ? lines_parse(&lines, &lines.items[i])
                                                     : NULL;
        if (!report)
            continue;
        size_t first = lines_find_dropped(&lines, kept, i);
        if (first < i)
            lines_inherit(&lines, first, i, report);
        APPEND(reports, report);
    }
    return 0;
}
