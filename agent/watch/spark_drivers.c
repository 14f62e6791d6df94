#include "agent/watch/spark_drivers.h"

#include <assert.h>
#include <inttypes.h>

#include "agent/scheduler/spark.h"
#include "agent/watch/spark_lookup.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/model/scheduler_steps.h"

#define LOOKUP_INTERVAL_NS NS_PER_S

/* A driver whose UI is up may be waiting in the cluster's queue. */
#define PATIENCE_NS (60 * NS_PER_S)
#define PATIENCE_WITH_UI_NS (600 * NS_PER_S)

/* An executor's JVM is its root, or is just below the shell that started it. */
#define EXECUTOR_PROCESSES_MAX 4

struct spark_driver {
    struct watch *watch;
    pid_t pid;
    uint64_t start_ticks;
    struct process_info_request *request;
    struct spark_lookup *lookup; /* under way, or NULL */
    int64_t found_ns, next_lookup_ns;
    bool has_ui;
};

static void driver_done(struct spark_driver *driver) {
    process_info_free(driver->request);
    spark_lookup_free(driver->lookup);
}

void spark_drivers_done(struct spark_drivers *drivers) {
    assert(drivers);
    FOREACH (driver, drivers->items, drivers->count)
        driver_done(driver);
    free(drivers->items);
    *drivers = (struct spark_drivers){0};
}

bool spark_drivers_hold(struct spark_drivers *drivers, const struct starter *starter, struct watch *watch,
                        pid_t pid, uint64_t start_ticks, const struct process_info *info) {
    assert(drivers && starter && watch && info);
    if (!watch->entry || watch->entry->preset != PRESET_SPARK || starter->options->settings.run_id)
        return false;
    CLEANUP_FREE char *id = spark_application_id(info);
    if (id)
        return false;
    FOREACH (driver, drivers->items, drivers->count)
        if (driver->pid == pid)
            return true;
    APPEND(drivers,
           (struct spark_driver){watch, pid, start_ticks, process_info_start(pid, PROCESS_INFO_ENVIRONMENT),
                                 .found_ns = clock_monotonic_ns()});
    return true;
}

static struct spark_lookup *start_lookup(const struct spark_driver *driver, const struct process_info *info,
                                         const struct engine *engine) {
    struct spark_lookup *lookup = spark_lookup_new(driver->pid, info->command_line);
    for (const struct attempt *attempt = engine->attempts; attempt; attempt = attempt->next) {
        if (!text_equal(text_map_get(&attempt->report->scheduler, "step"), SCHEDULER_STEP_EXECUTOR))
            continue;
        FOREACH (member, attempt->tree->live.items, MIN(attempt->tree->live.count, EXECUTOR_PROCESSES_MAX))
            spark_lookup_add_executor(lookup, (*member)->pid, attempt->report->run_id);
    }
    spark_lookup_start(lookup);
    return lookup;
}

static char *id_of_its_own(const char *kind, const struct spark_driver *driver) {
    return xasprintf("%s-%" PRId64 "-%d", kind, clock_wall_ms() / 1000, driver->pid);
}

/* Returns the driver's run id, for the caller to free, or NULL if it must wait. */
static char *find_run_id(struct spark_driver *driver, const struct process_info *info,
                         const struct engine *engine) {
    if (spark_is_local(info))
        return id_of_its_own("local", driver);

    int64_t now_ns = clock_monotonic_ns();
    char *id = NULL;
    if (driver->lookup && spark_lookup_finish(driver->lookup, &id, &driver->has_ui))
        spark_lookup_free(TAKE_POINTER(driver->lookup));
    if (id)
        return id;
    if (now_ns - driver->found_ns > (driver->has_ui ? PATIENCE_WITH_UI_NS : PATIENCE_NS)) {
        log_warning("the Spark driver with PID %d has no executor on this host, and no UI that gives its "
                    "application's id, so it gets a run of its own",
                    driver->pid);
        return id_of_its_own("driver", driver);
    }
    if (!driver->lookup && now_ns >= driver->next_lookup_ns) {
        driver->lookup = start_lookup(driver, info, engine);
        driver->next_lookup_ns = now_ns + LOOKUP_INTERVAL_NS;
    }
    return NULL;
}

/* Returns false if the driver must wait on. */
static bool settle(struct spark_driver *driver, struct starter *starter, bool *ret_started) {
    if (proc_cpu_ns(driver->pid) < 0) {
        log_warning(
            "the Spark driver with PID %d ended before it had an application's id, and is not counted",
            driver->pid);
        return true;
    }
    const struct process_info *info = process_info_wait(driver->request, 0);
    CLEANUP_FREE char *id = info ? find_run_id(driver, info, starter->engine) : NULL;
    if (!id)
        return false;
    starter->application_id = id;
    *ret_started |= starter_begin_process(starter, driver->watch, driver->pid, driver->start_ticks, info);
    starter->application_id = NULL;
    return true;
}

bool spark_drivers_poll(struct spark_drivers *drivers, struct starter *starter) {
    assert(drivers && starter);
    bool started = false;
    for (size_t i = drivers->count; i-- > 0;) {
        if (settle(&drivers->items[i], starter, &started)) {
            driver_done(&drivers->items[i]);
            drivers->items[i] = drivers->items[--drivers->count];
        }
    }
    return started;
}
