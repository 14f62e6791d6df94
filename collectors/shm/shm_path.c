#include "collectors/shm/shm_path.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <uthash.h>
#include <utlist.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/offload.h"

/* A directory's time stamp moves by the scheduler's tick, so one change can hide another for this long. */
#define STAMP_GRAIN_NS (30 * NS_PER_MS)

#define FIRST_LOOK_NS (10 * NS_PER_MS)
#define LOOK_GAP_MAX 32 /* refreshes */

/* Half of the descriptors that the process readers leave free. */
#define DESCRIPTOR_SHARE 16

struct view_id {
    uint64_t mount, device, inode;
};

struct look {
    pid_t thread;
    int fd;
};

struct view {
    struct view_id id;
    unsigned references;
    struct place *place;
    bool crowded_out;

    pid_t ran;          /* a thread whose process has run since the last look, or 0 */
    unsigned gap, wait; /* in refreshes: after the next look, and until it */
    struct look *look;
    struct offload *looking;
    UT_hash_handle hh;
};

struct place *places;
static size_t place_count;
static struct view *views;

static struct place *place_add(int fd, dev_t device, bool home) {
    struct place *place = NEW(struct place);
    *place = (struct place){.fd = fd, .home = home, .references = home, .device = device};
    place->opened_ns = (uint64_t)clock_read_ns(CLOCK_BOOTTIME);
    DL_APPEND(places, place);
    place_count++;
    /* Within a container, every page is wanted. */
    if (!home)
        page_lock(fd, F_RDLCK, 0, 0);
    return place;
}

struct place *place_home(void) {
    static struct place *home;
    static bool tried;
    if (!tried) {
        tried = true;
        struct stat status;
        /* This comes early, and must not take the number of a standard stream that is closed. */
        CLEANUP_CLOSE int lowest_fd = open(PAGE_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        CLEANUP_CLOSE int fd = lowest_fd < 0 ? -1 : fcntl(lowest_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (fd >= 0 && fstat(fd, &status) == 0)
            home = place_add(TAKE_FD(fd), status.st_dev, true);
    }
    return home;
}

bool place_changed(struct place *place) {
    struct stat status;
    if (fstat(place->fd, &status) < 0)
        return false;
    if (memcmp(&status.st_mtim, &place->modified, sizeof(place->modified)) != 0) {
        place->modified = status.st_mtim;
        place->unsettled_ns = clock_monotonic_ns();
        return true;
    }
    if (place->unsettled_ns == 0)
        return false;
    if (clock_monotonic_ns() - place->unsettled_ns > STAMP_GRAIN_NS)
        place->unsettled_ns = 0;
    return true;
}

void place_close(struct place *place) {
    page_sweep(place->fd, UINT_MAX);
    close(place->fd);
    DL_DELETE(places, place);
    place_count--;
    free(place);
}

/* A container's root may be on a filesystem that hangs, and its links must not lead the agent elsewhere.
 * Only tmpfs is accepted, so that nothing done in the directory later can block. */
static void look_for_place(void *argument) {
    struct look *look = argument;
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/root/dev", look->thread);
    CLEANUP_CLOSE int dev_fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP_CLOSE int fd = dev_fd < 0 ? -1 : openat(dev_fd, "shm", O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct statfs filesystem;
    if (fd >= 0 && fstatfs(fd, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC)
        look->fd = TAKE_FD(fd);
}

static void look_free(void *argument) {
    closep(&((struct look *)argument)->fd);
    free(argument);
}

static void start_look(struct view *view) {
    view->look = NEW(struct look);
    *view->look = (struct look){TAKE_VALUE(view->ran, 0), -1};
    view->looking = offload_start(look_for_place, look_free, view->look);
    view->wait = view->gap;
    view->gap = MIN(view->gap * 2 + 1, LOOK_GAP_MAX);
}

static bool may_add_place(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && place_count < limit.rlim_cur / DESCRIPTOR_SHARE;
}

/* Takes the descriptor if the place is new. */
static struct place *place_for(int *fd) {
    struct stat status, known;
    if (fstat(*fd, &status) < 0)
        return NULL;
    struct place *place;
    DL_FOREACH (places, place)
        if (place->device == status.st_dev && fstat(place->fd, &known) == 0 && known.st_ino == status.st_ino)
            return place;
    return may_add_place() ? place_add(TAKE_FD(*fd), status.st_dev, false) : NULL;
}

static void set_place(struct view *view, struct place *place) {
    if (place)
        place->references++;
    if (view->place)
        view->place->references--;
    view->place = place;
}

static void finish_look(struct view *view, int64_t deadline_ns) {
    if (!offload_wait(view->looking, deadline_ns))
        return;
    if (view->look->fd >= 0) {
        set_place(view, place_for(&view->look->fd));
        view->crowded_out = !view->place;
    }
    offload_release(TAKE_POINTER(view->looking));
}

/* Asks only what the kernel has cached. Each mount namespace has mount ids of its own. */
static bool identify(const char *root, struct view_id *ret) {
    struct statx status;
    if (statx(AT_FDCWD, root, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status) < 0)
        return false;
    *ret = (struct view_id){status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id : 0,
                            (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor, status.stx_ino};
    return true;
}

struct place *view_follow(struct view **view, pid_t thread) {
    static struct view_id own;
    char root[32];
    struct view_id id;
    snprintf(root, sizeof(root), "/proc/%d/root", thread);
    if ((own.inode == 0 && !identify("/", &own)) || !identify(root, &id))
        return NULL;

    struct view *found = NULL;
    bool foreign = memcmp(&id, &own, sizeof(id)) != 0;
    if (foreign)
        HASH_FIND(hh, views, &id, sizeof(id), found);
    bool fresh = foreign && !found;
    if (fresh) {
        found = NEW(struct view);
        found->id = id;
        HASH_ADD(hh, views, id, sizeof(id), found);
    }
    if (found) {
        found->references++;
        found->ran = thread;
    }
    view_release(*view);
    *view = found;
    if (!fresh)
        return NULL;
    start_look(found);
    finish_look(found, clock_monotonic_ns() + FIRST_LOOK_NS);
    return found->place;
}

void view_release(struct view *view) {
    if (!view || --view->references > 0)
        return;
    offload_release(view->looking);
    set_place(view, NULL);
    HASH_DEL(views, view);
    free(view);
}

const char *view_fault(const struct view *view) {
    return view && view->crowded_out ? "too many containers for the agent's descriptors; raise ulimit -n"
                                     : NULL;
}

void views_refresh(void) {
    for (struct view *view = views; view; view = view->hh.next) {
        if (view->looking)
            finish_look(view, 0);
        else if (view->wait > 0)
            view->wait--;
        else if (view->ran)
            start_look(view);
    }
}
