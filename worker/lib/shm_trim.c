#include "worker/lib/shm_trim.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOTS 64

/* A key of 0 marks a free slot. This is only a hint: a race here leaves a file untrimmed, and no worse. */
static volatile struct shm_id *listed;

void shm_trim_start(void) {
    void *shared =
        mmap(NULL, SLOTS * sizeof(*listed), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    listed = shared == MAP_FAILED ? NULL : shared;
}

/* Returns false if the file is still in use. */
static bool trim(int directory_fd, struct shm_id id, uint64_t own_key) {
    if (shm_writer_exists(id.key, own_key))
        return false;
    int fd = openat(directory_fd, shm_name(id, true).text, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return true;
    struct shm_header header;
    bool dead = !shm_file_is_live(fd);
    if (dead && shm_read_header(fd, &header) == 0) {
        off_t used_end = SHM_BLOCKS_START + (off_t)(header.blocks * sizeof(struct shm_block));
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, used_end, SHM_FILE_BYTES - used_end);
    }
    close(fd);
    return dead;
}

void shm_trim_ended(int directory_fd, struct shm_id own) {
    if (!listed)
        return;
    /* Each child starts at another slot, so that those born together seldom choose the same one. */
    size_t chosen = own.key % SLOTS;
    for (size_t step = SLOTS; step-- > 0;) {
        size_t slot = (own.key + step) % SLOTS;
        struct shm_id id = listed[slot];
        if (id.key != 0 && !trim(directory_fd, id, own.key))
            continue;
        if (id.key != 0)
            listed[slot].key = 0;
        chosen = slot;
    }
    listed[chosen] = own;
}
