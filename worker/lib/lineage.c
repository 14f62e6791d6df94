#include "worker/lib/lineage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns 0 if it is unknown. The name may hold ')':
 *   4211 (a) b) S 4100 ... */
static pid_t parent_of(pid_t pid) {
    char path[32], text[128] = "";
    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const char *name_end = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* It does not, in a PID namespace that has kept the /proc of the one outside. */
static bool proc_shows_own_pids(void) {
    char self[16] = "";
    return readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

/* Returns the ancestor whose parent it could not learn, or 0 if it got as far as it may. */
static pid_t climb(struct shm_lineage *ret) {
    *ret = (struct shm_lineage){.keys = {shm_own_key()}};
    bool visible = proc_shows_own_pids();
    pid_t pid = getppid();
    for (size_t i = 1; i < SHM_LINEAGE_KEYS && pid > 0; i++) {
        ret->keys[i] = shm_key(ret->keys[0] >> SHM_PID_BITS, pid);
        if (!visible || pid == 1)
            break;
        pid_t parent = parent_of(pid);
        if (parent == 0)
            return pid;
        pid = parent;
    }
    return 0;
}

void lineage_discover(struct shm_lineage *ret) {
    /* An ancestor that ends during the climb hides those above it. Its children have a new parent by then, so
     * the next climb gets past it. One that stops the climb twice is hidden, or is the topmost. */
    for (pid_t before = 0, obstacle; (obstacle = climb(ret)) && obstacle != before;)
        before = obstacle;

    char *marks = secure_getenv(SHM_MARKS_VARIABLE);
    for (size_t i = 0; i < SHM_MARKS && marks; i++) {
        ret->marks[i] = strtoull(marks, &marks, 16);
        marks = *marks == ',' ? marks + 1 : NULL;
    }
}

void lineage_after_fork(struct shm_lineage *lineage) {
    memmove(lineage->keys + 1, lineage->keys, sizeof(lineage->keys) - sizeof(lineage->keys[0]));
    lineage->keys[0] = shm_own_key();
}
