#include "worker/libc/mount_table.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "worker/libc/symbols.h"
#include "worker/libc/text.h"

#define END (-1)
#define FIELDS_BEFORE_POINT 3

/* Reads a byte at a time, because a line can be longer than a signal handler's stack. */
struct reader {
    long fd, at, length;
    unsigned char chunk[512];
};

static bool reader_open(struct reader *reader, const char *path) {
    reader->at = reader->length = 0;
    reader->fd = SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    return reader->fd >= 0;
}

static int next_byte(struct reader *reader) {
    if (reader->at >= reader->length) {
        reader->length = SYSTEM_CALL(SYS_read, reader->fd, reader->chunk, sizeof(reader->chunk));
        reader->at = 0;
    }
    return reader->length > 0 ? reader->chunk[reader->at++] : END;
}

/* No prefix of `text` may occur again within it, but for its first byte. */
static bool skip_past(struct reader *reader, const char *text) {
    size_t matched = 0;
    for (int byte; text[matched] && (byte = next_byte(reader)) != END;)
        matched = byte == text[matched] ? matched + 1 : byte == text[0];
    return !text[matched];
}

/* Takes the byte after the digits too. */
static long next_number(struct reader *reader) {
    long number = 0;
    for (int byte; (byte = next_byte(reader)) >= '0' && byte <= '9';)
        number = number * 10 + byte - '0';
    return number;
}

/* END at the end of the field. A space within a field is written as \040. */
static int next_field_byte(struct reader *reader) {
    int byte = next_byte(reader);
    if (byte != '\\')
        return byte == ' ' ? END : byte;
    byte = 0;
    for (int digit = 0; digit < 3; digit++)
        byte = byte * 8 + (next_byte(reader) & 7);
    return byte;
}

/* The mount's id in mountinfo, which statx gives only from Linux 5.8 on; or -1. */
static long mount_id_of(int fd, struct reader *reader) {
    static const char folder[] = "/proc/thread-self/fdinfo/";
    char path[sizeof(folder) + 10], *start = path + sizeof(path);
    *--start = '\0';
    do
        *--start = (char)('0' + fd % 10);
    while ((fd /= 10) > 0);
    for (size_t i = sizeof(folder) - 1; i-- > 0;)
        *--start = folder[i];

    if (!reader_open(reader, start))
        return -1;
    long id = skip_past(reader, "mnt_id:\t") ? next_number(reader) : -1;
    SYSTEM_CALL(SYS_close, reader->fd);
    return id;
}

/*   36 25 0:41 / /mnt/my\040lake rw,relatime shared:1 - fuse.s3fs s3fs rw,user_id=0 */
static bool find_line(struct reader *reader, long id, struct mount_description *ret) {
    while (next_number(reader) != id)
        if (!skip_past(reader, "\n"))
            return false;
    for (int field = 0; field < FIELDS_BEFORE_POINT; field++)
        skip_past(reader, " ");
    ret->point_hash = IO_HASH_SEED;
    for (int byte; (byte = next_field_byte(reader)) != END;)
        ret->point_hash = io_hash_add(ret->point_hash, (uint64_t)byte);

    size_t length = 0;
    skip_past(reader, " - ");
    for (int byte; length < sizeof(ret->type) - 1 && (byte = next_field_byte(reader)) != END;)
        ret->type[length++] = (char)byte;
    ret->type[length] = '\0';
    return length > 0;
}

bool mount_table_describe(int fd, struct mount_description *ret) {
    struct reader reader;
    long id = mount_id_of(fd, &reader);
    if (id < 0 || !reader_open(&reader, "/proc/thread-self/mountinfo"))
        return false;
    bool found = find_line(&reader, id, ret);
    SYSTEM_CALL(SYS_close, reader.fd);
    return found;
}

/* NFS and FUSE are left out, since their number does not say which kind they are. ext2 and ext3 have the
 * number of ext4, but are rare. */
static const struct {
    uint32_t magic;
    char type[16];
} known_types[] = {
    {TMPFS_MAGIC, "tmpfs"},         {ANON_INODE_FS_MAGIC, "anon_inodefs"},
    {HUGETLBFS_MAGIC, "hugetlbfs"}, {NSFS_MAGIC, "nsfs"},
    {0x50494446, "pidfs"},          {0x19800202, "mqueue"},
    {EXT4_SUPER_MAGIC, "ext4"},     {0x58465342, "xfs"},
    {BTRFS_SUPER_MAGIC, "btrfs"},   {0x794c7630, "overlay"},
    {PROC_SUPER_MAGIC, "proc"},     {SYSFS_MAGIC, "sysfs"},
    {SQUASHFS_MAGIC, "squashfs"},
};

bool mount_table_guess(int fd, struct mount_description *ret) {
    struct statfs status;
    if (SYSTEM_CALL(SYS_fstatfs, fd, &status) < 0)
        return false;
    for (size_t row = 0; row < sizeof(known_types) / sizeof(known_types[0]); row++) {
        if (known_types[row].magic != (uint32_t)status.f_type)
            continue;
        ret->point_hash = 0;
        for (size_t i = 0; i < sizeof(known_types[row].type); i++)
            ret->type[i] = known_types[row].type[i];
        return true;
    }
    return false;
}
