/* Gets the JVM probe loaded: through JAVA_TOOL_OPTIONS under `run`, and by attaching under `watch`.
 * With --probe jvm-attach, `run` attaches too. */
#include <string.h>
#include <uthash.h>

#include "collectors/runtime/jvm_attach.h"
#include "collectors/runtime/jvm_detect.h"
#include "collectors/runtime/jvm_probe_file.h"
#include "collectors/runtime/probe.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/offload.h"
#include "core/base/text.h"
#include "kernel/procfs/parse.h"

/* A JVM that has started has more threads than this. */
#define THREADS_MIN 8

/* A JVM that has only just begun is left to finish starting. Each later try waits twice as long. */
#define FIRST_DELAY_NS (500 * NS_PER_MS)

struct attach {
    struct jvm_target target;
    char *path;
    int result;
    struct error error;
};

struct candidate {
    const struct process *process;
    struct offload *offload;
    struct attach *attach; /* belongs to `offload` */
    int result;            /* of the last try */
    int threads_at_try;
    int64_t next_try_ns, backoff_ns;
    char *fault;
    UT_hash_handle hh;
};

struct candidates {
    struct candidate *by_process;
    char *fault; /* that of a JVM which has gone */
};

static int jvm_prepare(const char *path, struct error *error) {
    CLEANUP_FREE char *chosen = NULL;
    int r = jvm_file_choose(path, &chosen, error);
    if (r < 0)
        return r;
    if (strpbrk(chosen, "=\""))
        return error_set(error, -EINVAL,
                         "-agentpath: cannot name %s; install proctally under a path with no '=' or '\"'",
                         chosen);
    const char *quote = strpbrk(chosen, " \t\n\v\f\r'") ? "\"" : "";
    CLEANUP_FREE char *option = xasprintf("%s-agentpath:%s%s", quote, chosen, quote);
    probe_prepend("JAVA_TOOL_OPTIONS", option, ' ');
    return 0;
}

static void attach_run(void *argument) {
    struct attach *attach = argument;
    attach->result = jvm_attach(&attach->target, attach->path, &attach->error);
}

static void attach_free(void *argument) {
    struct attach *attach = argument;
    free(attach->path);
    free(attach);
}

static void try_start(struct candidate *candidate, const char *path, int64_t now_ns) {
    const struct process *process = candidate->process;
    candidate->attach = NEW(struct attach);
    *candidate->attach = (struct attach){
        {process->pid, process->thread, process->start_ticks, process->predates}, xstrdup(path)};
    candidate->offload = offload_start(attach_run, attach_free, candidate->attach);
    candidate->threads_at_try = process->threads;
    candidate->next_try_ns = now_ns + candidate->backoff_ns;
    candidate->backoff_ns *= 2;
}

static void try_collect(struct candidate *candidate) {
    if (!candidate->offload || !offload_wait(candidate->offload, 0))
        return;
    int r = candidate->result = candidate->attach->result;
    xreplace(&candidate->fault, jvm_has_failed(candidate->process, r) ? candidate->attach->error.text : NULL);
    offload_release(TAKE_POINTER(candidate->offload));
}

/* A program can turn into a JVM by exec, or start one inside itself. */
static bool try_is_due(const struct candidate *candidate, int64_t now_ns) {
    return !candidate->offload && now_ns >= candidate->next_try_ns &&
           (candidate->result == -EAGAIN ||
            (candidate->result == -ENOEXEC && candidate->process->threads != candidate->threads_at_try));
}

static struct candidate *candidate_of(const struct candidates *candidates, const struct process *process) {
    struct candidate *candidate;
    HASH_FIND_PTR(candidates->by_process, &process, candidate);
    return candidate;
}

static void add_candidates(struct candidates *candidates, const struct snapshot *snapshot) {
    FOREACH (each, snapshot->processes, snapshot->count) {
        const struct process *process = *each;
        if (!process->ran || process->threads < THREADS_MIN || candidate_of(candidates, process))
            continue;
        int64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) - proc_ticks_to_ns((int64_t)process->start_ticks);
        struct candidate *candidate = NEW(struct candidate);
        *candidate = (struct candidate){.process = process,
                                        .result = -EAGAIN,
                                        .next_try_ns = snapshot->now_ns - age_ns + FIRST_DELAY_NS,
                                        .backoff_ns = FIRST_DELAY_NS};
        HASH_ADD_PTR(candidates->by_process, process, candidate);
    }
}

static void jvm_watch(void **state, const char *path, const struct snapshot *snapshot, struct emitter *out) {
    struct candidates *candidates = *state = *state ?: NEW(struct candidates);
    if (snapshot->changed)
        add_candidates(candidates, snapshot);

    const char *fault = candidates->fault;
    for (struct candidate *candidate = candidates->by_process; candidate; candidate = candidate->hh.next) {
        try_collect(candidate);
        if (!snapshot->final && try_is_due(candidate, snapshot->now_ns))
            try_start(candidate, path, snapshot->now_ns);
        if (candidate->fault && candidate->result != -EAGAIN)
            out->warn(out, candidate->fault);
        fault = candidate->fault ?: fault;
    }
    if (fault)
        out->unavailable(out, "probe_jvm", fault);
}

static void jvm_forget(void *state, const struct process *process) {
    struct candidates *candidates = state;
    struct candidate *candidate = candidate_of(candidates, process);
    if (!candidate)
        return;
    try_collect(candidate);
    if (candidate->fault)
        xreplace(&candidates->fault, candidate->fault);
    else if (!candidate->offload && candidate->result == -EAGAIN && text_equal(process->name, "java"))
        xreplace(&candidates->fault, "a JVM ended before the probe could be attached to it");
    HASH_DEL(candidates->by_process, candidate);
    offload_release(candidate->offload);
    free(candidate->fault);
    free(candidate);
}

static void jvm_close(void *state) {
    struct candidates *candidates = state;
    while (candidates->by_process)
        jvm_forget(candidates, candidates->by_process->process);
    free(candidates->fault);
    free(candidates);
}

const struct probe probe_jvm = {
    "jvm",
    "jvm.so",
    jvm_prepare,
    jvm_watch,
    jvm_forget,
    jvm_close,
    .programs = "java",
    .obstacles = "a JAVA_TOOL_OPTIONS that is cleared skips it, and --probe jvm-attach needs no variable",
};

const struct probe probe_jvm_attach = {"jvm-attach", "jvm.so", NULL, jvm_watch, jvm_forget, jvm_close};
