#include "agent/output/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/format/json.h"

#define HASH_DIGITS 16
#define TAIL_BYTES 16384
#define JOURNAL_BYTES_MAX (1 << 30)

/* A journal's text, cut into lines. */
struct lines {
    struct buffer text;
    struct line {
        int64_t seq;
        const char *start, *json, *end; /* `end` follows the line break */
    } * items;
    size_t count, capacity;
};

static uint64_t hash_text(uint64_t seed, const char *text) {
    return text_hash(seed, text, strlen(text) + 1);
}

struct journal_name journal_name_of(const struct report *report) {
    uint64_t job = hash_text(TEXT_HASH_SEED, report->job);
    uint64_t attempt = hash_text(hash_text(hash_text(job, report->run_id), report->worker), report->attempt);
    struct journal_name name;
    snprintf(name.text, sizeof(name.text), "%016" PRIx64 "-%016" PRIx64, job, attempt);
    return name;
}

bool journal_name_parse(const char *file, struct journal_name *ret) {
    if (strlen(file) != sizeof(ret->text) - 1 || file[strspn(file, "0123456789abcdef-")] ||
        file[HASH_DIGITS] != '-')
        return false;
    memcpy(ret->text, file, sizeof(ret->text));
    return true;
}

bool journal_name_is_of_job(const struct journal_name *name, const char *job) {
    return strtoull(name->text, NULL, 16) == hash_text(TEXT_HASH_SEED, job);
}

char *journal_path(const char *folder, const struct journal_name *name) {
    return xasprintf("%s/" JOURNAL_FOLDER "/%s", folder, name->text);
}

int journal_lock_all(const char *folder, int operation) {
    CLEANUP_FREE char *path = xasprintf("%s/" JOURNAL_FOLDER, folder);
    CLEANUP_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || flock(fd, operation | LOCK_NB) < 0 ? -errno : TAKE_FD(fd);
}

static void lines_done(struct lines *lines) {
    buffer_done(&lines->text);
    free(lines->items);
}

/* Reads the whole lines in the last `tail_bytes` of a journal whose seq is above `after_seq`. */
static int lines_read(const char *folder, const struct journal_name *name, off_t tail_bytes,
                      int64_t after_seq, struct lines *ret) {
    CLEANUP_FREE char *path = journal_path(folder, name);
    CLEANUP_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    bool partial = lseek(fd, -tail_bytes, SEEK_END) > 0;
    int r = file_read_fd(fd, JOURNAL_BYTES_MAX, &ret->text);
    if (r < 0)
        return r;
    const char *limit = ret->text.data + ret->text.length;
    for (const char *start = ret->text.data, *end; (end = memchr(start, '\n', (size_t)(limit - start)));
         start = end + 1, partial = false) {
        char *after;
        int64_t seq = strtoll(start, &after, 10);
        if (partial || after == start || after >= end || *after != ' ' || end[-1] != '}' || seq <= after_seq)
            continue;
        /* An agent that resumes from a saved state may repeat a seq. */
        while (ret->count > 0 && ret->items[ret->count - 1].seq >= seq)
            ret->count--;
        APPEND(ret, (struct line){seq, start, after + 1, end + 1});
    }
    return 0;
}

/* Keeps about `count` lines: the newest quarter, for current rates, and an even spread of the rest. */
static void lines_thin(struct lines *lines, size_t count) {
    if (lines->count <= count)
        return;
    size_t newest = MAX(count / 4, 1), old = lines->count - newest, kept = 0;
    double first = (double)lines->items[0].seq, span = (double)lines->items[old].seq - first;
    double slots = count > newest ? (double)(count - newest) : 0;
    int64_t last_slot = slots > 0 ? -1 : 0;
    for (size_t i = 0; i < lines->count; i++) {
        int64_t slot = (int64_t)(((double)lines->items[i].seq - first) * slots / (span + 1));
        if (i >= old || slot != last_slot)
            lines->items[kept++] = lines->items[i];
        last_slot = slot;
    }
    lines->count = kept;
}

