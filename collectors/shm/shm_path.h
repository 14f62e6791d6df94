/* The directories that hold pages: the agent's own, and one for each container that has another. They are
 * shared by all workers, so each costs one descriptor and one look a sample. */
#pragma once

#include <time.h>

#include "core/base/macros.h"
#include "core/shm/shm_file.h"

struct place {
    int fd;
    bool home;
    unsigned references;
    struct page *pages; /* the census's table */

    dev_t device;
    struct timespec modified; /* as of the last listing; zero to force another */
    int64_t unsettled_ns; /* monotonic: when `modified` was first seen, while it may hide a change; or 0 */
    uint64_t opened_ns;   /* CLOCK_BOOTTIME */
    struct place *prev, *next;
};

extern struct place *places;

/* NULL if the agent has no such directory. */
struct place *place_home(void);

/* Has a file come or gone since this was last asked? */
bool place_changed(struct place *place);

/* For one that has no references and no pages left. */
void place_close(struct place *place);

/* How some processes see the filesystem, when that is not as the agent does. */
struct view;

/* Brings *view up to date for a process. It starts as NULL. Returns the place if this has just
 * found one. */
struct place *view_follow(struct view **view, pid_t thread);
void view_release(struct view *view);

/* Why the view's pages are out of reach, or NULL. Accepts NULL. */
const char *view_fault(const struct view *view);

/* Looks again for the places that may have been mounted since the last look. */
void views_refresh(void);
