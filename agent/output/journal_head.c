#include "agent/output/journal_head.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/output/stamp.h"
#include "core/base/file.h"
#include "core/base/text.h"

#define TAIL_BYTES 8192
#define TAIL_BYTES_MAX (8 << 20)

/* The series come last in a report, and begin like this. A quote within a text is escaped, so it cannot
 * match. */
#define SERIES_START ",\"counters\":{"

/* Returns the last whole line, without its break, or NULL if it does not begin within `length` of the end. */
static char *read_last_line(int fd, off_t size, off_t length, struct buffer *tail) {
    off_t offset = MAX(size - length, 0);
    char *text = buffer_reserve(tail, (size_t)length);
    ssize_t got = pread(fd, text, (size_t)length, offset);
    char *end = memrchr(text, '\n', (size_t)MAX(got, 0));
    if (!end)
        return NULL;
    *end = '\0';
    char *before = memrchr(text, '\n', (size_t)(end - text));
    return before ? before + 1 : offset == 0 ? text : NULL;
}

/* Overwrites the line. The file's name is a hash of the report's names, and so vouches for them. */
static bool parse_head(char *line, const struct journal_name *name, struct journal_head *ret) {
    char *start = strchr(line, '{'), *end = start ? strstr(start, SERIES_START) : NULL;
    if (!end || text_ends_with(end, "#"))
        return false;
    *end++ = '}';
    json_auto_t *object = json_loadb(start, (size_t)(end - start), 0, NULL);
    CLEANUP(report_unrefp) struct report *report = NULL;
    if (json_read_report(object, &report, NULL) < 0 || !text_equal(journal_name_of(report).text, name->text))
        return false;
    ret->report = TAKE_POINTER(report);
    ret->age_ms = stamp_age_ms(object);
    return true;
}

int journal_read_head(const char *folder, const struct journal_name *name, struct journal_head *ret) {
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
    for (off_t length = TAIL_BYTES; !line && length <= TAIL_BYTES_MAX; length *= 4)
        line = read_last_line(fd, status.st_size, length, &tail);
    return line && parse_head(line, name, ret) ? 0 : journal_read_latest(folder, name, &ret->report);
}
