#include "collectors/programs/step_table.h"

#include <assert.h>
#include <string.h>
#include <utlist.h>

#include "collectors/process/footprint_sums.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"

/* Start times in /proc are in ticks, and each agent converts them anew. */
#define SAME_START_MS 25

/* A step that some record is still part of. */
struct open_step {
    struct open_step *next, *prev;
    struct open_step *outer;      /* the step a level up that it is part of */
    struct program_record *first; /* NULL once that has ended */
    char *command;                /* interned; from then on */
    struct report_exit exit;
    int8_t level;
    bool io_known, end_is_guessed;
    unsigned records, living;
    int64_t started_ns, ended_ns;
    int64_t footprint_bytes, footprint_peak_bytes;
    struct amounts credited, used;
};

struct step_levels {
    struct open_step *open;
    struct step_list ended[STEP_LEVELS];
    const struct program_record *holders[STEP_LEVELS]; /* whose children the steps are; NULL once ended */
    bool looked_through[STEP_LEVELS];                  /* as the holder was last seen */
    int8_t depth;                                      /* the levels from this one down have been given up */
    struct step_list earlier;                          /* from before a restart */
    struct guessed_end {
        int64_t start_ms;
        int64_t gone_ns;    /* the sample that found it gone, or 0 */
    } guessed[STEP_LEVELS]; /* of the last step to end, if its shell had yet to do the next thing */
};

static struct step_levels *ensure_levels(struct step_table *table) {
    if (!table->levels) {
        table->levels = NEW(struct step_levels);
        table->levels->depth = STEP_LEVELS;
    }
    return table->levels;
}

static void close_step(struct step_levels *levels, struct open_step *step) {
    DL_DELETE(levels->open, step);
    intern_release(step->command);
    free(step);
}

void step_table_done(struct step_table *table) {
    assert(table);
    struct step_levels *levels = table->levels;
    if (!levels)
        return;
    while (levels->open)
        close_step(levels, levels->open); // NOLINT(clang-analyzer-unix.Malloc): DL_DELETE moves the head
    FOREACH (list, levels->ended, STEP_LEVELS)
        step_list_done(list);
    step_list_done(&levels->earlier);
    free(levels);
}

void step_table_resume(struct step_table *table, const struct step_list *earlier) {
    assert(table && earlier);
    if (earlier->count > 0)
        step_list_merge(&ensure_levels(table)->earlier, earlier);
}

static int64_t start_ms(const struct step_table *table, const struct open_step *step) {
    return MAX(step->started_ns - table->began_ns, 0) / NS_PER_MS;
}

/* Returns true if the step was reported before a restart, and now goes on from those figures. */
static bool continue_earlier(struct step_table *table, struct open_step *step) {
    struct step_list *earlier = &table->levels->earlier;
    struct step *found = NULL;
    int64_t least_ms = SAME_START_MS;
    FOREACH (each, earlier->items, earlier->count) {
        int64_t distance_ms = labs(each->of[STEP_START_MS] - start_ms(table, step));
        if (each->running && distance_ms < least_ms) {
            found = each;
            least_ms = distance_ms;
        }
    }
    if (!found)
        return false;
    step->started_ns = table->began_ns + found->of[STEP_START_MS] * NS_PER_MS;
    step->credited = (struct amounts){{MAX(found->of[STEP_CPU_NS], 0), MAX(found->of[STEP_READ_BYTES], 0),
                                       MAX(found->of[STEP_WRITE_BYTES], 0)}};
    step->footprint_peak_bytes = MAX(found->of[STEP_FOOTPRINT_PEAK_BYTES], 0);
    intern_release(found->command);
    memmove(found, found + 1, (size_t)(earlier->items + --earlier->count - found) * sizeof(*found));
    return true;
}

static bool holds_steps(const struct step_table *table, const struct program_record *record) {
    return record->step_level >= 0 && (!table->levels || record->step_level < table->levels->depth);
}

/* The level is known to have more than one step, so those below it will never be shown. */
static void give_up_below(struct step_levels *levels, int8_t level) {
    for (; levels->depth > level + 1; levels->depth--)
        step_list_done(&levels->ended[levels->depth - 1]);
}

/* A sample can fall between a step's end and the shell's next move. The step then seems to have ended at some
 * moment of the interval before, until that move shows that it had only just ended. */
