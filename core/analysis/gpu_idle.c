#include "core/analysis/gpu_idle.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/gpus.h"
#include "core/base/units.h"

#define HELD_MIN_NS 10e9
#define IDLE_BELOW_SHARE 0.2
#define CAUSE_SHARE 0.25

/* Of more workers than this, only the one that left most time idle is named. */
#define NAMED_MAX 3

static const struct activity {
    enum wall_state state;
    enum finding_cause cause;
    const char *what, *remedy;
} activities[] = {
    {WALL_RUNNING, CAUSE_CPU, "working on the CPU",
     "prepare the data in more processes, or do that part without a GPU"},
    {WALL_NETWORK, CAUSE_NETWORK, "waiting for the network", "fetch ahead, or keep the data nearer"},
    {WALL_DISK, CAUSE_DISK, "waiting for storage", "read ahead, or use faster storage"},
    {WALL_PIPE, CAUSE_PIPE, "waiting on a pipe", "the program at the other end sets its pace"},
    {WALL_LOCK, CAUSE_LOCK, "waiting for a lock on a file", "lslocks shows who holds one"},
    {WALL_GC, CAUSE_GC, "in GC pauses", "allocate less, or raise the heap's limit"},
    {WALL_CPU_WAIT, CAUSE_CPU_STARVED, "waiting for a CPU", "give it more cores"},
    {WALL_THROTTLED, CAUSE_THROTTLED, "held back by its CPU quota", "raise the quota"},
    {WALL_STOPPED, CAUSE_STOPPED, "stopped", "a stopped process keeps its GPU"},
    {WALL_SLEEP, CAUSE_SLEEP, "asleep", "release the GPU while there is no work"},
};

/* What one worker leaves idle. */
struct idleness {
    const struct report *report;
    struct gpu_figures worst;
    size_t idle_count, gpu_count;
};

static double idle_ns(const struct gpu_figures *gpu) {
    return gpu->held_ns - gpu->busy_ns;
}

static struct idleness idleness_of(const struct report *report) {
    CLEANUP(gpu_list_done) struct gpu_list gpus = {0};
    gpu_list_of(report, &gpus);
    struct idleness idleness = {report, .gpu_count = gpus.count};
    FOREACH (gpu, gpus.items, gpus.count) {
        /* A lower bound on the busy time proves nothing. */
        bool idle = gpu->held_ns >= HELD_MIN_NS && gpu->busy_ns < gpu->held_ns * IDLE_BELOW_SHARE &&
                    !gpu->busy_approximate;
        if (idle && (idleness.idle_count++ == 0 || idle_ns(gpu) > idle_ns(&idleness.worst)))
            idleness.worst = *gpu;
    }
    return idleness;
}

static const struct activity *main_activity(const struct report *report) {
    double longest_ns = figure_of(&report->measures.counters, WALL_SERIES) * CAUSE_SHARE;
    const struct activity *longest = NULL;
    FOREACH (activity, activities, ELEMENTSOF(activities)) {
        double ns = figure_wall_ns(report, activity->state);
        if (ns > longest_ns) {
            longest = activity;
            longest_ns = ns;
        }
    }
    return longest;
}

static void add_finding(const struct idleness *idleness, size_t workers, struct finding_list *findings) {
    const struct report *report = idleness->report;
    const struct gpu_figures *gpu = &idleness->worst;
    bool running = report->state == REPORT_RUNNING;
    struct buffer text = {0};
    buffer_printf(&text, "%s GPU %d for %s and left it idle for %.0f%% of that",
                  running ? "has held" : "held", gpu->index, units_duration(gpu->held_ns).text,
                  100 * idle_ns(gpu) / gpu->held_ns);
    if (idleness->idle_count > 1)
        buffer_printf(&text, " (%zu of its %zu GPUs are mostly idle)", idleness->idle_count,
                      idleness->gpu_count);
    if (workers > 1)
        buffer_printf(&text, ", the longest of %s workers with an idle GPU",
                      units_count((int64_t)workers).text);

    /* If it keeps another GPU busy, it is not waiting for anything. */
    CLEANUP(gpu_list_done) struct gpu_list gpus = {0};
    gpu_list_of(report, &gpus);
    const struct gpu_figures *busy = NULL;
    FOREACH (other, gpus.items, gpus.count)
        if (other->held_ns >= HELD_MIN_NS && other->busy_ns >= other->held_ns / 2)
            busy = other;
    const struct activity *activity = busy ? NULL : main_activity(report);
    if (busy)
        buffer_printf(&text, "; it works on GPU %d, so hide the rest with CUDA_VISIBLE_DEVICES", busy->index);
    else if (activity)
        buffer_printf(&text, "; it %s %.0f%% of its time %s: %s", running ? "has spent" : "spent",
                      100 * figure_wall_ns(report, activity->state) /
                          figure_of(&report->measures.counters, WALL_SERIES),
                      activity->what, activity->remedy);
    APPEND(findings, (struct finding){FINDING_GPU_IDLE, activity ? activity->cause : CAUSE_UNKNOWN, report,
                                      buffer_take(&text), NAN});
}

static void remove_waiting(const struct report *report, size_t first, struct finding_list *findings) {
    for (size_t i = findings->count; i-- > first;) {
        if (findings->items[i].kind == FINDING_WAITING && findings->items[i].report == report) {
            free(findings->items[i].text);
            findings->items[i] = findings->items[--findings->count];
        }
    }
}

void gpu_idle_find(const struct group_list *workers, size_t first, struct finding_list *findings) {
    assert(workers && findings);
    struct idleness named[NAMED_MAX], worst = {0};
    size_t count = 0;
    FOREACH (attempts, workers->items, workers->count) {
        struct idleness idleness = idleness_of(group_latest(attempts));
        if (idleness.idle_count == 0)
            continue;
        if (count < NAMED_MAX)
            named[count] = idleness;
        if (count++ == 0 || idle_ns(&idleness.worst) > idle_ns(&worst.worst))
            worst = idleness;
    }
    bool many = count > NAMED_MAX;
    const struct idleness *shown = many ? &worst : named;
    FOREACH (idleness, shown, many ? 1 : count) {
        remove_waiting(idleness->report, first, findings);
        add_finding(idleness, many ? count : 1, findings);
    }
}
