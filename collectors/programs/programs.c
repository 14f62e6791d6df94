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
#include "kernel/perf/perf_failure.h"
#include "kernel/perf/perf_stream.h"

/* Usage whose program is in doubt is worth a remark from this much, and this share of the worker's. */
#define DOUBT_MIN_NS (100 * NS_PER_MS)
#define DOUBT_MIN_BYTES (1 << 20)
#define DOUBT_SHARE 10

#define UNSEEN "what processes used after their last sample is estimated, or has no name"
#define WHILE_DOWN "what was used while the agent was down is in no program and no step"

struct programs_options {
    bool record_arguments;
};

struct programs {
    struct record_table table;
    struct short_lived short_lived;
    struct peak_holder holder;
    bool resumed; /* after a restart of the agent */
    bool moved;   /* since the rows were last emitted */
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
    programs->resumed = earlier->measures.programs.count > 0;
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

/* The text is static, or is in `scratch`. */
static const char *cpu_reason(const struct programs *programs, struct error *scratch) {
    if (programs->table.events_lost && (programs->table.traced || programs->short_lived.exact))
        return "processes came faster than their events could be read, so some are not named; shorten "
               "--interval";
    if (programs->table.traced)
        return programs->resumed ? WHILE_DOWN : "the kernel tracer did not see some processes start or end";
    if (programs->resumed)
        return WHILE_DOWN ", and " UNSEEN;
    if (programs->short_lived.state == SHORT_LIVED_REFUSED) {
        struct perf_failure failure = perf_failure_of(programs->short_lived.refusal);
        error_format(scratch, 0, UNSEEN ", as %s; %s, or shorten --interval", failure.cause, failure.remedy);
        return scratch->text;
    }
    if (programs->short_lived.exact)
        return "before Linux 7.0, perf misses the system time of short processes; " LOADER_REMEDY;
    return programs->table.launched ? UNSEEN "; add --exact" : UNSEEN "; " LOADER_REMEDY;
}

static const char *io_reason(const struct programs *programs, const char *of_cpu) {
    if (programs->table.traced || programs->resumed)
        return of_cpu;
    return "only the kernel tracer sees what each process reads and writes after its last sample";
}

/* Is much of this amount in no program's row, or there only by an estimate? */
static bool is_in_doubt(const struct record_table *table, const struct program_map *rows,
                        enum program_field field, enum amount amount, int64_t total, int64_t least) {
    int64_t doubtful = total + table->estimated.of[amount];
    FOREACH (row, rows->items, rows->count)
        if (!program_is_remainder(row) || text_equal(row->key, PROGRAM_OTHERS))
            doubtful -= MAX(row->of[field], 0);
    return doubtful >= MAX(least, total / DOUBT_SHARE);
}

static void explain(const struct programs *programs, const struct program_map *rows, bool any_steps,
                    const struct snapshot *snapshot, struct emitter *out) {
    const struct record_table *table = &programs->table;
    const int64_t *total = snapshot->usage.of;
    /* With perf from the start, and no event lost, what is left is the last moments of processes that have a
     * name. */
    bool followed = !table->traced && perf_stream_has_whole_times() && programs->short_lived.exact &&
                    programs->short_lived.state != SHORT_LIVED_REFUSED && !table->events_lost;
    bool cpu = !followed &&
               is_in_doubt(table, rows, PROGRAM_CPU_NS, AMOUNT_CPU_NS, total[USAGE_CPU_NS], DOUBT_MIN_NS);
    bool io = is_in_doubt(table, rows, PROGRAM_READ_BYTES, AMOUNT_READ_BYTES, total[USAGE_READ_BYTES],
                          DOUBT_MIN_BYTES) ||
              is_in_doubt(table, rows, PROGRAM_WRITE_BYTES, AMOUNT_WRITE_BYTES, total[USAGE_WRITE_BYTES],
                          DOUBT_MIN_BYTES);
    struct error scratch;
    const char *of_cpu = cpu_reason(programs, &scratch);
    out->approximate(out, "programs", cpu ? of_cpu : NULL);
    out->approximate(out, "steps", cpu && any_steps ? of_cpu : NULL);
    out->approximate(out, "programs_io", io ? io_reason(programs, of_cpu) : NULL);
}

static void emit(struct programs *programs, const struct snapshot *snapshot, struct emitter *out) {
    struct record_table *table = &programs->table;
    CLEANUP(program_map_done) struct program_map rows = {0};
    CLEANUP(step_list_done) struct step_list steps = {0};
    program_map_merge(&rows, &table->rows);
    FOREACH (record, table->open.items, table->open.count)
        rows_add(&rows, *record);
    step_table_list(&table->steps, table->open.items, table->open.count, snapshot, &steps);
    explain(programs, &rows, steps.count > 0, snapshot, out);
    out->breakdown(out, &(struct breakdown){table->command, &rows, &steps, &programs->holder.peak});
}

static int programs_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                           UNUSED struct error *error) {
    struct programs *programs = state;
    struct record_table *table = &programs->table;
    table->steps.began_ns = snapshot->began_ns;
    table->steps.now_ns = snapshot->now_ns;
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
