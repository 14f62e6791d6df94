/* Spark's drivers and executors, from their command lines. */
#pragma once

#include "agent/scheduler/environment.h"
#include "agent/scheduler/placement.h"

/* The patterns that find them. The first and the last also find the shell that YARN starts the JVM from.
 * spark-submit in cluster mode is no driver, and nor is the JVM that only builds its command line. */
#define SPARK_EXECUTOR_PATTERN "ExecutorBackend .*--executor-id .*--app-id "
#define SPARK_DRIVER_PATTERN \
    "^(?!.* org\\.apache\\.spark\\.launcher\\.Main |.* --deploy-mode cluster )\\S*java " \
    ".*org\\.apache\\.spark\\.deploy\\.(?:SparkSubmit|worker\\.DriverWrapper) "
#define SPARK_YARN_DRIVER_PATTERN "java .*org\\.apache\\.spark\\.deploy\\.yarn\\.ApplicationMaster "

bool spark_is_executor(const struct process_info *info);

/* Does the driver run its executors itself? */
bool spark_is_local(const struct process_info *info);

/* The application's id, if the process's command line or variables have it; for the caller to free. */
char *spark_application_id(const struct process_info *info);

/* Changes what the cluster's scheduler said of the process into what Spark says. `application_id` may be
 * NULL. */
void spark_place(const struct process_info *info, const char *application_id, struct placement *placement);
