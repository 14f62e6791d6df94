#include "agent/scheduler/environment.h"

#include <assert.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "kernel/procfs/reader.h"

#define DEPTH_MAX 4096
#define COMMAND_LINE_WAIT_NS (100 * NS_PER_MS)

static const char *const mpi_daemons[] = {"orted", "prted", "hydra_pmi_proxy", NULL};
static const char *const batch_daemons[] = {"slurmstepd", "pbs_mom", "sbatchd", "sge_shepherd", NULL};

static bool is_among(const char *name, const char *const *names) {
    while (*names && !text_equal(*names, name))
        names++;
    return *names;
}

const char *environment_get(const struct environment *environment, const char *name) {
    assert(environment);
    if (!name)
        return NULL;
    const char *value = environment->info ? process_info_variable(environment->info, name) : getenv(name);
    return text_is_empty(value) ? NULL : value;
}

int64_t environment_count(const struct environment *environment, const char *name) {
    char *end;
    int64_t count = strtoll(environment_get(environment, name) ?: "", &end, 10);
    return !*end && count > 0 && count <= INT32_MAX ? count : 0;
}

pid_t environment_find_ancestor(const struct environment *environment, const char *name) {
    assert(environment && name);
    struct proc_stat stat;
    pid_t pid = environment->pid;
    for (int depth = 0; depth < DEPTH_MAX && pid > 0 && proc_read_stat(pid, NULL, &stat) == 0; depth++) {
        if (text_equal(stat.name, name))
            return pid;
        pid = stat.parent;
    }
    return 0;
}

/* `run` gets here before it forks, when it must not start a thread. */
char *environment_command_line(const struct environment *environment, pid_t ancestor) {
    assert(environment);
    if (environment->watched) {
        struct process_info_request *request = process_info_start(ancestor, 0);
        const struct process_info *info =
            process_info_wait(request, clock_monotonic_ns() + COMMAND_LINE_WAIT_NS);
        char *line = xstrdup(info ? info->command_line : "");
        process_info_free(request);
        return line;
    }
    struct buffer line = {0};
    proc_read_whole(ancestor, "cmdline", &line);
    FOREACH (byte, line.data, line.length)
        if (!*byte)
            *byte = ' ';
    return buffer_take(&line);
}

bool environment_is_mpi_daemon(const struct environment *environment) {
    assert(environment);
    struct proc_stat stat;
    return environment->pid > 0 && proc_read_stat(environment->pid, NULL, &stat) == 0 &&
           is_among(stat.name, mpi_daemons);
}

bool environment_was_started_outside(const struct environment *environment, const char *name) {
    assert(environment && name);
    struct proc_stat stat;
    if (proc_read_stat(environment->pid, NULL, &stat) < 0)
        return false;
    bool under_daemon = false;
    for (int depth = 0; depth < DEPTH_MAX && stat.parent > 0; depth++) {
        /* hidepid hides a daemon of root's, but nothing between a user's own processes. */
        if (proc_read_stat(stat.parent, NULL, &stat) < 0)
            return true;
        if (text_equal(stat.name, name))
            return false;
        under_daemon |= is_among(stat.name, mpi_daemons) || is_among(stat.name, batch_daemons);
    }
    return under_daemon;
}

char *command_line_option(const char *line, const char *option) {
    assert(line && option);
    CLEANUP_FREE char *word = xasprintf(" %s ", option);
    const char *value = strstr(line, word);
    if (!value)
        return NULL;
    /* A shell's command line has its words in quotes. */
    value += strlen(word);
    value += strspn(value, " '\"");
    size_t length = strcspn(value, " '\"");
    return length > 0 ? xstrndup(value, length) : NULL;
}