static void correct_guessed_ends(struct step_table *table, int from_level, int64_t move_ns) {
    for (int level = from_level; level < table->levels->depth; level++) {
        struct guessed_end guessed = TAKE_VALUE(table->levels->guessed[level], (struct guessed_end){0});
        if (guessed.gone_ns == 0 || move_ns > guessed.gone_ns + SHELL_PAUSE_MAX_NS)
            continue;
        int64_t ended_ms = (MIN(move_ns, guessed.gone_ns) - table->began_ns) / NS_PER_MS;
        struct step_list *ended = &table->levels->ended[level];
        FOREACH (step, ended->items, ended->count)
            if (step->of[STEP_START_MS] == guessed.start_ms)
                step->of[STEP_ELAPSED_MS] = MAX(step->of[STEP_ELAPSED_MS], ended_ms - guessed.start_ms);
    }
}

static struct open_step *open_step(struct step_table *table, const struct program_record *holder,
                                   struct program_record *first, int64_t started_ns) {
    struct open_step *step = NEW(struct open_step);
    *step = (struct open_step){
        .outer = holder->step, .first = first, .level = holder->step_level, .started_ns = started_ns};
    DL_APPEND(ensure_levels(table)->open, step);
    correct_guessed_ends(table, holder->step_level, started_ns);
    return step;
}

void step_table_join(struct step_table *table, struct program_record *record) {
    assert(table && record && record->parent);
    const struct program_record *parent = record->parent;
    record->step = parent->step;
    if (holds_steps(table, parent)) {
        record->step = open_step(table, parent, record, record->started_ns);
        struct step_levels *levels = table->levels;
        levels->holders[parent->step_level] = parent;
        bool after_earlier = levels->earlier.count > 0 &&
                             start_ms(table, record->step) > levels->earlier.items[0].of[STEP_START_MS];
        if (continue_earlier(table, record->step) || after_earlier || parent->children > 1)
            give_up_below(levels, parent->step_level);
        record->step_level = (int8_t)(parent->step_level + 1);
    }
    for (struct open_step *step = record->step; step; step = step->outer)
        step->records++;
}

bool step_table_exec_begins_step(const struct step_table *table, const struct program_record *record) {
    assert(table && record);
    return holds_steps(table, record) && table->levels && record->name.shell && record->children > 0;
}

void step_table_begin_at_exec(struct step_table *table, struct program_record *record, int64_t time_ns) {
    assert(table && record);
    give_up_below(table->levels, record->step_level);
    record->step = open_step(table, record, record, time_ns);
    record->step->records = 1;
    record->step_level = -1;
}

void step_table_credit(const struct program_record *record, struct amounts amounts) {
    assert(record);
    for (struct open_step *step = record->step; step; step = step->outer) {
        amounts_add(&step->credited, amounts);
        step->io_known |= record->io_known;
    }
}

static struct step describe(const struct step_table *table, const struct open_step *step, struct amounts used,
                            int64_t until_ns) {
    int64_t began_ms = start_ms(table, step);
    return (struct step){
        .command = step->first ? (char *)record_command(step->first) : step->command,
        .of = {[STEP_START_MS] = began_ms,
               [STEP_ELAPSED_MS] = MAX((until_ns - table->began_ns) / NS_PER_MS - began_ms, 0),
               [STEP_CPU_NS] = used.of[AMOUNT_CPU_NS],
               [STEP_FOOTPRINT_PEAK_BYTES] = step->footprint_peak_bytes ?: FIGURE_ABSENT,
               [STEP_READ_BYTES] = step->io_known ? used.of[AMOUNT_READ_BYTES] : FIGURE_ABSENT,
               [STEP_WRITE_BYTES] = step->io_known ? used.of[AMOUNT_WRITE_BYTES] : FIGURE_ABSENT},
        .exit = step->exit,
    };
}

static void end_step(struct step_table *table, struct open_step *step) {
    struct step_levels *levels = table->levels;
    assert(levels);
    if (step->level < levels->depth) {
        struct step_list *ended = &levels->ended[step->level];
        struct step done = describe(table, step, step->credited, step->ended_ns);
        step_list_add(ended, &done);
        levels->guessed[step->level] =
            (struct guessed_end){done.of[STEP_START_MS], step->end_is_guessed ? table->now_ns : 0};
        if (ended->count >= (size_t)2 * STEPS_KEPT)
            step_list_trim(ended, STEPS_KEPT);
    }
    close_step(levels, step);
}

static bool is_looked_through(struct step_levels *levels, int level) {
    const struct program_record *holder = levels->holders[level];
    if (holder)
        levels->looked_through[level] =
            (holder->name.shell || holder->name.launcher) && holder->children == 1;
    return levels->looked_through[level];
}

