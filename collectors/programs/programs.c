/* Which program used the worker's CPU time, memory and I/O, and in which step. docs/programs.md has the
 * method. */
#include "collectors/collector.h"
#include "collectors/programs/command_line.h"
#include "collectors/programs/peak_holder.h"
#include "collectors/programs/rows.h"
#include "collectors/programs/settle.h"
#include "collectors/programs/short_lived.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "kernel/bpf/loader.h"

/* CPU time without a name is worth a remark from this much, and this share of the worker's. */
#define UNNAMED_MIN_NS (100 * NS_PER_MS)
#define UNNAMED_SHARE 10

#define UNNAMED "processes that ended between two samples are not named"

struct programs_options {
    bool record_arguments;
};

struct programs {
    struct record_table table;
    struct short_lived short_lived;
    struct peak_holder holder;
    bool moved; /* since the rows were last emitted */
};

/* Under `run`: the command as it was typed, for a root that ends before it can be asked. */
static struct program_name launched;

static int programs_prepare(const struct collector_context *context, UNUSED struct error *error) {
    launched = program_name_of(basename(context->argv[0]));
    CLEANUP(buffer_done) struct buffer words = {0};
    for (char *const *word = context->argv; *word; word++)
        buffer_append(&words, *word, strlen(*word) + 1);
    if (((const struct programs_options *)context->options)->record_arguments)
        launched.arguments = intern_take(command_line_join(words.data, words.length, NAMING_ARGUMENTS_MAX));
    return 0;
}

static int programs_open(const struct collector_context *context, void **ret_state,
                         UNUSED struct error *error) {
    const struct programs_options *options = context->options;
    const struct report *earlier = context->report;
    struct programs *programs = *ret_state = NEW(struct programs);
    programs->table = (struct record_table){
        .traced = context->tracer,
        .launched = context->launched ? &launched : NULL,
        .with_arguments = options->record_arguments,
        .numbered_ms = earlier->measures.programs.count > 0 ? MAX(earlier->elapsed_ms, 1) : 0,
        .command = intern(earlier->command ?: launched.arguments ?: launched.program),
    };
    programs->short_lived.exact = context->exact;
    program_map_merge(&programs->table.rows, &earlier->measures.programs);
    FOREACH (row, programs->table.rows.items, programs->table.rows.count)
        row->of[PROGRAM_RUNNING] = row->of[PROGRAM_RSS_BYTES] = FIGURE_ABSENT;
    step_table_resume(&programs->table.steps, &earlier->steps);

    const struct value *peak = series_map_get(&earlier->measures.peaks, "footprint_peak_bytes");
    int64_t peak_bytes = peak ? value_to_integer(*peak) : 0;
    programs->holder = (struct peak_holder){
        {intern(earlier->memory_peak.program), earlier->memory_peak.at_ms}, peak_bytes, peak_bytes};
    return 0;
}

static void programs_close(void *state) {
    struct programs *programs = state;
    short_lived_done(&programs->short_lived);
    record_table_done(&programs->table);
    intern_release(programs->holder.peak.program);
    free(programs);
}

static void programs_forget(void *state, const struct process *process, UNUSED struct emitter *out) {
    record_table_forget(&((struct programs *)state)->table, process);
}

static const char *remedy(const struct programs *programs) {
    if (programs->short_lived.state == SHORT_LIVED_REFUSED)
        return UNNAMED
            ", as perf is not allowed; set kernel.perf_event_paranoid to 2 or less, or shorten --interval";
    if (programs->table.traced || programs->short_lived.exact)
        return "processes came faster than their events could be read, so some are not named; shorten "
               "--interval";
    return programs->table.launched ? UNNAMED "; add --exact" : UNNAMED "; " LOADER_REMEDY;
}

static const char *why_unnamed(const struct programs *programs, const struct program_map *rows,
                               const struct snapshot *snapshot) {
    int64_t total_ns = snapshot->usage.of[USAGE_CPU_NS], unnamed_ns = total_ns;
    FOREACH (row, rows->items, rows->count)
        if (!program_is_remainder(row) || text_equal(row->key, PROGRAM_OTHERS))
            unnamed_ns -= row->of[PROGRAM_CPU_NS];
    /* With events from the start, and none lost, what is left is the last moments of processes that have a
     * name. */
    bool all_named = (programs->table.traced || programs->short_lived.exact) &&
                     !programs->table.events_lost && programs->short_lived.state != SHORT_LIVED_REFUSED &&
                     !snapshot->events_lost;
    return !all_named && unnamed_ns >= MAX(UNNAMED_MIN_NS, total_ns / UNNAMED_SHARE) ? remedy(programs)
                                                                                     : NULL;
}

static void emit(struct programs *programs, const struct snapshot *snapshot, struct emitter *out) {
    struct record_table *table = &programs->table;
    CLEANUP(program_map_done) struct program_map rows = {0};
    CLEANUP(step_list_done) struct step_list steps = {0};
    program_map_merge(&rows, &table->rows);
    FOREACH (record, table->open.items, table->open.count)
        rows_add(&rows, *record);
    out->approximate(out, "programs", why_unnamed(programs, &rows, snapshot));
    step_table_list(&table->steps, table->open.items, table->open.count, snapshot, &steps);
    out->breakdown(out, &(struct breakdown){table->command, &rows, &steps, &programs->holder.peak});
}

static int programs_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                           UNUSED struct error *error) {
    struct programs *programs = state;
    struct record_table *table = &programs->table;
    table->steps.began_ns = snapshot->began_ns;
    table->events_lost |= snapshot->events_lost;
    FOREACH (event, snapshot->events, snapshot->event_count)
        record_table_apply(table, event, snapshot->fenced);
    short_lived_read(&programs->short_lived, table, snapshot);
    programs->moved |= snapshot->changed || snapshot->final || table->unsettled;

    record_table_sample(table, snapshot);
    peak_holder_sample(&programs->holder, table, snapshot);
    settle_ended(table, snapshot);
    if (snapshot->changed || !snapshot->previous_ns) {
        step_table_sample(&table->steps, snapshot);
        short_lived_extend(&programs->short_lived, table, snapshot);
    }
    if (snapshot->reporting && TAKE_VALUE(programs->moved, false))
        emit(programs, snapshot, out);
    return table->unsettled || programs->moved ? 0 : COLLECTOR_IDLE;
}

const struct collector collector_programs = {
    .name = "programs",
    .help = "usage by program and by step",
    .series = (const char *const[]){NULL},
    .needs = NEEDS_MEMORY | NEEDS_HIGH_WATER | NEEDS_IO,
    .options =
        (const struct config_field[]){
            {"record_arguments", CONFIG_BOOL, offsetof(struct programs_options, record_arguments), NULL,
             "Put the arguments of the command and of each step in reports, secrets included"},
            {0},
        },
    .options_size = sizeof(struct programs_options),
    .prepare = programs_prepare,
    .open = programs_open,
    .sample = programs_sample,
    .forget = programs_forget,
    .close = programs_close,
};
