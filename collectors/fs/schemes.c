#include "collectors/fs/schemes.h"

#include <assert.h>
#include <mntent.h>
#include <stdio.h>

#include "core/base/buffer.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/key.h"

#define NAME_MAX_BYTES 64

/* The kernel takes a step for each folder, and one for each mount that it leaves. */
#define DEPTH_MAX (FS_PATH_STEPS_MAX / 3)

DEFINE_CLEANUP(FILE *, endmntent)

static const char *const fixed_names[FS_FIXED_ROWS] = {
    [FS_UNATTRIBUTED] = SCHEME_UNATTRIBUTED,
    [FS_PIPE] = "pipe",
    [FS_SOCKET] = "socket",
    [FS_DEVICE] = "device",
};

static int tidy_path(const char *path, struct buffer *out, struct error *error) {
    CLEANUP_FREE char *copy = xstrdup(path);
    int depth = 0;
    for (char *rest, *part = strtok_r(copy, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (text_equal(part, ".") || text_equal(part, ".."))
            return error_set(error, -EINVAL, "write the mount point %s without \"%s\"", path, part);
        buffer_printf(out, "/%s", part);
        depth++;
    }
    if (*path != '/')
        return error_set(error, -EINVAL, "the mount point \"%s\" must be an absolute path", path);
    if (out->length >= FS_PATH_MAX || depth > DEPTH_MAX)
        return error_set(error, -EINVAL, "a mount point may be %d bytes long and %d folders deep: %s",
                         FS_PATH_MAX - 1, DEPTH_MAX, path);
    buffer_puts(out, depth == 0 ? "/" : "");
    return 0;
}

int schemes_parse(const struct text_map *configured, struct text_map *into, struct error *error) {
    assert(configured);
    assert(into);
    FOREACH (entry, configured->items, configured->count) {
        CLEANUP(buffer_done) struct buffer path = {0};
        int r = tidy_path(entry->key, &path, error);
        if (r < 0)
            return r;
        if (text_is_empty(entry->value) || strlen(entry->value) > NAME_MAX_BYTES)
            return error_set(error, -EINVAL, "%s needs a scheme's name, such as s3, of %d bytes at most",
                             entry->key, NAME_MAX_BYTES);
        text_map_set(into, path.data, entry->value);
    }
    return 0;
}

/* From the table and not from stat, which would wait for a filesystem whose server is down. */
const char *schemes_find_unmounted(const struct text_map *names) {
    assert(names);
    CLEANUP(endmntentp) FILE *table = names->count > 0 ? setmntent("/proc/self/mounts", "re") : NULL;
    CLEANUP(text_list_done) struct text_list mounted = {0};
    for (struct mntent *mount; table && (mount = getmntent(table));)
        if (text_map_get(names, mount->mnt_dir))
            text_list_add(&mounted, mount->mnt_dir);
    FOREACH (entry, names->items, table ? names->count : 0)
        if (!text_list_contains(&mounted, entry->key))
            return entry->key;
    return NULL;
}

static char *mount_point_of(const struct fs_row *row) {
    CLEANUP(buffer_done) struct buffer path = {0};
    for (size_t end = MIN(row->path_length, sizeof(row->path)); end > 0;) {
        const char *before = memrchr(row->path, '\0', end - 1), *name = before ? before + 1 : row->path;
        buffer_printf(&path, "/%s", name);
        end = (size_t)(name - row->path);
    }
    return path.length > 0 ? buffer_take(&path) : xstrdup("/");
}

char *schemes_name(const struct text_map *names, uint64_t row_id, const struct fs_row *row) {
    assert(names);
    assert(row);
    if (row_id < FS_FIXED_ROWS)
        return xstrdup(fixed_names[row_id]);
    CLEANUP_FREE char *path = row->path_known ? mount_point_of(row) : NULL;
    const char *name = path ? text_map_get(names, path) : NULL;
    return name ? xstrdup(name) : xasprintf("%s%s%s", row->type, *row->subtype ? "." : "", row->subtype);
}

void schemes_add(struct series_map *totals, const char *name, const char *scheme, const char *source,
                 int64_t amount) {
    CLEANUP_FREE char *key = key_build(name, "scheme", scheme, "source", source, NULL);
    series_map_add(totals, key, value_integer(amount));
}

const char *const schemes_traffic_series[TRAFFIC_FIELDS] = {"fs_read_bytes", "fs_write_bytes", "fs_read_ops",
                                                            "fs_write_ops"};

bool schemes_add_traffic(struct series_map *totals, const char *scheme, const char *source,
                         const int64_t *counts) {
    bool any = false;
    for (size_t i = 0; i < TRAFFIC_FIELDS; i++)
        any |= counts[i] > 0;
    for (size_t i = 0; any && i < TRAFFIC_FIELDS; i++)
        schemes_add(totals, schemes_traffic_series[i], scheme, source, counts[i]);
    return any;
}
