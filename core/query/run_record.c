#include "core/query/run_record.h"

#include <assert.h>
#include <uthash.h>

#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/text.h"
#include "core/model/run_address.h"
#include "core/query/run_summary.h"

/* Workers may each have steps of their own. These many are looked at, and STEPS_KEPT of them are kept. */
#define STEP_CANDIDATES_MAX 64

struct share_entry {
    UT_hash_handle hh;
    struct usage_share share;
};

/* The entries of a map on which all that were added agree. */
struct agreement {
    struct text_map agreed, disputed;
};

struct run_recorder {
    struct run_record record;
    struct run_summarizer *summarizer; /* only counts the workers */
    struct totals *totals;
    int64_t ended_ms;
    struct agreement labels, scheduler;
    struct share_entry *shares; /* a table, by tags */
    struct buffer tags;
    size_t step_count;
    struct named_step {
        uint32_t name;
        struct step step;
    } steps[STEP_CANDIDATES_MAX];
};

void run_changes_done(struct run_changes *changes) {
    assert(changes);
    FOREACH (change, changes->items, changes->count) {
        free(change->step);
        free(change->cause);
    }
    free(changes->items);
    *changes = (struct run_changes){0};
}

void run_record_done(struct run_record *record) {
    assert(record);
    struct run_outline *outline = &record->outline;
    run_place_done(&outline->place);
    free(outline->array_id);
    FOREACH (share, outline->shares.items, outline->shares.count)
        free((char *)share->tags);
    free(outline->shares.items);
    text_map_done(&record->labels);
    text_map_done(&record->scheduler);
    measures_done(&record->totals);
    step_list_done(&record->steps);
    run_changes_done(&record->changes);
    *record = (struct run_record){0};
}

void run_record_list_done(struct run_record_list *list) {
    assert(list);
    FOREACH (record, list->items, list->count)
        run_record_done(record);
    free(list->items);
    *list = (struct run_record_list){0};
}

char *run_record_ref(const struct run_record *record) {
    assert(record);
    const struct run_place *place = &record->outline.place;
    if (record->tasks > 0)
        return run_address_of_array(place->job, place->run_id);
    return *place->run_id ? run_address(place->job, place->run_id)
                          : run_address_of_start(place->job, place->started_ms);
}

int64_t run_record_worker_count(const struct run_record *record) {
    assert(record);
    int64_t count = 0;
    FOREACH (workers, record->workers, STANDINGS)
        count = saturating_add(count, *workers);
    return count;
}

bool run_record_was_retried(const struct run_record *record) {
    assert(record);
    return record->attempts > run_record_worker_count(record);
}

static int64_t whole_or_absent(double figure) {
    return figure >= 0 ? value_to_integer(value_real(figure)) : FIGURE_ABSENT;
}

void run_record_derive_figures(struct run_record *record) {
    assert(record);
    struct run_figures *figures = &record->outline.figures;
    const struct value *cpu_ns = series_map_get(&record->totals.counters, "cpu_ns");
    figures->of[RUN_CPU_NS] = cpu_ns ? value_to_integer(*cpu_ns) : FIGURE_ABSENT;
    figures->of[RUN_MEMORY_PEAK_BYTES] = whole_or_absent(figure_memory_peak(&record->totals).bytes);
    figures->state = STANDING_EXITED;
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        if (record->workers[standing] > 0)
            figures->state = run_state_of_both(figures->state, standing);
    FOREACH (step, record->steps.items, record->steps.count)
        run_figures_add_step(figures, (struct step_time){step_name_hash(&record->steps, step),
                                                         step->of[STEP_ELAPSED_MS], step->of[STEP_CPU_NS]});
}

struct run_recorder *run_recorder_new(const struct run_place *place, const char *array_id) {
    assert(place);
    struct run_recorder *recorder = NEW(struct run_recorder);
    recorder->record.outline = (struct run_outline){
        {xstrdup(place->job), xstrdup(place->run_id), place->rank_ms, place->started_ms}, xstrdup(array_id)};
    recorder->summarizer = run_summarizer_new(place->job, place->run_id);
    recorder->totals = totals_new();
    recorder->ended_ms = place->started_ms;
    return recorder;
}

static void agreement_add(struct agreement *agreement, const struct text_map *map) {
    FOREACH (entry, map->items, map->count) {
        const char *value = text_map_get(&agreement->agreed, entry->key);
        if (text_equal(value, entry->value) || text_map_get(&agreement->disputed, entry->key))
            continue;
        if (value) {
            text_map_set(&agreement->disputed, entry->key, "");
            text_map_remove(&agreement->agreed, entry->key);
        } else if (agreement->agreed.count + agreement->disputed.count < REPORT_LABELS_MAX) {
            text_map_set(&agreement->agreed, entry->key, entry->value);
        }
    }
}

static void add_step(struct run_recorder *recorder, uint32_t name, const struct step *step) {
    struct named_step *rival = NULL;
    FOREACH (kept, recorder->steps, recorder->step_count) {
        if (!rival || kept->name == name || kept->step.of[STEP_ELAPSED_MS] < rival->step.of[STEP_ELAPSED_MS])
            rival = kept;
        if (kept->name == name)
            break;
    }
    if (!rival || (rival->name != name && recorder->step_count < STEP_CANDIDATES_MAX))
        rival = &recorder->steps[recorder->step_count++];
    else if (step->of[STEP_ELAPSED_MS] <= rival->step.of[STEP_ELAPSED_MS])
        return;
    intern_release(rival->step.command);
    *rival = (struct named_step){name, *step};
    rival->step.command = intern(step->command);
}

