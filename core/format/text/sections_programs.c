#include "core/format/text/sections_programs.h"

#include <assert.h>

#include "core/base/clock.h"
#include "core/format/text/quantity.h"
#include "core/format/text/step_table.h"

/* `words` has an entry for each figure, which is NULL to leave it out. */
static void put_figures(const char *const *words, const char *const *names, const int64_t *figures,
                        size_t count, struct buffer *text) {
    for (size_t i = 0; i < count; i++)
        if (words[i] && figures[i] != FIGURE_ABSENT)
            buffer_printf(text, "%s%s %s", text->length > 0 ? ", " : "", words[i],
                          quantity_show(names[i], value_integer(figures[i])).text);
}

void sections_of_programs(const struct program_map *programs, struct section_list *sections) {
    assert(programs && sections);
    static const char *const words[PROGRAM_FIELDS] = {
        [PROGRAM_PROCESSES] = "processes",     [PROGRAM_CPU_NS] = "CPU",
        [PROGRAM_RSS_PEAK_BYTES] = "peak RSS", [PROGRAM_READ_BYTES] = "read",
        [PROGRAM_WRITE_BYTES] = "wrote",
    };
    CLEANUP_FREE const struct program **rows = program_map_rank(programs, PROGRAM_CPU_NS);
    FOREACH (row, rows, programs->count) {
        struct buffer text = {0};
        put_figures(words, program_field_names, (*row)->of, PROGRAM_FIELDS, &text);
        APPEND(sections, (struct section_line){row == rows ? "Programs" : "", xstrdup((*row)->key),
                                               buffer_take(&text)});
    }
}

void sections_of_steps(const struct report *report, struct section_list *sections) {
    assert(report && sections);
    static const char *const words[STEP_FIELDS] = {
        [STEP_CPU_NS] = "CPU", [STEP_FOOTPRINT_PEAK_BYTES] = "peak memory"};
    FOREACH (step, report->steps.items, report->steps.count) {
        struct buffer text = {0};
        CLEANUP_FREE char *outcome = step_outcome(report, step);
        buffer_printf(&text, "at %s for %s", units_duration((double)step->of[STEP_START_MS] * NS_PER_MS).text,
                      units_duration((double)step->of[STEP_ELAPSED_MS] * NS_PER_MS).text);
        put_figures(words, step_field_names, step->of, STEP_FIELDS, &text);
        buffer_printf(&text, "%s%s", *outcome ? ", " : "", outcome);
        APPEND(sections, (struct section_line){step == report->steps.items ? "Steps" : "",
                                               xstrdup(step->command), buffer_take(&text)});
    }
}
