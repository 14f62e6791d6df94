/* A library that makes libc's stream tables unfamiliar, by taking a slot before any other constructor runs.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define READ_SLOT 14

static ssize_t (*original)(FILE *stream, void *data, ssize_t size);

static ssize_t read_stream(FILE *stream, void *data, ssize_t size) {
    return original(stream, data, size);
}

__attribute__((constructor)) static void take_slot(void) {
    void **slot = (void **)dlsym(RTLD_NEXT, "_IO_file_jumps") + READ_SLOT;
    mprotect((void *)((uintptr_t)slot & -(uintptr_t)getpagesize()), 1, PROT_READ | PROT_WRITE);
    original = *slot;
    *slot = read_stream;
}
