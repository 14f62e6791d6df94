#include "agent/engine/checkpoint_sweep.h"

#include <fcntl.h>
#include <jansson.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "agent/engine/checkpoint.h"
#include "core/base/file.h"
#include "core/base/text.h"

#define AGE_S 86400

static bool any_lives(const json_t *processes) {
    size_t index;
    const json_t *process;
    json_array_foreach (processes, index, process) {
        struct proc_stat stat;
        if (proc_read_stat((pid_t)json_integer_value(json_array_get(process, 0)), NULL, &stat) == 0 &&
            stat.start_ticks == (uint64_t)json_integer_value(json_array_get(process, 1)))
            return true;
    }
    return false;
}

static bool may_be_resumed(int fd, const char *boot_id) {
    CLEANUP(buffer_done) struct buffer text = {0};
    if (file_read_fd(fd, CHECKPOINT_BYTES_MAX, &text) < 0)
        return true;
    json_auto_t *saved = json_loadb(text.data, text.length, 0, NULL);
    if (json_integer_value(json_object_get(saved, "format")) > CHECKPOINT_FORMAT)
        return true;
    if (!text_equal(json_string_value(json_object_get(saved, "boot_id")), boot_id))
        return false;
    size_t index;
    const json_t *attempt;
    json_array_foreach (json_object_get(saved, "attempts"), index, attempt)
        if (any_lives(json_object_get(attempt, "processes")))
            return true;
    return false;
}

static bool is_useless(int folder_fd, const char *name, const char *boot_id) {
    struct stat status;
    if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode) ||
        status.st_mtime > time(NULL) - AGE_S)
        return false;
    CLEANUP_CLOSE int fd = openat(folder_fd, name, O_RDWR | O_CLOEXEC);
    if (fd >= 0 && text_ends_with(name, ".json"))
        return !may_be_resumed(fd, boot_id);
    if (fd >= 0 && text_ends_with(name, ".lock"))
        return flock(fd, LOCK_EX | LOCK_NB) == 0;
    return text_ends_with(name, ".tmp");
}

void checkpoint_sweep(const char *folder, const char *boot_id) {
    CLEANUP(closedirp) DIR *directory = opendir(folder);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (is_useless(dirfd(directory), entry->d_name, boot_id))
            unlinkat(dirfd(directory), entry->d_name, 0);
}
