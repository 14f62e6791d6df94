/* call_costs time FILE: prints the nanoseconds that a one-byte pread of FILE takes, and then a getppid.
 * call_costs floor: keeps a BPF program that does nothing at the end of every system call, until its input
 * ends. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"

#define BATCHES 60
#define CALLS 2000

/* The quickest batch is the one that nothing interrupted. */
static double time_calls(int fd) {
    int64_t best_ns = INT64_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t began_ns = clock_monotonic_ns();
        char byte;
        for (int call = 0; call < CALLS; call++)
            if ((fd < 0 ? getppid() : pread(fd, &byte, 1, 0)) < 0)
                err(EXIT_FAILURE, "pread");
        int64_t took_ns = clock_monotonic_ns() - began_ns;
        best_ns = took_ns < best_ns ? took_ns : best_ns;
    }
    return (double)best_ns / CALLS;
}

static void keep_floor(void) {
    static const struct bpf_insn return_zero[] = {{BPF_ALU64 | BPF_MOV | BPF_K}, {BPF_JMP | BPF_EXIT}};
    struct bpf_prog_load_opts options = {
        .sz = sizeof(options),
        .expected_attach_type = BPF_TRACE_RAW_TP,
        .attach_btf_id = (__u32)libbpf_find_vmlinux_btf_id("sys_exit", BPF_TRACE_RAW_TP),
    };
    int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "floor", "Dual MIT/GPL", return_zero, 2, &options);
    if (program < 0 || bpf_raw_tracepoint_open(NULL, program) < 0)
        err(EXIT_FAILURE, "cannot attach the empty program");
    for (int next; (next = getchar()) != EOF; fflush(stdout))
        putchar(next);
}

int main(int argc, char **argv) {
    int fd = argc == 3 ? open(argv[2], O_RDONLY) : -1;
    if (argc == 2 && strcmp(argv[1], "floor") == 0)
        keep_floor();
    else if (fd >= 0)
        printf("%.1f %.1f\n", time_calls(fd), time_calls(-1));
    else
        errx(2, "usage: call_costs time FILE | call_costs floor");
    return EXIT_SUCCESS;
}
