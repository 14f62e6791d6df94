#include "agent/scheduler/schedulers.h"

#include <assert.h>
#include <stdio.h>

#include "agent/scheduler/launchers.h"
#include "agent/scheduler/slurm.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"

/* Each member from `markers` to `step` is the name of a variable, or NULL. */
struct scheduler {
    const char *name;
    const char *markers[2]; /* either shows that the scheduler may be there */
    const char *run_id, *worker;
    const char *job_name, *user, *account, *queue, *array_id, *array_task, *step;

    /* Optional. Adds what no variable gives as it is. Returns false if this is not the scheduler after all.
     */
    bool (*complete)(const struct environment *environment, struct placement *placement);
};

/* container_e17_1410901177871_0001_01_000005 belongs to application_1410901177871_0001. */
static bool complete_yarn(const struct environment *environment, struct placement *placement) {
    const char *container = environment_get(environment, "CONTAINER_ID");
    char cluster[24], application[24];
    if (sscanf(container, "container_e%*[0-9]_%23[0-9]_%23[0-9]", cluster, application) != 2 &&
        sscanf(container, "container_%23[0-9]_%23[0-9]", cluster, application) != 2)
        return false;
    placement->run_id = xasprintf("application_%s_%s", cluster, application);
    return true;
}

/* Task 4 of the array 123[].head has the id 123[4].head. Torque has no variable for the array's id. */
static bool complete_pbs(const struct environment *environment, struct placement *placement) {
    const char *id = placement->run_id, *open = strchr(id, '['), *close = open ? strchr(open, ']') : NULL;
    if (close && close > open + 1) {
        CLEANUP_FREE char *array = xasprintf("%.*s%s", (int)(open + 1 - id), id, close);
        CLEANUP_FREE char *task = xstrndup(open + 1, (size_t)(close - open - 1));
        placement_set_detail(placement, "array_id", array);
        placement_set_detail(placement, "array_task", task);
        xreplace(&placement->worker, task);
    }
    /* NCPUS is for one chunk of the job. How many chunks share a host is not in the variables. */
    if (!placement->by_mpirun)
        placement->millicores = environment_count(environment, "NCPUS") * 1000;
    return true;
}

/* For the schedulers whose array is one job, and which set the index outside arrays too. */
static void drop_index_if(struct placement *placement, const char *no_index) {
    if (placement->worker && !text_equal(placement->worker, no_index))
        return;
    xreplace(&placement->worker, NULL);
    placement_set_detail(placement, "array_id", NULL);
    placement_set_detail(placement, "array_task", NULL);
}

/* LSB_MCPU_HOSTS has each host and its slots: "nodeA 4 nodeB 2". Only a job on one host has a request. */
static bool complete_lsf(const struct environment *environment, struct placement *placement) {
    drop_index_if(placement, "0");
    char second_host;
    if (sscanf(environment_get(environment, "LSB_MCPU_HOSTS") ?: "", "%*s %*s %c", &second_host) != 1)
        placement->millicores = environment_count(environment, "LSB_DJOB_NUMPROC") * 1000;
    return true;
}

static bool complete_grid_engine(const struct environment *environment, struct placement *placement) {
    drop_index_if(placement, "undefined");
    if (environment_count(environment, "NHOSTS") <= 1)
        placement->millicores = environment_count(environment, "NSLOTS") * 1000;
    return placement->run_id;
}

/* The host name of an Indexed Job's pod is JOB-INDEX. */
static bool complete_kubernetes(const struct environment *environment, struct placement *placement) {
    const char *host = environment_get(environment, "HOSTNAME") ?: "";
    CLEANUP_FREE char *suffix = xasprintf("-%s", placement->worker);
    if (text_ends_with(host, suffix)) {
        CLEANUP_FREE char *job = xstrndup(host, strlen(host) - strlen(suffix));
        placement_set_detail(placement, "job_name", job);
    }
    return true;
}

/* A rerun keeps the id. If it were the same run, it would double the totals that a gate compares. */
static void number_rerun(struct placement *placement, int64_t number) {
    if (number < 2)
        return;
    CLEANUP_FREE char *first = placement->run_id;
    placement->run_id = xasprintf("%s.%lld", first, (long long)number);
}

static bool complete_github(const struct environment *environment, struct placement *placement) {
    number_rerun(placement, environment_count(environment, "GITHUB_RUN_ATTEMPT"));
    return true;
}

static bool complete_gitlab(const struct environment *environment, struct placement *placement) {
    number_rerun(placement, environment_count(environment, "CI_JOB_RETRY_COUNT") + 1);
    return true;
}

