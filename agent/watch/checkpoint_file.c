#include "agent/watch/checkpoint_file.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <zlib.h>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "kernel/procfs/reader.h"

#define FORMAT 1
#define BYTES_MAX (256 << 20)
#define SWEEP_AGE_S 86400

#define CHECKSUM_START ",\"checksum\":\""
#define CHECKSUM_LENGTH (sizeof(CHECKSUM_START "01234567\"}\n") - 1)

struct content {
    const char *boot_id;
    const struct saved_attempts *attempts;
};

void saved_attempts_done(struct saved_attempts *attempts) {
    assert(attempts);
    FOREACH (attempt, attempts->items, attempts->count) {
        free(attempt->members);
        packed_report_unref(attempt->report);
    }
    free(attempts->items);
    *attempts = (struct saved_attempts){0};
}

static int write_content(int fd, const void *context) {
    const struct content *content = context;
    CLEANUP(buffer_done) struct buffer text = {0};
    uLong checksum = 0;
    buffer_printf(&text, "{\"format\":%d", FORMAT);
    json_put_text_member("boot_id", content->boot_id, &text);
    buffer_puts(&text, ",\"attempts\":[");
    FOREACH (attempt, content->attempts->items, content->attempts->count) {
        buffer_puts(&text, attempt == content->attempts->items ? "{" : ",{");
        buffer_puts(&text, attempt->members);
        buffer_puts(&text, "\"report\":");
        json_write_packed(attempt->report, &text);
        buffer_putc(&text, '}');
        if (text.length >= FILE_CHUNK_BYTES) {
            checksum = crc32_z(checksum, (const Bytef *)text.data, text.length);
            int r = file_write_all(fd, text.data, text.length);
            if (r < 0)
                return r;
            buffer_truncate(&text, 0);
        }
    }
    buffer_putc(&text, ']');
    buffer_printf(&text, CHECKSUM_START "%08lx\"}\n",
                  crc32_z(checksum, (const Bytef *)text.data, text.length));
    return file_write_all(fd, text.data, text.length);
}

int checkpoint_file_write(const char *path, const char *boot_id, const struct saved_attempts *attempts) {
    return file_replace_with(path, write_content, &(struct content){boot_id, attempts}, 0600, FILE_CACHED);
}

static bool checksum_holds(const struct buffer *text, const char *checksum) {
    return !checksum || (text->length > CHECKSUM_LENGTH &&
                         strtoull(checksum, NULL, 16) ==
                             crc32_z(0, (const Bytef *)text->data, text->length - CHECKSUM_LENGTH));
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