static void add_details(struct run_recorder *recorder, const struct text_map *labels,
                        const struct text_map *scheduler, const struct step_list *steps) {
    agreement_add(&recorder->labels, labels);
    agreement_add(&recorder->scheduler, scheduler);
    FOREACH (step, steps->items, steps->count)
        add_step(recorder, step_name_hash(steps, step), step);
}

static void add_times(struct run_recorder *recorder, int64_t started_ms, int64_t elapsed_ms,
                      int64_t time_ms) {
    struct run_figures *figures = &recorder->record.outline.figures;
    recorder->ended_ms = MAX(recorder->ended_ms, saturating_add(started_ms, elapsed_ms));
    figures->time_ms = MAX(figures->time_ms, time_ms);
}

static void add_share(struct run_recorder *recorder, const struct report *report) {
    struct buffer *tags = &recorder->tags;
    buffer_truncate(tags, 0);
    buffer_puts(tags, "");
    usage_tags_write(report, tags);
    struct share_entry *entry;
    HASH_FIND(hh, recorder->shares, tags->data, tags->length, entry);
    if (!entry) {
        entry = NEW(struct share_entry);
        entry->share.tags = memcpy(xcalloc(tags->length + 1, 1), tags->data, tags->length);
        entry->share.tags_length = tags->length;
        HASH_ADD_KEYPTR(hh, recorder->shares, entry->share.tags, tags->length, entry);
    }
    struct run_usage usage = run_usage_of(report);
    run_usage_add(&entry->share.usage, &usage);
    run_usage_add(&recorder->record.usage, &usage);
}

void run_recorder_add(struct run_recorder *recorder, const struct report *report, bool enclosed) {
    assert(recorder && report);
    run_summarizer_add(recorder->summarizer, report, true);
    add_times(recorder, report->started_ms, MAX(whole_or_absent(figure_elapsed_ms(report)), 0),
              report->time_ms);
    if (enclosed)
        return;
    totals_add(recorder->totals, report->state, &report->measures);
    add_details(recorder, &report->labels, &report->scheduler, &report->steps);
    add_share(recorder, report);
}

void run_recorder_add_task(struct run_recorder *recorder, const struct run_record *task) {
    assert(recorder && task);
    struct run_record *array = &recorder->record;
    const struct run_figures *figures = &task->outline.figures;
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        array->workers[standing] = saturating_add(array->workers[standing], task->workers[standing]);
    array->attempts = saturating_add(array->attempts, task->attempts);
    array->tasks++;
    array->summary_only |= task->summary_only;
    run_usage_add(&array->usage, &task->usage);
    add_times(recorder, task->outline.place.started_ms, figures->of[RUN_ELAPSED_MS], figures->time_ms);
    totals_add(recorder->totals, figures->state == STANDING_RUNNING ? REPORT_RUNNING : REPORT_EXITED,
               &task->totals);
    add_details(recorder, &task->labels, &task->scheduler, &task->steps);
}

static void finish_shares(struct run_recorder *recorder) {
    struct share_entry *entry = recorder->shares;
    HASH_CLEAR(hh, recorder->shares);
    for (struct share_entry *next; entry; entry = next) {
        next = entry->hh.next;
        APPEND(&recorder->record.outline.shares, entry->share);
        free(entry);
    }
    buffer_done(&recorder->tags);
}

struct run_record run_recorder_finish(struct run_recorder *recorder) {
    assert(recorder);
    struct run_record *record = &recorder->record;
    CLEANUP(run_summary_done) struct run_summary counted = run_summarizer_finish(recorder->summarizer);
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        record->workers[standing] += counted.workers[standing];
    record->attempts += counted.attempts;

    /* These texts would be most of a record, and are the same in every run. */
    totals_finish(recorder->totals, &record->totals);
    text_map_done(&record->totals.help);
    text_map_done(&record->totals.unavailable);

    record->labels = recorder->labels.agreed;
    record->scheduler = recorder->scheduler.agreed;
    text_map_done(&recorder->labels.disputed);
    text_map_done(&recorder->scheduler.disputed);
    FOREACH (kept, recorder->steps, recorder->step_count) {
        step_list_add(&record->steps, &kept->step);
        intern_release(kept->step.command);
    }
    step_list_trim(&record->steps, STEPS_KEPT);
    finish_shares(recorder);
    record->outline.figures.of[RUN_ELAPSED_MS] = recorder->ended_ms - record->outline.place.started_ms;
    run_record_derive_figures(record);

    struct run_record finished = *record;
    free(recorder);
    return finished;
}

struct run_record run_record_of(const struct run_place *place, const char *array_id,
                                const struct report_list *run) {
    assert(place && run);
    CLEANUP(report_view_done) struct report_list outermost = {0};
    group_outermost(run, &outermost);
    struct run_recorder *recorder = run_recorder_new(place, array_id);
    size_t next = 0;
    FOREACH (report, run->items, run->count) {
        bool counted = next < outermost.count && outermost.items[next] == *report;
        next += counted;
        run_recorder_add(recorder, *report, !counted);
    }
    return run_recorder_finish(recorder);
}
