/* What the bundled libraries use of a newer libc and glibc 2.28 lacks. The host's libc comes before this
 * library in the loader's search, so a newer host uses its own. This is compiled against glibc 2.28 only. */
#include <errno.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* 0 is always a safe answer. */
char __libc_single_threaded;

#define DEFINE_STAT(suffix) \
    int stat##suffix(const char *path, struct stat##suffix *ret) { \
        return __xstat##suffix(_STAT_VER, path, ret); \
    } \
    int lstat##suffix(const char *path, struct stat##suffix *ret) { \
        return __lxstat##suffix(_STAT_VER, path, ret); \
    } \
    int fstat##suffix(int fd, struct stat##suffix *ret) { \
        return __fxstat##suffix(_STAT_VER, fd, ret); \
    } \
    int fstatat##suffix(int folder, const char *path, struct stat##suffix *ret, int flags) { \
        return __fxstatat##suffix(_STAT_VER, folder, path, ret, flags); \
    }
DEFINE_STAT()
DEFINE_STAT(64)

pid_t gettid(void) {
    return (pid_t)syscall(SYS_gettid);
}

int close_range(unsigned first, unsigned last, int flags) {
    return (int)syscall(SYS_close_range, first, last, flags);
}

uint32_t arc4random(void) {
    uint32_t number;
    while (getrandom(&number, sizeof(number), 0) != sizeof(number))
        if (errno != EINTR)
            abort();
    return number;
}

/* The start of glibc's struct dl_find_object, as it is on x86-64 and arm64. */
struct found_object {
    unsigned long long flags;
    uintptr_t map_start, map_end;
    struct link_map *link_map;
    uintptr_t eh_frame;
};

struct search {
    uintptr_t address;
    struct found_object *found;
};

static int match_object(struct dl_phdr_info *object, __attribute__((unused)) size_t size, void *context) {
    struct search *search = context;
    struct found_object found = {.map_start = UINTPTR_MAX};
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            found.eh_frame = start;
        if (segment->p_type == PT_LOAD && start < found.map_start)
            found.map_start = start;
        if (segment->p_type == PT_LOAD && end > found.map_end)
            found.map_end = end;
    }
    if (search->address < found.map_start || search->address >= found.map_end)
        return 0;
    *search->found = found;
    return 1;
}

/* libgcc_s finds a function's unwinding tables with this. It does not read `link_map`, which stays NULL. */
int _dl_find_object(void *address, struct found_object *ret) {
    return dl_iterate_phdr(match_object, &(struct search){(uintptr_t)address, ret}) ? 0 : -1;
}
