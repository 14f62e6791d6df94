#include "core/format/text/exit_summary.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/findings.h"
#include "core/analysis/group.h"
#include "core/analysis/time_shares.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/format/text/caveats.h"
#include "core/format/text/gpu_text.h"
#include "core/format/text/names.h"
#include "core/format/text/program_table.h"
#include "core/format/text/scheme_table.h"
#include "core/format/text/sections_text.h"
#include "core/format/text/step_table.h"
#include "core/model/wall_state.h"
#include "core/resource/spec.h"

/* Below these, a detail would not change what anyone does. */
#define NOTABLE_SHARE 0.25
#define NOTABLE_NS 1e8
#define NOTABLE_DISK_BYTES (1 << 20)

static void describe_time(const struct report *report, struct buffer *text) {
    CLEANUP(time_shares_done) struct time_shares shares = {0};
    time_shares_compute(&report->measures.counters, NULL, &shares);
    time_shares_describe(&shares, text);
}

static void describe_cpu(const struct report *report, struct buffer *text) {
    const struct measures *measures = &report->measures;
    double cpu_ns = figure_of(&measures->counters, "cpu_ns"), cores = figure_mean_cores(report);
    if (isnan(cpu_ns))
        return;
    const char *mark = figure_mark(measures, "cpu_ns");
    buffer_printf(text, "%s%s", mark, units_duration(cpu_ns).text);
    if (!isnan(cores))
        buffer_printf(text, ", %s%.2f cores on average", mark, cores);
    double requested = figure_of(&report->request, RESOURCE_CPU) / 1000;
    if (!isnan(cores) && requested > 0)
        buffer_printf(text, " of %g requested", requested);
    double notable_ns = fmax(cpu_ns * NOTABLE_SHARE, NOTABLE_NS);
    double system_ns = figure_of(&measures->counters, "cpu_system_ns"),
           starved_ns = figure_starved_ns(report);
    if (system_ns >= notable_ns)
        buffer_printf(text, "; %.0f%% in the kernel", 100 * system_ns / fmax(cpu_ns, system_ns));
    if (starved_ns >= notable_ns)
        buffer_printf(text, "; threads waited %s for a core", units_duration(starved_ns).text);
}

static void describe_programs(const struct report *report, struct buffer *text) {
    CLEANUP(buffer_done) struct buffer shares = {0};
    program_table_describe(&report->measures.programs, &shares);
    if (shares.length > 0)
        buffer_printf(text, "by CPU: %s", shares.data);
}

static bool is_only_program(const struct report *report, const char *name) {
    return report->measures.programs.count == 1 && MAP_FIND(&report->measures.programs, name);
}

static void describe_memory(const struct report *report, struct buffer *text) {
    struct memory_figure peak = figure_memory_peak(&report->measures);
    if (isnan(peak.bytes))
        return;
    buffer_printf(text, "peak %s %s%s", memory_basis_name(peak.basis),
                  figure_mark(&report->measures, peak.series), units_bytes(peak.bytes).text);
    if (report->memory_peak.program)
        buffer_printf(text, " at %s", units_duration((double)report->memory_peak.at_ms * NS_PER_MS).text);
    if (report->memory_peak.program && !is_only_program(report, report->memory_peak.program))
        buffer_printf(text, ", when %s held the most",
                      name_shorten(name_of_peak_holder(report->memory_peak.program)).text);
    double requested = figure_of(&report->request, RESOURCE_MEMORY);
    if (requested > 0)
        buffer_printf(text, "; %.0f%% of the %s requested", 100 * peak.bytes / requested,
                      units_bytes(requested).text);
}

static void put_bytes(const struct measures *measures, const char *series, double least, const char *words,
                      struct buffer *text) {
    double bytes = figure_of(&measures->counters, series);
    if (bytes >= least)
        buffer_printf(text, "%s%s %s%s", text->length > 0 ? ", " : "", words, figure_mark(measures, series),
                      units_bytes(bytes).text);
}

