#include "agent/state/state_dir.h"

#include <assert.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "agent/state/journal.h"
#include "core/base/file.h"
#include "core/base/path.h"

/* Root can write anywhere, but under sudo it would leave folders in a home that their user cannot. */
static bool can_make(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) && eaccess(path, W_OK | X_OK) == 0 &&
               (geteuid() != 0 || status.st_uid == 0);
    if (errno != ENOENT)
        return false;
    CLEANUP_FREE char *copy = xstrdup(path);
    return can_make(dirname(copy));
}

static char *default_under(const char *variable, const char *rest) {
    const char *base = getenv(variable);
    CLEANUP_FREE char *path = base && *base == '/' ? xasprintf("%s/%s", base, rest) : NULL;
    return path && can_make(path) ? TAKE_POINTER(path) : NULL;
}

/* Anyone can make this name first, so it is checked after it has been made. */
static int shared_default(bool make, char **ret_path, struct error *error) {
    CLEANUP_FREE char *path = xasprintf("/var/tmp/proctally-%u", geteuid());
    struct stat status;
    if (make && mkdir(path, 0700) < 0 && errno != EEXIST)
        return error_set(error, -errno, "cannot make %s: %m; set --state-dir", path);
    if (lstat(path, &status) == 0 &&
        (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH)))
        return error_set(error, -EPERM, "%s is not a private folder of this user; set --state-dir", path);
    *ret_path = TAKE_POINTER(path);
    return 0;
}

static int find(const char *configured, bool make, char **ret_path, struct error *error) {
    *ret_path = path_absolute(configured)
                    ?: default_under("XDG_STATE_HOME", "proctally")
                    ?: default_under("HOME", ".local/state/proctally");
    return *ret_path ? 0 : shared_default(make, ret_path, error);
}

int state_dir_find(const char *configured, char **ret_path, struct error *error) {
    assert(ret_path);
    return find(configured, false, ret_path, error);
}

static char *name_this_host(void) {
    struct utsname system;
    uname(&system);
    for (char *at = system.nodename; *at; at++)
        if (*at == '/' || (*at == '.' && at == system.nodename))
            *at = '_';
    return xstrdup(*system.nodename ? system.nodename : "_");
}

bool state_dir_is_this_host(const char *folder) {
    assert(folder);
    CLEANUP_FREE char *host = name_this_host();
    const char *slash = strrchr(folder, '/');
    return text_equal(slash ? slash + 1 : folder, host);
}

/* Returns -ENOENT when there is no format file, and -ENODATA when a crash has left it empty or zero-filled.
 */
static int check_format(const char *folder, struct error *error) {
    CLEANUP_FREE char *path = xasprintf("%s/" STATE_DIR_FORMAT_FILE, folder);
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = file_read(path, 64, &text);
    if (r == -ENOENT || r == -ENOTDIR)
        return -ENOENT;
    if (r == 0 && !*text.data)
        return -ENODATA;
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", path);
    long format = strtol(text.data, NULL, 10);
    if (format > STATE_DIR_FORMAT)
        return error_set(error, -EPROTO,
                         "%s has format %ld, from a newer proctally; upgrade, or set --state-dir", folder,
                         format);
    if (format < 1)
        return error_set(error, -EPROTO, "%s is not a file of proctally's; if it is damaged, remove it",
                         path);
    return 0;
}

static int make_host_folder(const char *folder, struct error *error) {
    CLEANUP_FREE char *path = xasprintf("%s/" STATE_DIR_FORMAT_FILE, folder),
                      *text = xasprintf("%d\n", STATE_DIR_FORMAT);
    int r = file_make_directories(folder);
    if (r == 0)
        r = file_replace(path, text, strlen(text), 0600, FILE_CACHED);
    return r < 0 ? error_set(error, r, "cannot write in %s: %m", folder) : 0;
}

int state_dir_open(const char *configured, char **ret_path, struct error *error) {
    assert(ret_path);
    CLEANUP_FREE char *path = NULL;
    int r = find(configured, true, &path, error);
    if (r < 0)
        return r;
    CLEANUP_FREE char *host = name_this_host(), *folder = xasprintf("%s/%s", path, host);
    r = check_format(folder, error);
    if (r == -ENOENT || r == -ENODATA)
        r = make_host_folder(folder, error);
    if (r < 0)
        return r;
    *ret_path = TAKE_POINTER(folder);
    return 0;
}

/* Returns -ENOENT for a folder that is no host's. One whose format file was lost still has its journals. */
static int check_host(const char *folder, struct error *error) {
    int r = check_format(folder, error);
    if (r != -ENOENT && r != -ENODATA)
        return r;
    CLEANUP_FREE char *journals = xasprintf("%s/" JOURNAL_FOLDER "/", folder);
    return access(journals, F_OK) == 0 ? 0 : -ENOENT;
}

int state_dir_hosts(const char *path, struct text_list *folders, struct error *error) {
    assert(path);
    assert(folders);
    /* Here the format file must exist, or a host named "reports" would hide the others. */
    int r = check_format(path, NULL);
    if (r == 0 || r == -ENODATA) {
        text_list_add(folders, path);
        return 0;
    }
    CLEANUP(text_list_done) struct text_list names = {0};
    r = path_list(path, &names);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", path);
    FOREACH (name, names.items, names.count) {
        CLEANUP_FREE char *folder = xasprintf("%s/%s", path, *name);
        int checked = text_equal(*name, "lost+found") ? -ENOENT : check_host(folder, r == 0 ? error : NULL);
        if (checked == 0)
            text_list_add(folders, folder);
        else if (checked != -ENOENT)
            r = r ?: checked;
    }
    return r;
}
