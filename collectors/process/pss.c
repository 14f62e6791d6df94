/* Proportional memory. The kernel walks every page for it, while the worker's own mmap calls wait. */
#include "collectors/collector.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/offload.h"
#include "kernel/procfs/reader.h"

/* A round is followed by a pause this many times as long as the CPU time that it took. */
#define PAUSE_FACTOR 100

struct pss_options {
    bool enabled;
};

struct round {
    struct pid_list pids;
    int64_t bytes, cost_ns;
    size_t refused;
};

struct pss {
    struct offload *offload;
    struct round *round; /* belongs to `offload` */
    int64_t bytes;       /* -1 until a round has succeeded */
    int64_t next_round_ns;
    bool refused;
};

static bool has_memory(pid_t pid) {
    int64_t virtual_pages;
    return proc_read_field(pid, "statm", "", &virtual_pages) == 0 && virtual_pages > 0;
}

static void round_run(void *argument) {
    struct round *round = argument;
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    CLEANUP_FREE int64_t *bytes = xcalloc(round->pids.count, sizeof(*bytes));
    for (size_t i = 0; i < round->pids.count; i++) {
        int r = proc_read_field(round->pids.items[i], "smaps_rollup", "Pss:", &bytes[i]);
        round->refused += r == -EACCES || r == -EPERM;
    }
    /* One that ended meanwhile left its share of common pages to those that were read after it. */
    for (size_t i = 0; i < round->pids.count; i++)
        if (bytes[i] > 0 && has_memory(round->pids.items[i]))
            round->bytes += bytes[i];
    round->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void round_free(void *argument) {
    struct round *round = argument;
    pid_list_done(&round->pids);
    free(round);
}

static int pss_open(const struct collector_context *context, void **ret_state, UNUSED struct error *error) {
    const struct pss_options *options = context->options;
    if (!options->enabled)
        return COLLECTOR_UNUSED;
    struct pss *pss = *ret_state = NEW(struct pss);
    pss->bytes = -1;
    return 0;
}

static int pss_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                      UNUSED struct error *error) {
    struct pss *pss = state;
    if (pss->offload &&
        offload_wait(pss->offload, snapshot->final ? snapshot->now_ns + 100 * NS_PER_MS : 0)) {
        if (pss->round->bytes > 0)
            pss->bytes = pss->round->bytes;
        pss->refused = pss->round->refused > 0;
        pss->next_round_ns += pss->round->cost_ns * PAUSE_FACTOR;
        offload_release(TAKE_POINTER(pss->offload));
    }
    if (!pss->offload && snapshot->count > 0 && snapshot->now_ns >= pss->next_round_ns) {
        pss->round = NEW(struct round);
        FOREACH (process, snapshot->processes, snapshot->count)
            if (!(*process)->memory->borrowed)
                APPEND(&pss->round->pids, (*process)->thread);
        pss->offload = offload_start(round_run, round_free, pss->round);
        pss->next_round_ns = snapshot->now_ns;
    }

    const char *refusal = "a process's smaps_rollup may not be read; run as its user, or with CAP_SYS_PTRACE";
    if (pss->bytes < 0) {
        out->unavailable(out, "pss_bytes", pss->refused ? refusal : "not read yet; it comes a sample late");
        return 0;
    }
    if (pss->refused) {
        out->approximate(out, "pss_bytes", refusal);
        out->approximate(out, "pss_peak_bytes", refusal);
    }
    out->gauge(out, "pss_bytes", value_integer(pss->bytes));
    out->peak(out, "pss_peak_bytes", value_integer(pss->bytes));
    return 0;
}

static void pss_close(void *state) {
    struct pss *pss = state;
    offload_release(pss->offload);
    free(pss);
}

const struct collector collector_pss = {
    .name = "pss",
    .help = "proportional memory, with --pss",
    .series = (const char *const[]){"pss_bytes", "pss_peak_bytes", NULL},
    .options =
        (const struct config_field[]){
            {"pss", CONFIG_BOOL, offsetof(struct pss_options, enabled),
             .help = "Measure proportional memory, which counts shared pages once, within 1% of a core"},
            {0},
        },
    .options_size = sizeof(struct pss_options),
    .open = pss_open,
    .sample = pss_sample,
    .close = pss_close,
};