void step_table_leave(struct step_table *table, struct program_record *record) {
    assert(table && record);
    for (int level = 0; table->levels && level < STEP_LEVELS; level++) {
        if (table->levels->holders[level] == record) {
            is_looked_through(table->levels, level);
            table->levels->holders[level] = NULL;
            if (!record->end_is_guessed)
                correct_guessed_ends(table, level, record->ended_ns);
        }
    }
    for (struct open_step *step = record->step, *outer; step; step = outer) {
        outer = step->outer;
        if (record->ended_ns >= step->ended_ns) {
            step->ended_ns = record->ended_ns;
            step->end_is_guessed = record->end_is_guessed;
        }
        step->footprint_peak_bytes = MAX(step->footprint_peak_bytes, record->footprint_peak_bytes);
        if (step->first == record) {
            step->command = intern(record_command(record));
            step->exit = record->exit;
            step->first = NULL;
        }
        if (--step->records == 0)
            end_step(table, step);
    }
}

/* Sums count shared pages more than once, and lack files on tmpfs. So a step that runs alone gets all of the
 * worker's footprint that the processes outside it do not hold. */
void step_table_sample(struct step_table *table, const struct snapshot *snapshot) {
    assert(table && snapshot);
    struct open_step *step, *open = table->levels ? table->levels->open : NULL;
    DL_FOREACH (open, step)
        step->footprint_bytes = step->living = 0;
    int64_t all_bytes = 0;
    unsigned running[STEP_LEVELS] = {0};
    FOREACH (each, snapshot->processes, open ? snapshot->count : 0) {
        const struct process *process = *each;
        int64_t bytes = process_private_bytes(process) + process->memory->shared_bytes;
        all_bytes += bytes;
        for (step = process->program->record->step; step; step = step->outer) {
            step->footprint_bytes += bytes;
            step->footprint_peak_bytes =
                MAX(step->footprint_peak_bytes, process->program->record->footprint_peak_bytes);
            running[step->level] += step->living++ == 0;
        }
    }
    DL_FOREACH (open, step) {
        int64_t bytes = step->living > 0 && running[step->level] == 1
                            ? snapshot->footprint_bytes - (all_bytes - step->footprint_bytes)
                            : MIN(step->footprint_bytes, snapshot->footprint_bytes);
        step->footprint_peak_bytes = MAX(step->footprint_peak_bytes, bytes);
    }
}

static bool has_steps(const struct step_levels *levels, int level) {
    for (const struct open_step *step = levels->open; step; step = step->next)
        if (step->level == level)
            return true;
    return levels->ended[level].count > 0;
}

static void add_uncredited(struct step_levels *levels, struct program_record *const *records, size_t count) {
    for (struct open_step *step = levels->open; step; step = step->next)
        step->used = step->credited;
    FOREACH (record, records, count) {
        for (struct open_step *step = (*record)->step; step; step = step->outer) {
            amounts_add(&step->used, record_used(*record));
            amounts_add(&step->used, record_unseen(*record));
            step->io_known |= (*record)->io_known;
        }
    }
}

void step_table_list(struct step_table *table, struct program_record *const *records, size_t count,
                     const struct snapshot *snapshot, struct step_list *ret) {
    assert(table && snapshot && ret);
    struct step_levels *levels = table->levels;
    if (!levels)
        return;
    int level = 0;
    while (level + 1 < levels->depth && is_looked_through(levels, level) && has_steps(levels, level + 1))
        level++;
    /* One that no process has taken over ended while no agent watched. */
    FOREACH (step, levels->earlier.items, levels->earlier.count)
        step->running = false;
    step_list_merge(ret, &levels->earlier);
    step_list_merge(ret, &levels->ended[level]);
    add_uncredited(levels, records, count);
    for (const struct open_step *step = levels->open; step; step = step->next) {
        if (step->level == level) {
            struct step running = describe(table, step, step->used, snapshot->now_ns);
            running.running = true;
            step_list_add(ret, &running);
        }
    }
    step_list_trim(ret, STEPS_KEPT);
    /* A high-water mark has mapped files in it, which the worker's own peak has been cleared of. */
    FOREACH (step, ret->items, snapshot->footprint_peak_bytes > 0 ? ret->count : 0)
        step->of[STEP_FOOTPRINT_PEAK_BYTES] =
            MIN(step->of[STEP_FOOTPRINT_PEAK_BYTES], snapshot->footprint_peak_bytes);
}
