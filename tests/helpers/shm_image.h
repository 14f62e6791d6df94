/* A file without its holes, as the sample and the fuzzer's inputs keep it: the header and the records, then
 * the cells, then the blocks, each as long as the header says. */
#pragma once

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/shm/shm_file.h"

/* Returns the descriptor of a file that ends where the image does. */
static inline int shm_image_expand(const char *image, size_t length) {
    struct shm_header header = {0};
    memcpy(&header, image, MIN(length, sizeof(header)));
    const size_t starts[] = {0, SHM_CELLS_START, SHM_BLOCKS_START};
    const size_t lengths[] = {SHM_RECORDS_START + (size_t)header.records_bytes, header.cells_bytes, length};
    int fd = memfd_create("shm", MFD_CLOEXEC);
    for (size_t i = 0; i < 3 && length > 0; i++) {
        ssize_t written = pwrite(fd, image, MIN(lengths[i], length), (off_t)starts[i]);
        image += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
    }
    return fd;
}
