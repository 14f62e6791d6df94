/* One line of a journal: a report's seq, a space, and its JSON, whose last member is the CRC-32 of the line
 * up to that member.
 *
 *   2 {"written":["6f1c09be",8411200],"job":"etl",...,"seq":2,...,"checksum":"8c1f0a6e"}
 *
 * Any samples stand just before the checksum. Release 0.1.0 ignores both, and "written" (write_time.h). It
 * writes none of the three, so a line may lack them. */
#pragma once

#include "core/base/buffer.h"
#include "core/model/packed_report.h"

/* Ends a line that a kill or a full disk left unfinished, so that the next can follow. */
#define JOURNAL_LINE_ABANDONED "#\n"

/* Points into a journal's text. */
struct journal_line {
    int64_t seq;
    const char *start, *json, *end; /* `end` follows the line break */
};

void journal_line_write(const struct packed_report *report, struct buffer *out);

/* Checks the text from `start` to `end` without parsing its JSON. Returns -ENODATA for a line that is
 * unfinished or abandoned, which is normal, and -EBADMSG for one that is damaged. A NUL must come at or after
 * `end`. */
int journal_line_check(const char *start, const char *end, struct journal_line *ret);

/* Returns NULL if the JSON is not a report. */
struct report *journal_line_parse(const struct journal_line *line);

/* Appends the line with the samples that its parsed `report` has now. `had_samples` says whether the line has
 * any. A line that is `superseded` loses its programs and steps, which are large and have no history. */
void journal_line_rewrite(const struct journal_line *line, const struct report *report, bool had_samples,
                          bool superseded, struct buffer *out);

/* These look at a line's text, at a small part of the cost of parsing it. The position is as in thinning.h. A
 * line repeats another if it has no samples, the same gauges and the same CPU time, as an idle worker's do.
 */
int64_t journal_line_position_ms(const struct journal_line *line);
bool journal_line_repeats(const struct journal_line *line, const struct journal_line *other);
