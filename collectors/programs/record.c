#include "collectors/programs/record.h"

#include <assert.h>
#include <stdio.h>

#include "collectors/process/footprint_sums.h"
#include "core/base/cleanup.h"
#include "core/base/intern.h"
#include "core/base/text.h"
#include "kernel/procfs/reader.h"

/* Of a parent with more threads, only the first ones are read. */
#define THREADS_READ_MAX 64

bool record_is_wrapper(const struct program_record *record) {
    assert(record);
    return record->name.launcher ||
           (record->name.shell && (record->forked || !strchr(record->name.program, ' ')));
}

const char *record_command(const struct program_record *record) {
    assert(record);
    while (record_is_wrapper(record) && record->only_child)
        record = record->only_child;
    if (record_is_wrapper(record) && record->only_child_command)
        return record->only_child_command;
    return record->name.arguments ?: record->name.program;
}

static struct amounts io_of(const struct usage *usage) {
    return (struct amounts){{0, usage->of[USAGE_READ_BYTES], usage->of[USAGE_WRITE_BYTES]}};
}

/* A process's io file includes its reaped children, but a thread's does not. */
static struct amounts read_live_threads(const struct process *process) {
    CLEANUP(pid_list_done) struct pid_list threads = {0};
    if (process->threads == 1)
        APPEND(&threads, process->pid);
    else
        proc_list_threads(process->pid, &threads);
    struct amounts sum = {0};
    FOREACH (thread, threads.items, MIN(threads.count, THREADS_READ_MAX)) {
        char name[32], text[PROC_LINE_MAX];
        struct usage usage;
        snprintf(name, sizeof(name), "task/%d/io", *thread);
        if (proc_read(process->pid, name, NULL, text, sizeof(text)) >= 0 && proc_io_parse(text, &usage) == 0)
            amounts_add(&sum, io_of(&usage));
    }
    return sum;
}

/* `process` is NULL once its threads can no longer be read. */
static void read_io(struct program_record *record, const struct process *process,
                    const struct usage *gathered, bool reaped) {
    struct amounts all = io_of(gathered), growth = amounts_above(all, record->all_io);
    /* A child can also be reaped between the reading of stat and that of io. */
    bool mixed = reaped || (process && process->threads == 1 && record->children > 0);
    record->io_known = true;
    record->all_io = all;
    if (growth.of[AMOUNT_READ_BYTES] + growth.of[AMOUNT_WRITE_BYTES] == 0)
        return;
    if (mixed) {
        struct amounts live = process ? read_live_threads(process) : record->live_io;
        /* The threads were read later, so what they show beyond `all` is left for the next reading. */
        live = amounts_above(live, amounts_above(amounts_above(live, record->live_io), growth));
        growth = amounts_above(live, TAKE_VALUE(record->live_io, live));
    } else {
        amounts_add(&record->live_io, growth);
    }
    amounts_add(&record->own, growth);
}

static void read_usage(struct program_record *record, const struct process *process, int64_t cpu_ns,
                       const struct usage *gathered, bool io_known, bool with_children) {
    int64_t faults = gathered->of[USAGE_MINOR_FAULTS] + gathered->of[USAGE_MAJOR_FAULTS];
    bool reaped = TAKE_VALUE(record->children_faults, faults) != faults;
    record->unseen_before = record_unseen(record);
    record->own.of[AMOUNT_CPU_NS] = MAX(record->own.of[AMOUNT_CPU_NS], cpu_ns);
    if (io_known && !record->io_is_whole)
        read_io(record, process, gathered, reaped);
    if (with_children) {
        record->gathered = amounts_above(record->all_io, record->own);
        record->gathered.of[AMOUNT_CPU_NS] = gathered->of[USAGE_CPU_NS];
    }
}

void record_read(struct program_record *record, const struct process *process, bool with_children) {
    assert(record && process);
    read_usage(record, process, process->cpu_ns, process->program->gathered, process->program->io_known,
               with_children);
    int64_t high_water_bytes = MAX(process->rss_bytes, process->memory->high_water_bytes);
    record->rss_peak_bytes = MAX(record->rss_peak_bytes, high_water_bytes);
    record->footprint_peak_bytes =
        MAX(record->footprint_peak_bytes, high_water_bytes - process_file_bytes(process));
    if (!TAKE_VALUE(record->sampled, true) && process->baselined) {
        record->counted = record->own;
        record->accounted = record->gathered;
    }
}

void record_read_end(struct program_record *record, const struct command_end *end, bool with_children) {
    assert(record && end);
    read_usage(record, NULL, end->cpu_ns, &end->gathered, end->io_known, with_children);
    /* The kernel's figure is the highest of the process and all that it reaped. */
    if (record->children_faults == 0)
        record_raise_peak(record, end->high_water_bytes);
}

void record_raise_peak(struct program_record *record, int64_t rss_bytes) {
    assert(record);
    int64_t rise_bytes = MAX(rss_bytes - record->rss_peak_bytes, 0);
    record->rss_peak_bytes += rise_bytes;
    record->footprint_peak_bytes += rise_bytes;
}

void record_free(struct program_record *record) {
    naming_free(record->naming);
    program_name_done(&record->name);
    intern_release(record->only_child_command);
    free(record);
}
