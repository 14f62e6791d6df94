/* Finds the folders of a control group. */
#include "kernel/cgroup/cgroup.h"

#include <assert.h>
#include <limits.h>
#include <stdio.h>

#include "core/base/cleanup.h"
#include "core/base/intern.h"
#include "core/base/text.h"

static const char *const controller_names[CGROUP_CONTROLLERS] = {"cpuacct", "cpu", "memory", "pids"};

struct mount {
    char root[1024]; /* the group that is mounted */
    char point[1024];
    char options[256];
    bool v1;
};

void cgroup_done(struct cgroup *cgroup) {
    assert(cgroup);
    FOREACH (folder, cgroup->folders, CGROUP_CONTROLLERS)
        intern_release(folder->path);
    *cgroup = (struct cgroup){0};
}

void cgroup_copy(struct cgroup *to, const struct cgroup *from) {
    assert(to && from);
    cgroup_done(to);
    *to = *from;
    FOREACH (folder, to->folders, CGROUP_CONTROLLERS)
        folder->path = intern(folder->path);
}

bool cgroup_equal(const struct cgroup *a, const struct cgroup *b) {
    assert(a && b);
    for (int i = 0; i < CGROUP_CONTROLLERS; i++)
        if (a->folders[i].path != b->folders[i].path)
            return false;
    return true;
}

size_t cgroup_level_above(const struct cgroup_folder *folder, size_t level) {
    assert(folder);
    while (level-- > folder->mount_length)
        if (folder->path[level] == '/')
            return level;
    return 0;
}

bool cgroup_is_hosts_root(const struct cgroup_folder *folder, size_t level) {
    assert(folder);
    if (level > folder->mount_length)
        return false;
    /* Only the root of v1 has the first file, and only the root of v2 lacks the second. */
    CLEANUP_FREE char *sign =
        xasprintf("%.*s/%s", (int)level, folder->path, folder->v1 ? "release_agent" : "cgroup.events");
    return (access(sign, F_OK) == 0) == folder->v1;
}

static bool list_has(const char *list, const char *word) {
    for (const char *rest;; list++) {
        if ((rest = text_after(list, word)) && (!*rest || *rest == ','))
            return true;
        if (!(list = strchr(list, ',')))
            return false;
    }
}

/* mountinfo writes a blank or a backslash in a path as \040 or \134. */
static void unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; from++, to++) {
        *to = *from;
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        }
    }
    *to = '\0';
}

static bool next_mount(const char **cursor, struct mount *ret) {
    while (**cursor) {
        CLEANUP_FREE char *line = xstrndup(*cursor, strcspn(*cursor, "\n"));
        *cursor += strlen(line);
        *cursor += **cursor == '\n';
        const char *tail = strstr(line, " - cgroup");
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", ret->root, ret->point) != 2 ||
            sscanf(tail, " - %*s %*s %255s", ret->options) != 1)
            continue;
        ret->v1 = !text_after(tail, " - cgroup2");
        unescape(ret->root);
        unescape(ret->point);
        return true;
    }
    return false;
}

/* What is left of `path` below `folder`: "" or "/...". NULL if it is elsewhere. */
static const char *path_below(const char *path, const char *folder) {
    const char *rest = text_after(path, text_equal(folder, "/") ? "" : folder);
    if (!rest || (*rest && *rest != '/') || text_after(rest, "/.."))
        return NULL;
    return text_equal(rest, "/") ? "" : rest;
}

/* `controller` is NULL for the v2 hierarchy. */
static void find_folder(struct cgroup_folder *folder, const char *mountinfo, const char *controller,
                        const char *name) {
    for (struct mount mount; next_mount(&mountinfo, &mount);) {
        const char *rest = path_below(name, mount.root);
        if (rest && strlen(rest) < PATH_MAX && mount.v1 == (controller != NULL) &&
            (!controller || list_has(mount.options, controller))) {
            intern_release(folder->path);
            char *path = intern_take(xasprintf("%s%s", mount.point, rest));
            *folder =
                (struct cgroup_folder){path, (uint16_t)strlen(mount.point), (uint16_t)strlen(path), mount.v1};
            return;
        }
    }
}

void cgroup_locate(const char *membership, const char *mountinfo, struct cgroup *ret) {
    assert(membership);
    assert(ret);
    CLEANUP_FREE char *lines = xstrdup(membership);
    for (char *cursor = lines, *name; (name = strsep(&cursor, "\n"));) {
        strsep(&name, ":");
        const char *controllers = strsep(&name, ":");
        for (int i = 0; name && i < CGROUP_CONTROLLERS; i++) {
            if (list_has(controllers, controller_names[i]))
                find_folder(&ret->folders[i], mountinfo, controller_names[i], name);
            else if (!*controllers && !ret->folders[i].path)
                find_folder(&ret->folders[i], mountinfo, NULL, name);
        }
    }
}

char *cgroup_locate_named(const char *path, const char *mountinfo, struct cgroup *ret) {
    assert(path);
    assert(ret);
    CLEANUP_FREE char *name = NULL;
    struct mount mount;
    bool is_folder = false;
    for (const char *cursor = mountinfo, *rest; !is_folder && next_mount(&cursor, &mount);) {
        if ((is_folder = (rest = path_below(path, mount.point))))
            name = xasprintf("%s%s", text_equal(mount.root, "/") ? "" : mount.root, rest);
    }
    if (!is_folder)
        name = xasprintf("%s%s", *path == '/' ? "" : "/", path);

    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        /* Where a host has both kinds, a bare name means v1, unless only v2 has such a group. */
        struct cgroup_folder *folder = &ret->folders[i];
        if (!is_folder || mount.v1)
            find_folder(folder, mountinfo, controller_names[i], name);
        struct cgroup_folder unified = {0};
        find_folder(&unified, mountinfo, NULL, name);
        if (!folder->path ||
            (!is_folder && unified.path && access(folder->path, F_OK) < 0 && access(unified.path, F_OK) == 0))
            unified = TAKE_VALUE(*folder, unified);
        intern_release(unified.path);
    }
    return xstrdup(is_folder ? path : ret->folders[CGROUP_CPUACCT].path);
}

int cgroup_of_process(pid_t pid, struct cgroup *ret) {
    assert(ret);
    char membership[8192];
    int r = proc_read(pid, "cgroup", NULL, membership, sizeof(membership));
    if (r < 0)
        return r;

    /* Many workers are often in one group. */
    static char *last_membership;
    static struct cgroup last;
    if (!text_equal(membership, last_membership)) {
        xreplace(&last_membership, membership);
        cgroup_done(&last);
        cgroup_locate(membership, host_mountinfo(), &last);
    }
    cgroup_copy(ret, &last);
    return 0;
}
