#include "worker/lib/shm_trim.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define PLACES 64

/* A key of 0 marks a free place. This is only a hint: a race here leaves a page untrimmed, and no worse. */
static volatile struct page_id *listed;

void spare_start(void) {
    void *shared =
        mmap(NULL, PLACES * sizeof(*listed), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    listed = shared == MAP_FAILED ? NULL : shared;
}

/* Returns false if the page is still in use. */
static bool trim(int directory_fd, struct page_id id, uint64_t own_key) {
    if (page_writer_exists(id.key, own_key))
        return false;
    int fd = openat(directory_fd, page_name(id, true).text, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return true;
    struct page_header header;
    bool dead = !page_is_live(fd);
    if (dead && page_read_header(fd, &header) == 0) {
        off_t used_end = PAGE_BLOCKS_START + (off_t)(header.blocks * sizeof(struct page_block));
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, used_end, PAGE_FILE_BYTES - used_end);
    }
    close(fd);
    return dead;
}

void spare_trim(int directory_fd, struct page_id own) {
    if (!listed)
        return;
    /* Each child starts at another place, so that those born together seldom choose the same one. */
    size_t chosen = own.key % PLACES;
    for (size_t step = PLACES; step-- > 0;) {
        size_t place = (own.key + step) % PLACES;
        struct page_id id = listed[place];
        if (id.key != 0 && !trim(directory_fd, id, own.key))
            continue;
        if (id.key != 0)
            listed[place].key = 0;
        chosen = place;
    }
    listed[chosen] = own;
}
