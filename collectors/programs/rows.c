#include "collectors/programs/rows.h"

#include <assert.h>

#include "collectors/programs/step_table.h"
#include "core/base/cleanup.h"

/* Many more rows are held than are reported, so that a program that uses little at a time can add up. */
#define ROWS_HELD 128

static void add_row(struct program_map *rows, struct program row, struct amounts amounts, bool io_known) {
    row.of[PROGRAM_CPU_NS] = amounts.of[AMOUNT_CPU_NS];
    if (io_known) {
        row.of[PROGRAM_READ_BYTES] = amounts.of[AMOUNT_READ_BYTES];
        row.of[PROGRAM_WRITE_BYTES] = amounts.of[AMOUNT_WRITE_BYTES];
    }
    program_map_add(rows, &row);
    if (rows->count >= (size_t)2 * ROWS_HELD)
        program_map_trim(rows, ROWS_HELD);
}

void rows_add(struct program_map *rows, const struct program_record *record) {
    assert(rows && record);
    struct program row = program_named(record->name.program);
    row.of[PROGRAM_PROCESSES] = !record->numbered;
    row.of[PROGRAM_RSS_PEAK_BYTES] = record->rss_peak_bytes ?: FIGURE_ABSENT;
    if (record->process) {
        row.of[PROGRAM_RUNNING] = 1;
        row.of[PROGRAM_RSS_BYTES] = record->process->rss_bytes ?: FIGURE_ABSENT;
    }
    add_row(rows, row, record_used(record), record->io_known);

    struct amounts unseen = record_unseen(record);
    if (unseen.of[AMOUNT_CPU_NS] > 0 || unseen.of[AMOUNT_READ_BYTES] > 0 ||
        unseen.of[AMOUNT_WRITE_BYTES] > 0) {
        CLEANUP_FREE char *name = xasprintf("(short-lived children of %s)", record->name.program);
        add_row(rows, program_named(name), unseen, record->io_known);
    }
}

void rows_credit(struct program_map *rows, struct program_record *record) {
    assert(rows && record);
    const struct process *process = TAKE_POINTER(record->process);
    rows_add(rows, record);
    record->process = process;
    step_table_credit(record, record_used(record));
    step_table_credit(record, record_unseen(record));
    amounts_raise(&record->counted, record->own);
    amounts_raise(&record->accounted, record->gathered);
}