/* The first that is there wins. A job inherits the variables of whatever submitted it, so CI comes last. */
static const struct scheduler schedulers[] = {
    {"slurm", .markers = {"SLURM_JOB_ID", "SLURM_PROCID"}, .run_id = "SLURM_JOB_ID", .worker = "SLURM_PROCID",
     .job_name = "SLURM_JOB_NAME", .user = "SLURM_JOB_USER", .account = "SLURM_JOB_ACCOUNT",
     .queue = "SLURM_JOB_PARTITION", .array_id = "SLURM_ARRAY_JOB_ID", .array_task = "SLURM_ARRAY_TASK_ID",
     .step = "SLURM_STEP_ID", .complete = slurm_complete},
    {"yarn", .markers = {"CONTAINER_ID"}, .worker = "CONTAINER_ID", .user = "USER",
     .complete = complete_yarn},
    {"pbs", .markers = {"PBS_JOBID"}, .run_id = "PBS_JOBID", .worker = "PBS_ARRAY_INDEX",
     .job_name = "PBS_JOBNAME", .user = "USER", .account = "PBS_ACCOUNT", .queue = "PBS_QUEUE",
     .array_id = "PBS_ARRAY_ID", .array_task = "PBS_ARRAY_INDEX", .complete = complete_pbs},
    {"lsf", .markers = {"LSB_JOBID"}, .run_id = "LSB_JOBID", .worker = "LSB_JOBINDEX",
     .job_name = "LSB_JOBNAME", .user = "USER", .account = "LSB_PROJECT_NAME", .queue = "LSB_QUEUE",
     .array_id = "LSB_JOBID", .array_task = "LSB_JOBINDEX", .complete = complete_lsf},
    {"gridengine", .markers = {"SGE_TASK_ID", "SGE_JOB_SPOOL_DIR"}, .run_id = "JOB_ID",
     .worker = "SGE_TASK_ID", .job_name = "JOB_NAME", .user = "USER", .account = "SGE_ACCOUNT",
     .queue = "QUEUE", .array_id = "JOB_ID", .array_task = "SGE_TASK_ID", .complete = complete_grid_engine},
    {"kubernetes", .markers = {"JOB_COMPLETION_INDEX"}, .worker = "JOB_COMPLETION_INDEX",
     .complete = complete_kubernetes},
    {"github", .markers = {"GITHUB_RUN_ID"}, .run_id = "GITHUB_RUN_ID", .worker = "GITHUB_JOB",
     .job_name = "GITHUB_WORKFLOW", .user = "GITHUB_ACTOR", .account = "GITHUB_REPOSITORY",
     .step = "GITHUB_ACTION", .complete = complete_github},
    {"gitlab", .markers = {"CI_PIPELINE_ID"}, .run_id = "CI_PIPELINE_ID", .worker = "CI_JOB_NAME",
     .job_name = "CI_JOB_NAME", .user = "GITLAB_USER_LOGIN", .account = "CI_PROJECT_PATH",
     .complete = complete_gitlab},
};

static bool read_row(const struct scheduler *row, const struct environment *environment,
                     const struct rank *rank, struct placement *ret) {
    if (!environment_get(environment, row->markers[0]) && !environment_get(environment, row->markers[1]))
        return false;
    ret->run_id = xstrdup(environment_get(environment, row->run_id));
    ret->worker = xstrdup(environment_get(environment, row->worker));
    ret->by_mpirun = rank->by_mpirun;
    const char *const details[][2] = {
        {"job_name", row->job_name}, {"user", row->user},         {"account", row->account},
        {"queue", row->queue},       {"array_id", row->array_id}, {"array_task", row->array_task},
        {"step", row->step},
    };
    FOREACH (detail, details, ELEMENTSOF(details))
        placement_set_detail(ret, (*detail)[0], environment_get(environment, (*detail)[1]));
    placement_set_detail(ret, "name", row->name);
    if (!row->complete || row->complete(environment, ret))
        return true;
    placement_done(ret);
    return false;
}

/* The agent's own allocation is not the request of a worker that it watches. */
static bool find_scheduler(const struct environment *worker, const struct environment *agent,
                           const struct rank *rank, struct placement *ret) {
    FOREACH (row, schedulers, ELEMENTSOF(schedulers)) {
        if ((worker->info || !worker->watched) && read_row(row, worker, rank, ret))
            return true;
        if (worker->watched && read_row(row, agent, rank, ret)) {
            ret->millicores = ret->memory_bytes = 0;
            return true;
        }
    }
    return false;
}

/* Ranks start again at 0 in each step, and in each task of an array. */
static void name_worker(const struct rank *rank, const char *container, struct placement *placement) {
    bool is_slurm = text_equal(text_map_get(&placement->details, "name"), "slurm");
    if (rank->rank || (container && !(is_slurm && placement->worker)))
        xreplace(&placement->worker, rank->rank ?: container);

    const char *step = text_map_get(&placement->details, "step");
    const char *task = text_map_get(&placement->details, "array_task");
    if (is_slurm && placement->worker && slurm_is_later_step(step))
        placement_prefix_worker(placement, step);
    else if (!is_slurm && rank->rank && task &&
             text_equal(placement->run_id, text_map_get(&placement->details, "array_id")))
        placement_prefix_worker(placement, task);
}

static void divide_request(const struct rank *rank, struct placement *placement) {
    if (placement->millicores == 0 && placement->memory_bytes == 0)
        return;
    placement->millicores /= MAX(rank->ranks_on_host, 1);
    placement->memory_bytes /= MAX(rank->ranks_on_host, 1);
    placement->share = xasprintf("%s\n%s\n%s\n%s\n%s", placement->run_id ?: "",
                                 text_map_get(&placement->details, "array_task") ?: "",
                                 text_map_get(&placement->details, "step") ?: "", placement->worker ?: "",
                                 rank->ranks_on_host > 0 ? rank->rank : "");
}

void schedulers_place(const struct environment *worker, struct placement *ret) {
    assert(worker && ret);
    const struct environment agent = {.pid = getpid(), .watched = worker->watched};
    CLEANUP(rank_done) struct rank rank = {0};
    if (!launchers_find(worker->info ? worker : &agent, &rank) && worker->info)
        launchers_find(&agent, &rank);

    if (!find_scheduler(worker, &agent, &rank, ret))
        placement_set_detail(ret, "name", rank.launcher);
    else if (rank.by_mpirun && ret->run_id)
        placement_set_detail(ret, "step", rank.launch_id ?: rank.launcher);
    divide_request(&rank, ret);
    if (!ret->run_id)
        ret->run_id = xstrdup(rank.launch_id);

    /* It names the worker even where it is not YARN's. */
    const char *container =
        environment_get(worker, "CONTAINER_ID") ?: environment_get(&agent, "CONTAINER_ID");
    name_worker(&rank, container, ret);
}
