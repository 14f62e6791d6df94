#include "core/analysis/sizing_count.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/text.h"
#include "core/model/scheduler_steps.h"

/* `watch` sees an end only at its next sample, by when the successor may have started. */
#define END_DELAY_MS 5000

struct span {
    const char *run_id, *task, *step; /* the last two are "" when absent */
    double start_ms, end_ms;
    bool is_executor, is_driver, failed;
};

struct change_list {
    struct change {
        double time_ms;
        int64_t workers;
    } * items;
    size_t count, capacity;
};

static const char *detail(const struct report *report, const char *name) {
    return text_map_get(&report->scheduler, name) ?: "";
}

static bool is_executor(const struct report *report) {
    return text_equal(detail(report, "step"), SCHEDULER_STEP_EXECUTOR) ||
           text_after(report->worker, "executor") ||
           (figure_of(&report->measures.peaks, "heap_min_bytes") > 0 &&
            !text_equal(report->worker, "driver"));
}

static struct span span_of(const struct report_list *attempts) {
    const struct report *latest = group_latest(attempts);
    bool is_rank = !latest->worker[strspn(latest->worker, "0123456789")];
    struct span span = {
        latest->run_id,
        detail(latest, "array_task"),
        detail(latest, "step"),
        INFINITY,
        -INFINITY,
        .is_executor = is_executor(latest),
        .is_driver = text_equal(latest->worker, "driver"),
        .failed = !is_rank && (report_failed(latest) || latest->state == REPORT_LOST),
    };
    FOREACH (item, attempts->items, attempts->count) {
        const struct report *report = *item;
        bool goes_on = report->state == REPORT_RUNNING || report->state == REPORT_DETACHED;
        double start_ms = (double)report->started_ms;
        span.start_ms = fmin(span.start_ms, start_ms);
        span.end_ms = fmax(span.end_ms, goes_on ? INFINITY : start_ms + fmax(figure_elapsed_ms(report), 0));
    }
    return span;
}

static int compare_tasks(const struct span *a, const struct span *b) {
    return strcmp(a->run_id, b->run_id) ?: strcmp(a->task, b->task);
}

static int compare_spans(const void *left, const void *right) {
    const struct span *a = left, *b = right;
    return compare_tasks(a, b) ?: strcmp(a->step, b->step);
}

/* At one moment, starts come first, so that a worker of no length still counts. */
static int compare_changes(const void *left, const void *right) {
    const struct change *a = left, *b = right;
    return ((a->time_ms > b->time_ms) - (a->time_ms < b->time_ms)) ?: (b->workers > 0) - (a->workers > 0);
}

static void add_changes(struct change_list *changes, double start_ms, double end_ms, size_t workers) {
    APPEND(changes, (struct change){start_ms, (int64_t)workers});
    APPEND(changes, (struct change){end_ms - fmin((end_ms - start_ms) / 2, END_DELAY_MS), -(int64_t)workers});
}

/* The workers of a step hold their places together. Any other gives up its place only if it is an executor,
 * which Spark replaces under a new name, or if it failed. Returns how many spans it has taken. */
static size_t add_step(const struct span *spans, size_t count, struct change_list *changes) {
    if (spans->is_executor) {
        add_changes(changes, spans->start_ms, spans->end_ms, 1);
        return 1;
    }
    if (!*spans->step) {
        APPEND(changes, (struct change){spans->start_ms, 1});
        APPEND(changes, (struct change){spans->failed ? spans->end_ms : INFINITY, -1});
        return 1;
    }
    double start_ms = INFINITY, end_ms = -INFINITY;
    size_t workers = 0;
    for (; workers < count && text_equal(spans[workers].step, spans->step); workers++) {
        start_ms = fmin(start_ms, spans[workers].start_ms);
        end_ms = fmax(end_ms, spans[workers].end_ms);
    }
    add_changes(changes, start_ms, end_ms, workers);
    return workers;
}

/* A driver is no executor, and a batch script runs in the places of its steps. */
static size_t count_task(const struct span *spans, size_t count) {
    bool any_executor = false;
    FOREACH (span, spans, count)
        any_executor |= span->is_executor;
    struct change_list changes = {0};
    int64_t in_script = 0, present = 0;
    for (size_t i = 0; i < count;) {
        if (any_executor && spans[i].is_driver) {
            i++;
        } else if (!spans[i].is_executor && text_equal(spans[i].step, SCHEDULER_STEP_BATCH)) {
            in_script++;
            i++;
        } else {
            i += add_step(spans + i, count - i, &changes);
        }
    }
    if (changes.count > 0)
        qsort(changes.items, changes.count, sizeof(*changes.items), compare_changes);
    int64_t most = in_script;
    FOREACH (change, changes.items, changes.count) {
        present += change->workers;
        most = MAX(most, present);
    }
    free(changes.items);
    return (size_t)most;
}

size_t sizing_count_at_once(const struct group_list *workers) {
    assert(workers);
    CLEANUP_FREE struct span *spans = xcalloc(workers->count, sizeof(*spans));
    for (size_t i = 0; i < workers->count; i++)
        spans[i] = span_of(&workers->items[i]);
    qsort(spans, workers->count, sizeof(*spans), compare_spans);
    size_t most = 1;
    for (size_t first = 0, end = 0; first < workers->count; first = end) {
        while (end < workers->count && compare_tasks(&spans[first], &spans[end]) == 0)
            end++;
        size_t count = count_task(spans + first, end - first);
        most = MAX(most, count);
    }
    return most;
}
