/* Makes, names and ends records. rows.c turns them into rows. */
#include "collectors/programs/record_table.h"

#include <assert.h>
#include <stdio.h>

#include "collectors/programs/rows.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "kernel/bpf/shared.h"
#include "kernel/procfs/reader.h"

/* The kernel tracer tells of an end when the kernel frees the process, which can take a while. */
#define END_WAIT_NS (2 * NS_PER_S)

/* Before a report, names are waited for this long in all. */
#define NAMING_WAIT_NS (5 * NS_PER_MS)

/* What a process used before an exec goes to the new program, unless it is this much. */
#define OWN_ROW_CPU_NS (20 * NS_PER_MS)
#define OWN_ROW_BYTES (1 << 20)

/* More than an exec puts on the stack below the arguments, and far less than stacks differ by chance. */
#define STACK_SETUP_BYTES (1 << 20)

void record_table_done(struct record_table *table) {
    assert(table && table->ended.count == 0);
    FOREACH (record, table->open.items, table->open.count)
        record_free(*record);
    free(table->open.items);
    free(table->ended.items);
    program_map_done(&table->rows);
    step_table_done(&table->steps);
    intern_release(table->command);
}

/* Where the PID is, or belongs. */
static size_t place_of(const struct record_table *table, pid_t pid) {
    size_t low = 0, high = table->open.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->open.items[middle]->pid < pid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct program_record *find(const struct record_table *table, pid_t pid) {
    size_t place = place_of(table, pid);
    return place < table->open.count && table->open.items[place]->pid == pid ? table->open.items[place]
                                                                             : NULL;
}

static void note_child(struct program_record *parent, struct program_record *child) {
    /* If it has reaped one already, this one is not its first. */
    parent->children = MAX(parent->children, parent->children_faults > 0) + 1;
    parent->only_child = parent->children == 1 ? child : NULL;
    intern_replace(&parent->only_child_command, NULL);
}

/* A record that has the same PID is of a process that has ended. */
static struct program_record *add(struct record_table *table, pid_t pid, struct program_record *parent,
                                  int64_t started_ns) {
    struct program_record *record = NEW(struct program_record), *older = find(table, pid);
    *record = (struct program_record){.pid = pid,
                                      .order = ++table->made,
                                      .parent = parent,
                                      .started_ns = started_ns,
                                      .step_level = -1,
                                      .forked = true};
    size_t place = place_of(table, pid);
    if (older) {
        older->ended_ns = older->ended_ns ?: started_ns;
        APPEND(&table->ended, older);
    } else {
        APPEND(&table->open, NULL);
        memmove(table->open.items + place + 1, table->open.items + place,
                (table->open.count - 1 - place) * sizeof(record));
    }
    table->open.items[place] = record;
    table->births++;
    table->unsettled = true;

    if (parent) {
        record->name = program_name_copy(&parent->name);
        note_child(parent, record);
        if (parent->next_child_ns <= table->previous_ns || started_ns < parent->next_child_ns)
            parent->next_child_ns = started_ns;
        record->awaits_parents_name = parent->naming != NULL;
        record->under_perf = parent->under_perf;
        step_table_join(&table->steps, record);
    }
    return record;
}

static void take_name(struct record_table *table, struct program_record *record, int64_t deadline_ns) {
    if (record->naming && naming_finish(record->naming, deadline_ns, &record->name))
        naming_free(TAKE_POINTER(record->naming));
    if (record->awaits_parents_name && record->forked && record->parent && !record->parent->naming) {
        program_name_done(&record->name);
        record->name = program_name_copy(&record->parent->name);
        record->awaits_parents_name = false;
    }
    bool better =
        !table->command ||
        (!record->forked && (!table->with_arguments || (record->name.arguments && !table->launched)));
    if (record == table->root && record->step_level == 0 && better && record->name.program)
        intern_replace(&table->command, record->name.arguments ?: record->name.program);
}

static void note_exec(struct record_table *table, struct program_record *record, int64_t time_ns) {
    struct amounts used = record_used(record);
    /* One sample can read a shell before its own exec, and yet find its first child. */
    bool begins_step =
        (!record->forked || record->followed) && step_table_exec_begins_step(&table->steps, record);
    take_name(table, record, 0);
    if (begins_step || used.of[AMOUNT_CPU_NS] >= OWN_ROW_CPU_NS ||
        used.of[AMOUNT_READ_BYTES] + used.of[AMOUNT_WRITE_BYTES] >= OWN_ROW_BYTES) {
        rows_credit(&table->rows, record);
        record->numbered = false;
    }
    if (begins_step)
        step_table_begin_at_exec(&table->steps, record, time_ns);
    record->rss_peak_bytes = record->footprint_peak_bytes = 0;
    record->forked = false;
    naming_free(TAKE_POINTER(record->naming));
}

static void rename_to(struct program_record *record, const char *kernel_name) {
    program_name_done(&record->name);
    record->name = program_name_of(kernel_name);
    record->inspected = false;
    snprintf(record->kernel_name, sizeof(record->kernel_name), "%s", kernel_name);
}

static void end_at(struct program_record *record, int64_t time_ns) {
    record->ended_ns = time_ns;
    record->end_is_timed = true;
    record->end_is_guessed = false;
}

static void apply_fork(struct record_table *table, const struct process_event *event) {
    struct program_record *record = find(table, event->pid), *parent = find(table, event->parent);
    if (!record || !record->process) {
        if (!parent || parent->end_is_timed)
            return;
        record = add(table, event->pid, parent, event->time_ns);
    }
    record->followed = true;
    record->threads = 1;
    record->expires_ns = event->time_ns + END_WAIT_NS;
}

static void apply_end(struct program_record *record, const struct process_event *event) {
    if (record->started_ns > event->time_ns)
        return;
    amounts_raise(&record->own, (struct amounts){{event->cpu_ns, event->read_bytes, event->write_bytes}});
    record->io_known = record->io_is_whole = true;
    record_raise_peak(record, event->rss_peak_bytes);
    if (event->status >= 0)
        record->exit = report_exit_of(event->status);
    record->ended_ns = event->time_ns;
    record->end_is_timed = event->kind == PROCESS_ENDED;
    record->expires_ns = event->time_ns + END_WAIT_NS;
}

void record_table_apply(struct record_table *table, const struct process_event *event, bool fenced) {
    assert(table && event);
    table->unsettled = true;
    if (event->kind == PROCESS_FORKED) {
        apply_fork(table, event);
        return;
    }
    struct program_record *record = find(table, event->pid);
    if (record && record->followed && event->kind == PROCESS_THREAD_USED) {
        record->threads_cpu_ns += event->cpu_ns;
        record->own.of[AMOUNT_CPU_NS] = MAX(record->own.of[AMOUNT_CPU_NS], record->threads_cpu_ns);
        return;
    }
    if (!record || record->end_is_timed)
        return;
    if (event->kind == PROCESS_EXITED || event->kind == PROCESS_ENDED) {
        apply_end(record, event);
    } else if (event->kind == PROCESS_EXECUTED) {
        note_exec(table, record, event->time_ns);
        rename_to(record, event->name);
        record->executed_ns = event->time_ns;
        /* Another agent counts it and all below it. Their events will find no parent. */
        if (fenced && text_equal(event->name, AGENT_PROCESS_NAME) && !table->traced)
            end_at(record, event->time_ns);
    } else if (event->kind == PROCESS_THREAD_BEGAN) {
        record->threads++;
        table->births++;
    } else if (record->followed && --record->threads == 0) {
        end_at(record, event->time_ns);
    }
}

void record_table_forget(struct record_table *table, const struct process *process) {
    assert(table && process);
    struct program_record *record = TAKE_POINTER(process->program->record);
    if (!record)
        return;
    record_read(record, process, !table->traced);
    record->process = NULL;
    record->expires_ns = table->traced ? clock_monotonic_ns() + END_WAIT_NS : 0;
    table->unsettled = true;
}

/* For what happened at an unknown moment of the last interval. */
static int64_t mid_interval_ns(const struct snapshot *snapshot) {
    return snapshot->previous_ns ? (snapshot->previous_ns + snapshot->now_ns) / 2 : snapshot->now_ns;
}

/* During an exec, the process has its new name while the stack's address is 0, and then a little too high. */
static bool was_inspected_during_exec(const struct program_record *record, int64_t stack_address) {
    int64_t fall_bytes = record->stack_address - stack_address;
    return record->stack_address == 0 || (fall_bytes > 0 && fall_bytes < STACK_SETUP_BYTES);
}

/* Without an event, an exec shows as a new address of the stack, or where that is hidden as a new name. */
static void follow_name(struct record_table *table, struct program_record *record,
                        const struct process *process, const struct snapshot *snapshot) {
    int64_t stack_address = process->program->stack_address;
    bool same_name = text_equal(process->name, record->kernel_name);
    bool read_before_exec = record->executed_ns > snapshot->previous_ns && !same_name;
    /* One that is exiting has no stack to tell an exec from a name that it gave itself. */
    if (record->name.program && (process->memory->forked || read_before_exec ||
                                 (record->inspected && !record->forked && process->program->exiting)))
        return;
    if (record->inspected && !record->forked &&
        (stack_address ? stack_address == record->stack_address : same_name))
        return;
    bool same_exec = same_name && was_inspected_during_exec(record, stack_address);
    if (record->sampled && (record->forked || (record->inspected && !same_exec)))
        note_exec(table, record, mid_interval_ns(snapshot));
    program_name_done(&record->name);
    naming_free(record->naming);
    record->naming = naming_start(process, table->with_arguments, &record->name);
    record->forked = process->memory->forked;
    record->inspected = true;
    record->stack_address = stack_address;
    memcpy(record->kernel_name, process->name, sizeof(process->name));
    table->unsettled = true;
}

static void make_root(struct record_table *table, struct program_record *record) {
    table->root = record;
    table->had_root = true;
    record->step_level = 0;
    /* Until its exec, the command of `run` is a copy of the agent. */
    if (table->launched)
        record->name = program_name_copy(table->launched);
}

static struct program_record *link_process(struct record_table *table, const struct process *process,
                                           const struct snapshot *snapshot) {
    int64_t asleep_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_monotonic_ns();
    int64_t started_ns = proc_ticks_to_ns((int64_t)process->start_ticks * 2 + 1) / 2 - asleep_ns;
    started_ns = MIN(started_ns, snapshot->now_ns); /* the middle of its tick may be still to come */
    struct program_record *record = find(table, process->pid);
    if (!record || record->sampled) {
        record = add(table, process->pid, find(table, process->program->parent_pid), started_ns);
        record->numbered = process->baselined &&
                           started_ns < snapshot->began_ns + table->numbered_ms * NS_PER_MS &&
                           table->numbered_ms > 0;
        table->births += (unsigned)MAX(process->threads - 1, 0);
        if (snapshot->root ? process->pid == snapshot->root && !table->had_root && !record->parent
                           : record->order == 1)
            make_root(table, record);
    }
    record->process = process;
    return process->program->record = record;
}

static void read_process(struct record_table *table, const struct process *process,
                         const struct snapshot *snapshot) {
    struct program_record *record = process->program->record ?: link_process(table, process, snapshot);
    follow_name(table, record, process, snapshot);
    struct amounts before = record->own;
    bool is_baseline = !record->sampled && process->baselined;
    record_read(record, process, !table->traced);
    record->growth = amounts_above(record->own, is_baseline ? record->own : before);
    record->growth_ns = snapshot->now_ns - MAX(snapshot->previous_ns, record->started_ns);
    record->read_ns = snapshot->now_ns;
    /* It has reaped a child while the only one that is known lives on. */
    if (record->only_child && record->only_child->process && record->children_faults > 0)
        note_child(record, NULL);
}

/* The launcher of `run` reads the command's last figures as it reaps it. */
static void end_command(struct record_table *table, const struct snapshot *snapshot) {
    const struct command_end *end = snapshot->command_end;
    if (!end || table->command_ended || (table->traced && !snapshot->final && table->root) ||
        (table->root && table->root->process))
        return;
    table->command_ended = table->unsettled = true;
    if (!table->root && table->had_root)
        return;
    if (!table->root)
        make_root(table, add(table, snapshot->root, NULL, snapshot->began_ns));
    struct program_record *root = table->root;
    if (root->name.program && record_is_wrapper(root) && end->name[0] &&
        !text_equal(end->name, root->kernel_name) && !text_equal(end->name, AGENT_PROCESS_NAME) &&
        !text_equal(end->name, root->name.program)) {
        note_exec(table, root, mid_interval_ns(snapshot));
        rename_to(root, end->name);
    }
    record_read_end(root, end, !table->traced);
    root->exit = report_exit_of(end->status);
    end_at(root, end->time_ns);
}

/* A shell starts its next command, or exits, as soon as the last has ended. The sample before may have seen
 * both: it reads the processes that it knows, and then looks for new ones. */
static void estimate_end(struct program_record *record, const struct snapshot *snapshot) {
    const struct program_record *parent = record->parent;
    int64_t next_ns = 0;
    if (parent && (parent->name.shell || parent->name.launcher)) {
        bool has_next =
            parent->next_child_ns > MAX(snapshot->previous_ns - SHELL_PAUSE_MAX_NS, record->started_ns);
        next_ns = has_next ? parent->next_child_ns : parent->ended_ns;
        record->end_is_guessed = !has_next && !parent->end_is_timed;
    }
    record->ended_ns =
        MAX(next_ns > 0 ? MIN(next_ns, snapshot->now_ns) : mid_interval_ns(snapshot), record->started_ns);
}

static bool is_over(const struct record_table *table, struct program_record *record,
                    const struct snapshot *snapshot) {
    if (record->process)
        return false;
    if (record->end_is_timed)
        return true;
    bool expired = snapshot->now_ns >= record->expires_ns;
    if (!record->sampled && !record->ended_ns && !snapshot->final &&
        (!expired || proc_cpu_ns(record->pid) >= 0))
        return false;
    if (!record->ended_ns)
        estimate_end(record, snapshot);
    return snapshot->final || (expired && !(table->launched && record == table->root));
}

static void sort_out_ended(struct record_table *table, const struct snapshot *snapshot) {
    int64_t deadline_ns = snapshot->reporting ? snapshot->now_ns + NAMING_WAIT_NS : 0;
    size_t kept = 0;
    table->unsettled = false;
    FOREACH (each, table->open.items, table->open.count) {
        struct program_record *record = *each;
        take_name(table, record, deadline_ns);
        if (is_over(table, record, snapshot)) {
            APPEND(&table->ended, record);
        } else {
            table->open.items[kept++] = record;
            table->unsettled |= record->naming || !record->process;
        }
    }
    table->open.count = kept;
}

void record_table_sample(struct record_table *table, const struct snapshot *snapshot) {
    assert(table && snapshot);
    FOREACH (process, snapshot->processes, snapshot->changed || table->made == 0 ? snapshot->count : 0)
        if ((*process)->ran || !(*process)->program->record)
            read_process(table, *process, snapshot);
    end_command(table, snapshot);
    if (table->unsettled)
        sort_out_ended(table, snapshot);
    table->previous_ns = snapshot->now_ns;
}
