#include "agent/scheduler/launchers.h"

#include <assert.h>
#include <inttypes.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "kernel/procfs/host.h"

/* Many jobs start at midnight, and few at 00:22:37, so hosts seldom disagree on a day that begins then. */
#define DAY_MS INT64_C(86400000)
#define DAY_BEGINS_MS 1357000

struct launcher {
    const char *name;
    const char *marker, *rank, *ranks_on_host; /* variables */
    bool is_mpirun;
    char *(*launch_id)(const struct environment *environment);
};

/* What a launch's ranks share is long, or is a key that should not be shown. */
static char *short_id(const char *launcher, const char *shared, size_t length) {
    uint64_t hash = text_hash(TEXT_HASH_SEED, shared, length);
    return xasprintf("%s-%010" PRIx64, launcher, (hash ^ hash >> 40) & ((UINT64_C(1) << 40) - 1));
}

/* Without --rdzv-id, the ranks of one host still share a temporary folder, across their restarts too:
 *   TORCHELASTIC_ERROR_FILE=/tmp/torchelastic_sk5hjebj/none_eh1vcpm1/attempt_0/0/error.json */
static char *torchrun_id(const struct environment *environment) {
    const char *id = environment_get(environment, "TORCHELASTIC_RUN_ID");
    if (!text_equal(id, "none"))
        return xstrdup(id);
    const char *file = environment_get(environment, "TORCHELASTIC_ERROR_FILE") ?: "";
    const char *end = strstr(file, "/attempt_");
    if (!end || environment_count(environment, "GROUP_WORLD_SIZE") != 1)
        return NULL;
    return short_id("torchrun", file, (size_t)(end - file));
}

/* A launch's PID or port comes round again, so the start of its daemon goes with it. Daemons on several hosts
 * agree only on the day. Returns 0 if there is no such daemon. */
static int64_t daemon_start(const struct environment *environment, pid_t daemon, const char *ranks,
                            const char *ranks_on_host) {
    struct proc_stat stat;
    if (daemon == 0 || proc_read_stat(daemon, NULL, &stat) < 0)
        return 0;
    if (environment_count(environment, ranks) == environment_count(environment, ranks_on_host))
        return (int64_t)stat.start_ticks;
    int64_t age_ms = proc_ticks_to_ns((int64_t)(host_now_ticks() - stat.start_ticks)) / NS_PER_MS;
    return (clock_wall_ms() - age_ms - DAY_BEGINS_MS) / DAY_MS;
}

static char *mpi_id(const char *shared, int64_t start) {
    CLEANUP_FREE char *both = xasprintf("%s %" PRId64, shared, start);
    return short_id("mpi", both, strlen(both));
}

/* Open MPI 4 gives each launch a random key. Version 5 has only a namespace such as prterun-head-4211@1. */
static char *pmix_id(const struct environment *environment) {
    const char *key = environment_get(environment, "OMPI_MCA_orte_precondition_transports");
    const char *namespace = environment_get(environment, "PMIX_NAMESPACE");
    if (key || !namespace)
        return key ? mpi_id(key, 0) : NULL;
    pid_t daemon =
        environment_find_ancestor(environment, "prted") ?: environment_find_ancestor(environment, "prterun");
    return mpi_id(namespace,
                  daemon_start(environment, daemon, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"));
}

/* Hydra puts no id in the environment. Its proxy on each host has the address of mpiexec:
 *   hydra_pmi_proxy --control-port head:46087 ... */
static char *hydra_id(const struct environment *environment) {
    pid_t proxy = environment_find_ancestor(environment, "hydra_pmi_proxy");
    if (proxy == 0)
        return NULL;
    CLEANUP_FREE char *line = environment_command_line(environment, proxy);
    CLEANUP_FREE char *address = command_line_option(line, "--control-port");
    return address ? mpi_id(address, daemon_start(environment, proxy, "PMI_SIZE", "MPI_LOCALNRANKS")) : NULL;
}

/* The first that is there wins. */
static const struct launcher launchers[] = {
    {"torchrun", "TORCHELASTIC_RUN_ID", "RANK", "LOCAL_WORLD_SIZE", .launch_id = torchrun_id},
    {NULL, "RANK", "RANK"},
    {"mpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", true, pmix_id},
    {"mpi", "MPI_LOCALNRANKS", "PMI_RANK", "MPI_LOCALNRANKS", true, hydra_id},
    {"mpi", "PMIX_RANK", "PMIX_RANK", .launch_id = pmix_id},
    {"mpi", "PMI_RANK", "PMI_RANK"},
};

void rank_done(struct rank *rank) {
    assert(rank);
    free(rank->launch_id);
    *rank = (struct rank){0};
}

bool launchers_find(const struct environment *environment, struct rank *ret) {
    assert(environment && ret);
    const char *first = NULL;
    FOREACH (row, launchers, ELEMENTSOF(launchers)) {
        const char *rank = environment_get(environment, row->rank);
        if (!rank || !environment_get(environment, row->marker))
            continue;
        first = first ?: rank;
        ret->rank = first;
        /* A script may have set RANK from the variable of a launcher further down the table. */
        if (!row->name)
            continue;
        ret->launcher = row->name;
        ret->launch_id = row->launch_id ? row->launch_id(environment) : NULL;
        ret->ranks_on_host = environment_count(environment, row->ranks_on_host);
        ret->by_mpirun = row->is_mpirun;
        break;
    }
    return first;
}
