#include "agent/engine/checkpoint_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "collectors/procfs/reader.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/format/json_parts.h"

#define FORMAT 1
#define BYTES_MAX (256 << 20)
#define SWEEP_AGE_S 86400

#define CHECKSUM_START ",\"checksum\":\""
#define CHECKSUM_LENGTH (sizeof(CHECKSUM_START "0123456789abcdef\"}\n") - 1)

void checkpoint_file_begin(const char *boot_id, struct buffer *out) {
    buffer_printf(out, "{\"format\":%d", FORMAT);
    json_put_text_member("boot_id", boot_id, out);
    buffer_puts(out, ",\"attempts\":[");
}

void checkpoint_file_end(struct buffer *out) {
    buffer_putc(out, ']');
    buffer_printf(out, CHECKSUM_START "%016" PRIx64 "\"}\n",
                  text_hash(TEXT_HASH_SEED, out->data, out->length));
}

static bool checksum_holds(const struct buffer *text, const char *checksum) {
    return !checksum || (text->length > CHECKSUM_LENGTH &&
                         strtoull(checksum, NULL, 16) ==
                             text_hash(TEXT_HASH_SEED, text->data, text->length - CHECKSUM_LENGTH));
}

int checkpoint_file_read(const char *path, const char *boot_id, json_t **ret_attempts) {
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = file_read(path, BYTES_MAX, &text);
    if (r < 0)
        return r;
    json_auto_t *saved = json_loadb(text.data, text.length, 0, NULL);
    int64_t format = json_integer_value(json_object_get(saved, "format"));
    if (format > FORMAT)
        return -EPROTONOSUPPORT;
    if (format != FORMAT || !checksum_holds(&text, json_string_value(json_object_get(saved, "checksum"))))
        return -EBADMSG;
    if (!text_equal(json_string_value(json_object_get(saved, "boot_id")), boot_id))
        return -ESTALE;
    *ret_attempts = json_incref(json_object_get(saved, "attempts"));
    return 0;
}

struct saved_process checkpoint_file_process(const json_t *pair) {
    return (struct saved_process){(pid_t)json_integer_value(json_array_get(pair, 0)),
                                  (uint64_t)json_integer_value(json_array_get(pair, 1))};
}

static bool any_lives(const json_t *processes) {
    size_t index;
    const json_t *pair;
    json_array_foreach (processes, index, pair) {
        struct saved_process process = checkpoint_file_process(pair);
        struct proc_stat stat;
        if (proc_read_stat(process.pid, NULL, &stat) == 0 && stat.start_ticks == process.start_ticks)
            return true;
    }
    return false;
}

static bool may_be_resumed(const char *path, const char *boot_id) {
    json_auto_t *attempts = NULL;
    int r = checkpoint_file_read(path, boot_id, &attempts);
    if (r < 0)
        return r != -ESTALE && r != -EBADMSG;
    size_t index;
    const json_t *attempt;
    json_array_foreach (attempts, index, attempt)
        if (any_lives(json_object_get(attempt, "processes")))
            return true;
    return false;
}

static bool is_useless(const char *path, const char *boot_id) {
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_mtime > time(NULL) - SWEEP_AGE_S)
        return false;
    if (text_ends_with(path, ".json"))
        return !may_be_resumed(path, boot_id);
    if (!text_ends_with(path, ".lock"))
        return text_ends_with(path, ".tmp");
    CLEANUP_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
}

void checkpoint_file_sweep(const char *folder, const char *boot_id) {
    CLEANUP(closedirp) DIR *directory = opendir(folder);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        CLEANUP_FREE char *path = xasprintf("%s/%s", folder, entry->d_name);
        if (is_useless(path, boot_id))
            unlink(path);
    }
}