static void describe_io(const struct report *report, struct buffer *text) {
    const struct measures *measures = &report->measures;
    CLEANUP(buffer_done) struct buffer disk = {0};
    put_bytes(measures, "io_read_bytes", 0, "read", text);
    put_bytes(measures, "io_write_bytes", 0, "wrote", text);
    put_bytes(measures, "disk_read_bytes", NOTABLE_DISK_BYTES, "read", &disk);
    put_bytes(measures, "disk_write_bytes", NOTABLE_DISK_BYTES, "wrote", &disk);
    double written = figure_of(&measures->counters, "disk_write_bytes");
    double cancelled = figure_of(&measures->counters, "disk_cancelled_write_bytes");
    if (written >= NOTABLE_DISK_BYTES && cancelled >= written * NOTABLE_SHARE)
        buffer_printf(&disk, " (%s deleted before writeback)", units_bytes(cancelled).text);
    if (disk.length > 0)
        buffer_printf(text, "%son disk: %s", text->length > 0 ? "; " : "", disk.data);
    double waited_ns = figure_of(&measures->counters, wall_state_key(WALL_DISK));
    if (text->length > 0 && caveats_offer_tracing(measures) &&
        waited_ns >= fmax(figure_elapsed_ms(report) * NS_PER_MS * NOTABLE_SHARE, NS_PER_S))
        buffer_puts(text, "; --trace-fs says which filesystem");
}

static void write_figures(const struct report *report, struct buffer *out) {
    static const struct {
        const char *title;
        void (*describe)(const struct report *report, struct buffer *text);
    } lines[] = {
        {"Time", describe_time},     {"CPU", describe_cpu}, {"Programs", describe_programs},
        {"Memory", describe_memory}, {"I/O", describe_io},
    };
    FOREACH (line, lines, ELEMENTSOF(lines)) {
        CLEANUP(buffer_done) struct buffer text = {0};
        line->describe(report, &text);
        if (text.length > 0)
            sections_write_line(out, line->title, "%s", text.data);
    }
    CLEANUP(text_list_done) struct text_list gpus = {0};
    gpu_text_describe(report, &gpus);
    FOREACH (line, gpus.items, gpus.count)
        sections_write_line(out, line == gpus.items ? "GPU" : "", "%s", *line);
    CLEANUP(text_list_done) struct text_list schemes = {0};
    scheme_table_describe(&report->measures, &schemes);
    FOREACH (line, schemes.items, schemes.count)
        sections_write_line(out, line == schemes.items ? "Files" : "", "%s", *line);
    CLEANUP(section_list_done) struct section_list sections = {0};
    sections_of_report(report, SECTIONS_BRIEF, &sections);
    sections_write(&sections, out);
}

static void write_steps(const struct report *report, const char *dump, struct buffer *out) {
    CLEANUP(buffer_done) struct buffer table = {0};
    size_t left_out = step_table_write_brief(report, &table);
    if (left_out > 0)
        buffer_printf(&table, "  and more: %s --by step\n", dump);
    for (char *rest = table.data, *line; (line = strsep(&rest, "\n")) && *line;)
        buffer_printf(out, "  %s\n", line);
}

static void write_findings(const struct report *report, struct buffer *out) {
    CLEANUP(finding_list_done) struct finding_list findings = {0};
    findings_compute(&(struct report_list){(struct report **)&report, 1}, &findings);
    FOREACH (finding, findings.items, findings.count)
        if (finding->cause != CAUSE_EXIT_CODE &&
            finding->cause != CAUSE_SIGNAL) /* the heading has said it all */
            sections_write_line(out, "Finding", "%s", finding->text);
}

/* A user may paste this into a shell, and a job is named after its command by default. */
static char *make_dump_command(const struct report *report, const char *state_dir) {
    CLEANUP_FREE char *address = group_run_address(report), *job = name_quote_for_shell(address);
    CLEANUP_FREE char *dir = text_is_empty(state_dir) ? NULL : name_quote_for_shell(state_dir);
    return text_make_printable(xasprintf("proctally dump%s%s --job%c%s", dir ? " --state-dir " : "",
                                         dir ?: "", *job == '-' ? '=' : ' ', job));
}

void exit_summary_write(const struct report *report, const char *state_dir, struct buffer *out) {
    assert(report && out);
    CLEANUP_FREE char *run = group_run_name(report), *dump = make_dump_command(report, state_dir);
    CLEANUP_FREE char *heading =
        xasprintf("proctally: job %s, worker %s: %s after %s", run, report->worker,
                  figure_outcome(report).text, units_duration(figure_elapsed_ms(report) * NS_PER_MS).text);
    buffer_printf(out, "%s\n", text_make_printable(heading));
    write_figures(report, out);
    write_steps(report, dump, out);
    write_findings(report, out);

    CLEANUP(buffer_done) struct buffer caveats = {0};
    caveats_describe(&report->measures, &caveats);
    if (caveats.length > 0)
        sections_write_line(out, "Caveats", "%s; why: %s --verbose", caveats.data, dump);
}