static struct report *line_parse(const struct line *line) {
    json_auto_t *object = json_loadb(line->json, (size_t)(line->end - line->json), 0, NULL);
    struct report *report = NULL;
    return object && json_read_report(object, &report, NULL) == 0 ? report : NULL;
}

int journal_thin(const char *folder, const struct journal_name *name, int64_t bytes) {
    CLEANUP(lines_done) struct lines lines = {0};
    int r = lines_read(folder, name, JOURNAL_BYTES_MAX, -1, &lines);
    if (r < 0 || lines.count == 0)
        return r;
    lines_thin(&lines, (size_t)bytes / (lines.text.length / lines.count));
    CLEANUP(buffer_done) struct buffer text = {0};
    FOREACH (line, lines.items, lines.count)
        buffer_append(&text, line->start, (size_t)(line->end - line->start));
    CLEANUP_FREE char *path = journal_path(folder, name);
    return file_replace(path, text.data, text.length, 0600, FILE_CACHED);
}

static int open_to_append(const char *folder, const struct journal_name *name) {
    CLEANUP_FREE char *path = journal_path(folder, name);
    int flags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, fd = open(path, flags, 0600);
    if (fd < 0 && errno == ENOENT) {
        CLEANUP_FREE char *parent = xasprintf("%s/" JOURNAL_FOLDER, folder);
        if (mkdir(parent, 0700) == 0 || errno == EEXIST)
            fd = open(path, flags, 0600);
    }
    return fd < 0 ? -errno : fd;
}

int journal_append(const char *folder, const struct report *report, int64_t bytes_max,
                   struct journal_growth *ret) {
    struct journal_name name = journal_name_of(report);
    *ret = (struct journal_growth){0};
    int fd = open_to_append(folder, &name);
    if (fd < 0)
        return fd;

    CLEANUP(buffer_done) struct buffer line = {0};
    char last = '\n';
    off_t size = lseek(fd, 0, SEEK_END);
    /* A kill or a full disk left half a line. The mark that ends it tells readers to pass over it. */
    if (size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n')
        buffer_puts(&line, "#\n");
    buffer_printf(&line, "%" PRId64 " ", report->seq);
    json_write_report(report, &line);
    buffer_putc(&line, '\n');
    int r = file_write_all(fd, line.data, line.length);
    if (close(fd) < 0 && r == 0)
        r = -errno;
    *ret = (struct journal_growth){size, size + (int64_t)line.length};

    bytes_max = MAX(bytes_max, 4 * (int64_t)line.length);
    return r == 0 && ret->after_bytes > bytes_max ? journal_thin(folder, &name, bytes_max / 2) : r;
}

static int read_latest_in(const char *folder, const struct journal_name *name, off_t tail_bytes,
                          struct report **ret) {
    CLEANUP(lines_done) struct lines lines = {0};
    int r = lines_read(folder, name, tail_bytes, -1, &lines);
    if (r < 0)
        return r;
    for (size_t i = lines.count; i-- > 0;)
        if ((*ret = line_parse(&lines.items[i])))
            return 0;
    return -ENOENT;
}

int journal_read_latest(const char *folder, const struct journal_name *name, struct report **ret) {
    int r = read_latest_in(folder, name, TAIL_BYTES, ret);
    return r == -ENOENT ? read_latest_in(folder, name, JOURNAL_BYTES_MAX, ret) : r;
}

int journal_read(const char *folder, const struct journal_name *name, int64_t after_seq, size_t count_max,
                 struct report_list *reports) {
    CLEANUP(lines_done) struct lines lines = {0};
    int r = lines_read(folder, name, JOURNAL_BYTES_MAX, after_seq, &lines);
    lines_thin(&lines, count_max);
    FOREACH (line, lines.items, lines.count) {
        struct report *report = line_parse(line);
        if (report)
            APPEND(reports, report);
    }
    return r;
}
