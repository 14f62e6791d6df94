/* Loads kernel programs and talks to their maps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "core/base/error.h"

#define LOADER_HANDLES_MAX 16
#define LOADER_REMEDY "run as root, or grant CAP_BPF and CAP_PERFMON"

/* A map, or a program's link, by its name in the object. A map whose `fd` is not negative on entry is
 * shared with an object that was loaded before, and stays that one's to close. */
struct loader_handle {
    const char *name;
    int fd;
    bool optional;  /* a program whose tracepoint may be absent. Its `fd` then stays negative. */
    int program_fd; /* filled in: the program behind the link, or -1 */
};

/* Loads an object, attaches the programs that are named, and fills in the descriptors; closing them
 * detaches everything. libbpf reads megabytes of kernel types to do so, which is why it happens in a child
 * that then ends. Call it before the process has a second thread. */
int loader_load(const void *object, size_t size, struct loader_handle *handles, size_t count,
                struct error *error);

void loader_close(struct loader_handle *handles, size_t count);

/* How many events the kernel has withheld from these programs because they were already running on that CPU.
 */
uint64_t loader_skipped_events(const struct loader_handle *handles, size_t count);

/* Defines NAME_object and NAME_object_end around the compiled NAME.bpf.c. They are hidden because arm64
 * would otherwise reach them through the GOT, where both labels get the address of their section. */
#if HAVE_BPF
#define LOADER_CONTENT(name) ".incbin \"" BPF_OBJECT_FOLDER "/" #name ".bpf.o\"\n"
#else
#define LOADER_CONTENT(name) ""
#endif
#define LOADER_EMBED(name) \
    __attribute__((visibility("hidden"))) extern const char name##_object[], name##_object_end[]; \
    __asm__(".pushsection .rodata\n.balign 8\n" #name "_object:\n" LOADER_CONTENT(name) #name \
            "_object_end:\n.popsection")

/* The bpf system call on one element of a map: BPF_MAP_LOOKUP_ELEM and the like. A queue has no key. */
int loader_map_call(int command, int map_fd, const void *key, void *value);

/* Runs an iterator program over all its objects. */
int loader_iterate(int link_fd);

/* Runs a task iterator over the threads of one process. Fails before Linux 6.1. */
int loader_iterate_process(int program_fd, pid_t pid);
