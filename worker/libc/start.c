/* The library that `run --trace-fs` preloads into a worker. It stands in front of libc's I/O functions and
 * adds each call to the I/O segment, which core/shm/io_segment.h explains.
 *
 * A wrapper may be called from a signal handler, from malloc, in the child of a vfork, or before any
 * constructor. So the library allocates nothing, takes no lock, keeps errno and prints nothing. It needs no
 * symbol newer than glibc 2.16, so that one build serves a container with an older libc. */
#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "worker/libc/descriptors.h"
#include "worker/libc/paths.h"
#include "worker/libc/streams.h"
#include "worker/libc/text.h"
#include "worker/libc/wrap.h"

#define GO_BUILD_ID_NOTE 4

/* A Go program may be linked with libc, but makes its own system calls. */
static bool is_go_program(void) {
    const Elf64_Phdr *parts = (void *)getauxval(AT_PHDR);
    for (size_t i = 0, count = getauxval(AT_PHNUM); i < count; i++) {
        uintptr_t at = _r_debug.r_map->l_addr + parts[i].p_vaddr, end = at + parts[i].p_filesz;
        while (parts[i].p_type == PT_NOTE && parts[i].p_align == 4 && at + sizeof(Elf64_Nhdr) + 4 <= end) {
            const Elf64_Nhdr *note = (void *)at;
            if (note->n_type == GO_BUILD_ID_NOTE && same_text((const char *)(note + 1), "Go"))
                return true;
            at +=
                sizeof(*note) + (((size_t)note->n_namesz + 3) & ~3UL) + (((size_t)note->n_descsz + 3) & ~3UL);
        }
    }
    return false;
}

/* daemon and forkpty go on to replace the standard streams and the working directory from within libc. */
static void after_fork(void) {
    descriptors_take_ownership();
    descriptors_forget(STDIN_FILENO, STDERR_FILENO);
    paths_forget();
}

/* The linker is told to run it before every other constructor, even libc's, so `environ` is not set yet. */
__attribute__((constructor)) static void start(int count, char **arguments, char **environment) {
    (void)count;
    (void)arguments;
    const char *address = NULL;
    for (; environment && *environment && !address; environment++)
        address = after_prefix(*environment, IO_SEGMENT_VARIABLE "=");

    int saved = errno;
    if (address && symbols_libc() && counts_attach(address, (const char *)getauxval(AT_EXECFN) ?: "")) {
        descriptors_take_ownership();
        pthread_atfork(NULL, NULL, after_fork);
        if (!streams_hook())
            counts_note_gap(IO_GAP_STDIO);
        if (is_go_program())
            counts_note_gap(IO_GAP_GO);
    }
    errno = saved;
}

/* AddressSanitizer ends a program in which another library was loaded before it. The agent puts this option
 * in ASAN_OPTIONS too, but test scripts often replace that variable. */
WRAPPER(const char *, __asan_default_options, (void)) {
    return "verify_asan_link_order=0";
}
