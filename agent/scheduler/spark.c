#include "agent/scheduler/spark.h"

#include <assert.h>

#include "agent/scheduler/schedulers.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/model/scheduler_steps.h"

bool spark_is_executor(const struct process_info *info) {
    assert(info);
    return strstr(info->command_line, "ExecutorBackend ") && strstr(info->command_line, " --executor-id ");
}

bool spark_is_local(const struct process_info *info) {
    assert(info);
    return strstr(info->command_line, " --master local") || strstr(info->command_line, " spark.master=local");
}

char *spark_application_id(const struct process_info *info) {
    assert(info);
    if (spark_is_executor(info))
        return command_line_option(info->command_line, "--app-id");
    const struct environment environment = {info, .watched = true};
    if (!strstr(info->command_line, ".yarn.ApplicationMaster "))
        return xstrdup(environment_get(&environment, "SPARK_APPLICATION_ID")); /* on Kubernetes */
    CLEANUP(placement_done) struct placement container = {0};
    schedulers_place(&environment, &container);
    return TAKE_POINTER(container.run_id);
}

void spark_place(const struct process_info *info, const char *application_id, struct placement *placement) {
    assert(info && placement);
    const char *line = info->command_line;
    const struct environment environment = {info, .watched = true};
    free(placement->run_id);
    placement->run_id = xstrdup(application_id) ?: spark_application_id(info);
    placement->millicores = placement->memory_bytes = 0;
    xreplace(&placement->share, NULL);
    if (!text_map_get(&placement->details, "name"))
        placement_set_detail(placement, "name", "spark");
    const char *user = environment_get(&environment, "SPARK_USER") ?: environment_get(&environment, "USER");
    placement_set_detail(placement, "user", user);

    free(placement->worker);
    if (spark_is_executor(info)) {
        CLEANUP_FREE char *id = command_line_option(line, "--executor-id");
        CLEANUP_FREE char *cores = command_line_option(line, "--cores");
        placement->worker = xasprintf("executor-%s", id ?: "");
        if (cores)
            units_parse_cores(cores, &placement->millicores, NULL);
        placement_set_detail(placement, "step", SCHEDULER_STEP_EXECUTOR);
    } else {
        placement->worker = xstrdup("driver");
        placement_set_detail(placement, "step", SCHEDULER_STEP_DRIVER);
    }
}
