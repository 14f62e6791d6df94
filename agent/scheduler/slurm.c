#include "agent/scheduler/slurm.h"

#include <assert.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/scheduler_steps.h"

/* The numbers from here up stand for steps that srun did not start, such as the shell of salloc. */
#define SPECIAL_STEPS_FROM 0xfffffff0LL

/* Returns -1 for anything else than the number of an ordinary step. */
static int64_t step_number(const char *step) {
    char *end;
    int64_t number = strtoll(step ?: "", &end, 10);
    return !text_is_empty(step) && !*end && number >= 0 && number < SPECIAL_STEPS_FROM ? number : -1;
}

bool slurm_is_later_step(const char *step) {
    return step_number(step) > 0;
}

bool slurm_hands_over(char *const *argv) {
    assert(argv && argv[0]);
    if (!text_equal(basename(argv[0]), "srun"))
        return false;
    while (*argv && !strstr(*argv, "proctally"))
        argv++;
    return !*argv;
}

/* A job that was submitted from a task inherits that task's SLURM_STEP_ID. The title of its daemon tells:
 *   slurmstepd: [4.batch] */
static bool is_under_batch_daemon(const struct environment *environment, const char *job_id) {
    pid_t daemon = job_id ? environment_find_ancestor(environment, "slurmstepd") : 0;
    if (daemon == 0)
        return false;
    CLEANUP_FREE char *title = environment_command_line(environment, daemon);
    CLEANUP_FREE char *batch = xasprintf("[%s.batch", job_id);
    return strstr(title, batch);
}

/* SLURM_TASKS_PER_NODE=2(x3),1 gives two tasks to each of the nodes 0 to 2, and one to node 3. */
static int64_t tasks_on_node(const struct environment *environment) {
    const char *at = environment_get(environment, "SLURM_TASKS_PER_NODE") ?: "";
    for (int64_t node = environment_count(environment, "SLURM_NODEID");;) {
        char *end;
        int64_t tasks = strtoll(at, &end, 10);
        int64_t nodes = text_after(end, "(x") ? strtoll(end + 2, &end, 10) : 1;
        if (tasks < 1 || tasks > UINT16_MAX || nodes < 1)
            return 1;
        if (node < nodes)
            return tasks;
        node -= nodes;
        at = end + strspn(end, "),");
    }
}

/* A task of srun has its part of the node. A batch script, or the daemon of mpirun, has the whole. */
static void read_request(const struct environment *environment, bool is_task, struct placement *placement) {
    int64_t tasks = tasks_on_node(environment), parts = is_task ? tasks : 1;
    int64_t per_task = environment_count(environment, "SLURM_CPUS_PER_TASK");
    int64_t on_node = environment_count(environment, "SLURM_CPUS_ON_NODE");
    /* The daemon of mpirun is the only task of its step on a node, however many ranks it starts. */
    bool by_daemon = placement->by_mpirun || environment_is_mpi_daemon(environment);
    int64_t cpus = per_task == 0 || (by_daemon && on_node > 0) ? on_node : MIN(per_task * tasks, INT32_MAX);
    placement->millicores = cpus * 1000 / parts;

    /* Slurm's memory is in MiB, and 0 stands for all that the node has. */
    int64_t mib = environment_count(environment, "SLURM_MEM_PER_NODE")
                      ?: environment_count(environment, "SLURM_MEM_PER_CPU") * cpus;
    placement->memory_bytes = mib <= INT32_MAX ? (mib << 20) / parts : 0;
}

bool slurm_complete(const struct environment *environment, struct placement *placement) {
    assert(environment && placement);
    const char *step = environment_get(environment, "SLURM_STEP_ID");
    bool is_task = step_number(step) >= 0 && !is_under_batch_daemon(environment, placement->run_id);
    if (!is_task)
        placement_set_detail(placement, "step", placement->worker ? SCHEDULER_STEP_BATCH : NULL);

    /* The shell of salloc has the job's variables, but stays on the host where salloc was typed. */
    if (placement->worker || !environment_get(environment, "SLURM_JOB_NODELIST"))
        read_request(environment, is_task && !placement->by_mpirun, placement);
    return true;
}
