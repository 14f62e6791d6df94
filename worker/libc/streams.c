#include "worker/libc/streams.h"

#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "worker/libc/descriptors.h"
#include "worker/libc/symbols.h"
#include "worker/libc/text.h"

/* Where `struct slots` starts in glibc's struct _IO_jump_t, in words. */
#define SLOTS_OFFSET 14

struct slots {
    ssize_t (*read)(FILE *stream, void *data, ssize_t size);
    ssize_t (*write)(FILE *stream, const void *data, ssize_t size);
    void *seek;
    int (*close)(FILE *stream);
    void *stat;
};

static struct slots original;

static ssize_t read_stream(FILE *stream, void *data, ssize_t size) {
    struct call call = call_begin_on(stream->_fileno);
    ssize_t result = original.read(stream, data, size);
    call_end(call, IO_READ, IN_TOTALS, result);
    return result;
}

/* The original returns how much it wrote before any error. */
static ssize_t write_stream(FILE *stream, const void *data, ssize_t size) {
    struct call call = call_begin_on(stream->_fileno);
    ssize_t result = original.write(stream, data, size);
    call_end(call, IO_WRITE, IN_TOTALS, result > 0 ? result : -1);
    return result;
}

/* For the streams that libc opens and closes by itself, such as /etc/passwd. */
static int close_stream(FILE *stream) {
    unsigned fd = (unsigned)stream->_fileno;
    descriptors_forget(fd, fd);
    int result = original.close(stream);
    descriptors_forget(fd, fd);
    return result;
}

static bool is_of_files(const struct slots *slots) {
    return slots->read == original.read && slots->write == original.write && slots->stat == original.stat;
}

static struct slots *exported_slots(const char *table_name) {
    void **table = symbols_in_libc(table_name);
    struct slots *slots = table ? (struct slots *)(table + SLOTS_OFFSET) : NULL;
    return slots && is_of_files(slots) && slots->close == original.close ? slots : NULL;
}

struct span {
    uintptr_t start, end;
};

/* The part of libc of this type that holds an address. It is empty if there is none. */
static struct span span_around(const void *address, uint32_t type) {
    uintptr_t base = symbols_libc()->l_addr;
    const Elf64_Ehdr *file = (void *)base;
    const Elf64_Phdr *parts = (void *)(base + file->e_phoff);
    for (size_t i = 0; after_prefix((const char *)file->e_ident, ELFMAG) && i < file->e_phnum; i++) {
        struct span span = {base + parts[i].p_vaddr, base + parts[i].p_vaddr + parts[i].p_filesz};
        bool usable = parts[i].p_type == type && (type != PT_LOAD || parts[i].p_flags & PF_W);
        if (usable && (uintptr_t)address >= span.start && (uintptr_t)address < span.end)
            return span;
    }
    return (struct span){0};
}

/* The tables of popen and of mapped streams are not exported, but lie near those that are. */
static void replace_within(struct span span) {
    for (uintptr_t at = (span.start + 7) & ~(uintptr_t)7; at + sizeof(struct slots) <= span.end; at += 8) {
        struct slots *slots = (struct slots *)at;
        if (!is_of_files(slots))
            continue;
        if (slots->close == original.close)
            slots->close = close_stream;
        slots->read = read_stream;
        slots->write = write_stream;
    }
}

bool streams_hook(void) {
    original.read = symbols_in_libc("_IO_file_read");
    original.write = symbols_in_libc("_IO_file_write");
    original.close = symbols_in_libc("_IO_file_close");
    original.stat = symbols_in_libc("_IO_file_stat");
    struct slots *narrow = exported_slots("_IO_file_jumps");
    /* A libc that was prelinked has no base address, and its header is elsewhere. */
    if (!original.read || !narrow || !exported_slots("_IO_wfile_jumps") || !symbols_libc()->l_addr)
        return false;

    /* Most releases keep the tables in the part that the loader has made read-only, in whole pages. */
    uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
    struct span fixed = span_around(narrow, PT_GNU_RELRO);
    struct span span = fixed.end ? fixed : span_around(narrow, PT_LOAD);
    if (!fixed.end) {
        struct span before = span_around((void *)span.start, PT_GNU_RELRO);
        span.start = before.end ?: span.start;
    }
    uintptr_t start = fixed.start & page_mask, length = (fixed.end & page_mask) - start;
    if (!span.end || SYSTEM_CALL(SYS_mprotect, start, length, PROT_READ | PROT_WRITE) < 0)
        return false;
    replace_within(span);
    SYSTEM_CALL(SYS_mprotect, start, length, PROT_READ);
    return true;
}
