#include "core/format/prometheus/worker_step.h"

#include <assert.h>

#include "core/analysis/group.h"
#include "core/model/key.h"
#include "core/model/thinning.h"

struct visitor {
    const struct worker_step *step;
    void (*visit)(void *context, const struct step_point *point);
    void *context;
    struct series_map visited;
    struct buffer scratch;
};

/* A series takes one sample a millisecond, in order. Each is dated back from its report, as far as there is
 * room. */
static void visit_earlier(const struct visitor *visitor, const struct prometheus_sample *series) {
    const struct worker_step *step = visitor->step;
    const struct report *report = group_latest(step->attempts);
    const struct sample_line *line =
        step->after_ms != 0 && series->gauge && series->key ? MAP_FIND(&report->samples, series->key) : NULL;
    if (!line || step->time_ms - step->after_ms <= (int64_t)line->count)
        return;
    int64_t time_ms = step->after_ms, left = (int64_t)line->count;
    FOREACH (sample, line->items, line->count) {
        int64_t age_ms = MAX(thinning_position_ms(report) - sample->elapsed_ms, left);
        left--;
        time_ms = MAX(step->time_ms - age_ms, time_ms + 1);
        struct value value = series->divisor > 1
                                 ? value_real(value_to_double(sample->value) / series->divisor)
                                 : sample->value;
        visitor->visit(visitor->context, &(struct step_point){series, time_ms, &value});
    }
}

static const char *identify(const struct prometheus_sample *sample, struct buffer *scratch) {
    buffer_truncate(scratch, 0);
    key_format(sample->name, &sample->labels, scratch);
    return scratch->data;
}

static void visit_present(struct visitor *visitor) {
    const struct worker_step *step = visitor->step;
    CLEANUP(prometheus_walk_freep)
    struct prometheus_walk *walk = prometheus_walk_new(step->attempts, PROMETHEUS_LIVE_GAUGES);
    for (const struct prometheus_sample *sample; (sample = prometheus_walk_next(walk));) {
        visit_earlier(visitor, sample);
        visitor->visit(visitor->context, &(struct step_point){sample, step->time_ms, &sample->value});
        series_map_set(&visitor->visited, identify(sample, &visitor->scratch), sample->value);
    }
}

static void visit_ended(struct visitor *visitor, const struct report_list *before, bool with_samples) {
    CLEANUP(prometheus_walk_freep)
    struct prometheus_walk *walk = prometheus_walk_new(before, PROMETHEUS_LAST_GAUGES);
    for (const struct prometheus_sample *sample; (sample = prometheus_walk_next(walk));) {
        const char *identity = identify(sample, &visitor->scratch);
        if (series_map_get(&visitor->visited, identity))
            continue;
        if (with_samples)
            visit_earlier(visitor, sample);
        visitor->visit(visitor->context, &(struct step_point){sample, visitor->step->time_ms});
        series_map_set(&visitor->visited, identity, sample->value);
    }
}

void worker_step_visit(const struct worker_step *step,
                       void (*visit)(void *context, const struct step_point *point), void *context) {
    assert(step && visit);
    struct visitor visitor = {step, visit, context};
    const struct report_list *attempts = step->attempts;
    visit_present(&visitor);
    visit_ended(&visitor, step->before, true);
    if (step->before_unknown && attempts->count > 1)
        visit_ended(&visitor, &(struct report_list){attempts->items, attempts->count - 1}, false);
    series_map_done(&visitor.visited);
    buffer_done(&visitor.scratch);
}
