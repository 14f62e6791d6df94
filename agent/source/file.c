/* Lists the attempts in a dump file, which may be a pipe or anything else that a user can name. */
#include <assert.h>
#include <fcntl.h>

#include "agent/source/attempts.h"
#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/format/json/json.h"

#define DOCUMENT_BYTES_MAX (1 << 30)
#define FIRST_STEP_BYTES (64 << 10)

static int refuse_size(struct error *error) {
    return error_set(error, -EFBIG, "it is larger than 1 GiB, the limit for a dump file");
}

/* Reads in growing steps, and stops as soon as the text cannot be the start of a document. */
static int read_text(int fd, struct buffer *text, struct error *error) {
    for (size_t limit = FIRST_STEP_BYTES;; limit *= 4) {
        /* An endless stream must get a message when memory runs out, where a buffer would abort. */
        size_t capacity = limit + FILE_READ_SLACK_BYTES;
        char *larger = realloc(text->data, capacity);
        if (!larger)
            return error_set(error, -ENOMEM, "it is larger than the memory that this process may use");
        *text = (struct buffer){larger, text->length, capacity};

        int r = file_read_fd(fd, limit - text->length, text);
        if (r != -EFBIG)
            return r < 0 ? error_set(error, r, "%m") : 0;
        r = json_check_document_start(text->data, text->length, error);
        if (r < 0 || limit >= DOCUMENT_BYTES_MAX)
            return r ?: refuse_size(error);
    }
}

/* Leaves the text in source->piped if the file cannot be read again, and otherwise in `fresh`. */
static int read_file(struct source *source, struct buffer *fresh, int64_t *ret_modified_ms,
                     struct error *error) {
    bool input = text_equal(source->location, "-");
    CLEANUP_CLOSE int opened = input ? -1 : open(source->location, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int fd = input ? STDIN_FILENO : opened;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(error, -errno, "%m");
    bool regular = S_ISREG(status.st_mode);
    if (regular && status.st_size > DOCUMENT_BYTES_MAX)
        return refuse_size(error);
    int r = read_text(fd, regular && !input ? fresh : &source->piped, error);
    *ret_modified_ms = regular ? file_modified_ms(&status) : clock_wall_ms();
    return r;
}

int source_list_file(struct source *source, struct attempt_listing *listing, struct error *error) {
    assert(source && listing);
    CLEANUP(buffer_done) struct buffer fresh = {0};
    CLEANUP(report_list_done) struct report_list reports = {0};
    int r = source->piped.data ? 0 : read_file(source, &fresh, &source->modified_ms, error);
    if (r < 0)
        return error_wrap(error, r, "cannot read %s: ", source->name);
    const struct buffer *text = source->piped.data ? &source->piped : &fresh;
    r = json_read_document(text->data, text->length, &reports, error);
    if (r < 0)
        return error_wrap(error, r, "%s: ", source->name);

    int64_t now_ms = clock_wall_ms();
    FOREACH (report, reports.items, reports.count) {
        struct listed_attempt attempt = listed_attempt_of(report_ref(*report), source->modified_ms, now_ms);
        attempt.start_rank = group_start_rank((*report)->started_ms, now_ms);
        APPEND(listing, attempt);
    }
    return 0;
}
