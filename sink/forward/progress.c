#include "sink/forward/progress.h"

#include <assert.h>
#include <inttypes.h>

#include "core/base/cleanup.h"
#include "core/base/file.h"
#include "core/base/text.h"

#define FORMAT 2
#define BYTES_MAX 4096

static char *format_progress(int64_t time_ms) {
    struct buffer text = {0};
    buffer_printf(&text, "%d %" PRId64, FORMAT, time_ms);
    buffer_printf(&text, " %016" PRIx64 "\n", text_hash(TEXT_HASH_SEED, text.data, text.length));
    return buffer_take(&text);
}

void forward_progress_save(const char *path, int64_t time_ms) {
    assert(path);
    CLEANUP_FREE char *text = format_progress(time_ms);
    file_replace(path, text, strlen(text), 0600, FILE_CACHED);
}

int forward_progress_load(const char *path, int64_t *ret_time_ms, struct error *error) {
    assert(path);
    assert(ret_time_ms);
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = file_read(path, BYTES_MAX, &text);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", path);
    char *time, *rest;
    long format = strtol(text.data, &time, 10);
    *ret_time_ms = strtoll(time, &rest, 10);
    /* The checksum covers the format, so a match tells a damaged format from a newer one. */
    CLEANUP_FREE char *expected = format_progress(*ret_time_ms);
    if (text_equal(time, strchr(expected, ' ')) ||
        (format == 1 && *ret_time_ms > 0 && text_equal(rest, "\n")))
        return 0;
    if (format > FORMAT && *time == ' ')
        return error_set(error, -EPROTO, "%s is from a newer proctally-sink", path);
    return error_set(error, -EBADMSG, "%s is damaged", path);
}
