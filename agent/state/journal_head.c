#include "agent/state/journal_head.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/state/journal_line.h"
#include "agent/state/write_time.h"
#include "core/base/file.h"
#include "core/base/text.h"

#define TAIL_BYTES 8192
#define TAIL_BYTES_MAX (8 << 20)

/* Returns the last line, or NULL if it does not begin within `length` of the end. */
static char *read_last_line(int fd, off_t size, off_t length, struct buffer *tail) {
    off_t offset = MAX(size - length, 0);
    buffer_truncate(tail, 0);
    char *text = buffer_reserve(tail, (size_t)length);
    ssize_t got = pread(fd, text, (size_t)length, offset);
    if (got <= 0)
        return NULL;
    buffer_truncate(tail, (size_t)got);
    char *before = memrchr(text, '\n', (size_t)got - 1);
    return before ? before + 1 : offset == 0 ? text : NULL;
}

/* Overwrites the line. */
static bool parse_head(char *start, const char *end, const struct journal_name *name,
                       struct journal_head *ret) {
    struct journal_line line;
    char *cut = journal_line_check(start, end, &line) < 0 ? NULL : strstr(start, JOURNAL_SERIES_START);
    if (!cut)
        return false;
    *cut++ = '}';
    json_auto_t *object = json_loadb(line.json, (size_t)(cut - line.json), 0, NULL);
    CLEANUP(report_unrefp) struct report *report = NULL;
    if (json_read_report(object, &report, NULL) < 0 || !text_equal(journal_name_of(report).text, name->text))
        return false;
    ret->report = TAKE_POINTER(report);
    ret->age_ms = write_time_age_ms(object);
    return true;
}

int journal_read_head(const char *folder, const struct journal_name *name, struct journal_head *ret) {
    assert(folder);
    assert(name);
    assert(ret);
    CLEANUP_FREE char *path = journal_path(folder, name);
    CLEANUP_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -ENOENT;
    *ret = (struct journal_head){.modified_ms = file_modified_ms(&status), .age_ms = -1};

    CLEANUP(buffer_done) struct buffer tail = {0};
    char *line = NULL;
    for (off_t length = TAIL_BYTES; !line && status.st_size > 0 && length <= TAIL_BYTES_MAX; length *= 4)
        line = read_last_line(fd, status.st_size, length, &tail);
    if (line && parse_head(line, tail.data + tail.length, name, ret))
        return 0;
    return journal_read_latest(folder, name, &ret->report);
}
