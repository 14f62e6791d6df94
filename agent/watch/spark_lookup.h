/* One try at the id of a Spark driver's application, away from the sampling thread. If an executor on this
 * host is connected to the driver, the id is that executor's. Otherwise the driver's own UI is asked. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

struct spark_lookup;

struct spark_lookup *spark_lookup_new(pid_t driver, const char *command_line);
void spark_lookup_add_executor(struct spark_lookup *lookup, pid_t pid, const char *application_id);
void spark_lookup_start(struct spark_lookup *lookup);

/* Returns false while it is under way. *ret_id is for the caller to free, and NULL if none was found. */
bool spark_lookup_finish(struct spark_lookup *lookup, char **ret_id, bool *ret_has_ui);

/* For a lookup that has been started. Accepts NULL. */
void spark_lookup_free(struct spark_lookup *lookup);
