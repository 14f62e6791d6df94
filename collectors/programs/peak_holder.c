#include "collectors/programs/peak_holder.h"

#include <assert.h>

#include "collectors/process/footprint_sums.h"
#include "core/base/clock.h"

static bool is_most_of(int64_t part_bytes, int64_t bytes) {
    return part_bytes >= bytes - bytes / 4;
}

/* The program whose live processes hold most together, unless more is in none of them. */
static const char *largest_live_program(const struct snapshot *snapshot) {
    CLEANUP(series_map_done) struct series_map sums = {0};
    FOREACH (process, snapshot->processes, snapshot->count)
        series_map_add(&sums, (*process)->program->record->name.program,
                       value_integer(process_private_bytes(*process) + (*process)->memory->shared_bytes));
    const struct series *largest = sums.items;
    int64_t files_bytes = snapshot->footprint_bytes;
    FOREACH (sum, sums.items, sums.count) {
        files_bytes -= sum->value.integer;
        if (sum->value.integer > largest->value.integer)
            largest = sum;
    }
    /* A record holds the name too, so it outlives the sums. */
    return largest && largest->value.integer >= files_bytes ? largest->key : PEAK_IN_FILES;
}

static const struct program_record *highest_of(const struct record_list *list,
                                               const struct program_record *best) {
    FOREACH (record, list->items, list->count)
        if (!best || (*record)->footprint_peak_bytes > best->footprint_peak_bytes)
            best = *record;
    return best;
}

static void note(struct peak_holder *holder, const char *program, int64_t time_ns,
                 const struct snapshot *snapshot) {
    intern_replace(&holder->peak.program, program);
    holder->peak.at_ms = MAX(time_ns - snapshot->began_ns, 0) / NS_PER_MS;
    holder->explained_bytes = snapshot->footprint_peak_bytes;
}

void peak_holder_sample(struct peak_holder *holder, const struct record_table *table,
                        const struct snapshot *snapshot) {
    assert(holder && table && snapshot);
    int64_t peak_bytes = snapshot->footprint_peak_bytes;
    bool risen = TAKE_VALUE(holder->seen_bytes, peak_bytes) < peak_bytes;
    /* A name can come, or an ended process tell of its peak, a sample after the rise. */
    if (!risen && !holder->provisional)
        return;
    holder->provisional = table->unsettled;
    const struct program_record *highest = highest_of(&table->ended, highest_of(&table->open, NULL));
    if (snapshot->count > 0 && is_most_of(snapshot->footprint_bytes, peak_bytes))
        note(holder, largest_live_program(snapshot),
             risen ? snapshot->now_ns : snapshot->began_ns + holder->peak.at_ms * NS_PER_MS, snapshot);
    else if (holder->peak.program && is_most_of(holder->explained_bytes, peak_bytes) && table->made > 1)
        return;
    else if (highest && highest->footprint_peak_bytes >= peak_bytes / 2)
        note(holder, highest->name.program, highest->ended_ns ?: snapshot->now_ns, snapshot);
    else if (!holder->peak.program || holder->explained_bytes < peak_bytes / 2)
        note(holder, "(short-lived processes)", snapshot->now_ns, snapshot);
}
