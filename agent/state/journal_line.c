#include "agent/state/journal_line.h"

#include <assert.h>
#include <zlib.h>

#include "agent/state/write_time.h"
#include "core/base/text.h"
#include "core/format/json/json.h"
#include "core/format/json/programs.h"
#include "core/format/json/samples.h"

#define CHECKSUM_OPENING ",\"checksum\":\""
#define ENDING_BYTES (sizeof(CHECKSUM_OPENING "01234567\"}\n") - 1)
#define LINE_BYTES_USUAL 4000
#define ELAPSED_NAME "\"elapsed_ms\":"
#define SEQ_NAME "\"seq\":"

struct ending {
    char text[ENDING_BYTES + 1];
};

static struct ending make_ending(const char *start, size_t length) {
    struct ending ending = {CHECKSUM_OPENING "01234567\"}\n"};
    char *digits = ending.text + strlen(CHECKSUM_OPENING);
    uLong checksum = crc32_z(0, (const Bytef *)start, length);
    for (size_t i = 8; i-- > 0; checksum >>= 4)
        digits[i] = "0123456789abcdef"[checksum & 15];
    return ending;
}

void journal_line_write(const struct packed_report *report, struct buffer *out) {
    assert(report);
    assert(out);
    size_t start = out->length;
    buffer_reserve(out, LINE_BYTES_USUAL);
    value_format(value_integer(report->head.seq), out);
    buffer_putc(out, ' ');
    write_time_put_report(report, out);
    buffer_truncate(out, out->length - 1); /* the closing brace */
    json_put_samples(&report->head.samples, out);
    buffer_puts(out, make_ending(out->data + start, out->length - start).text);
}

/* Returns where the checksum's member starts, or NULL if the line has none. */
static const char *find_ending(const char *start, const char *end) {
    return (size_t)(end - start) > ENDING_BYTES && text_after(end - ENDING_BYTES, CHECKSUM_OPENING)
               ? end - ENDING_BYTES
               : NULL;
}

/* A quote within a text is escaped, so a member's name cannot be found there. */
static const char *find(const struct journal_line *line, const char *from, const char *text) {
    return memmem(from, (size_t)(line->end - from), text, strlen(text));
}

/* A line without a checksum at least holds its seq twice. */
static bool seqs_agree(const struct journal_line *line) {
    const char *name = find(line, line->json, SEQ_NAME);
    return name && strtoll(name + strlen(SEQ_NAME), NULL, 10) == line->seq;
}

int journal_line_check(const char *start, const char *end, struct journal_line *ret) {
    assert(start);
    assert(end);
    assert(ret);
    size_t length = (size_t)(end - start), mark_length = strlen(JOURNAL_LINE_ABANDONED);
    if (memchr(start, '\0', length))
        return -EBADMSG;
    if (length >= mark_length && text_after(end - mark_length, JOURNAL_LINE_ABANDONED))
        return -ENODATA;
    /* A line that has its full length was not cut short, even if its line break is gone. */
    const char *ending = find_ending(start, end);
    if (!ending && end[-1] != '\n')
        return -ENODATA;

    char *after;
    int64_t seq = strtoll(start, &after, 10);
    if (after == start || after >= end || *after != ' ')
        return -EBADMSG;
    *ret = (struct journal_line){seq, start, after + 1, end};
    if (!ending)
        return end[-2] == '}' && seqs_agree(ret) ? 0 : -EBADMSG;
    return memcmp(ending, make_ending(start, (size_t)(ending - start)).text, ENDING_BYTES) == 0 ? 0
                                                                                                : -EBADMSG;
}

struct report *journal_line_parse(const struct journal_line *line) {
    assert(line);
    struct report *report = NULL;
    return json_parse_report(line->json, (size_t)(line->end - line->json), 1, &report, NULL) == 0 ? report
                                                                                                  : NULL;
}

/* Encoding the members again gives the text to cut, so that all others stay as they were written. */
static void cut_lists(const struct report *report, size_t start, struct buffer *out) {
    for (int list = 0; list < 2; list++) {
        CLEANUP(buffer_done) struct buffer member = {0};
        buffer_putc(&member, '0'); /* so that a comma is due */
        if (list == 0)
            json_put_steps(&report->steps, &member);
        else
            json_put_programs(&report->measures.programs, &member);
        size_t length = member.length - 1;
        char *found = length > 0 ? strstr(out->data + start, member.data + 1) : NULL;
        if (found) {
            memmove(found, found + length, strlen(found + length));
            buffer_truncate(out, out->length - length);
        }
    }
}

void journal_line_rewrite(const struct journal_line *line, const struct report *report, bool had_samples,
                          bool superseded, struct buffer *out) {
    assert(line);
    assert(report);
    assert(out);
    const char *cut = find_ending(line->start, line->end) ?: line->end - strlen("}\n");
    for (const char *found = line->json;
         had_samples && (found = find(line, found + 1, JSON_SAMPLES_OPENING));)
        cut = found;
    size_t start = out->length;
    buffer_append(out, line->start, (size_t)(cut - line->start));
    if (superseded)
        cut_lists(report, start, out);
    json_put_samples(&report->samples, out);
    buffer_puts(out, make_ending(out->data + start, out->length - start).text);
}

int64_t journal_line_position_ms(const struct journal_line *line) {
    assert(line);
    /* A label may have that name too, but its value is text. */
    for (const char *found = line->json; (found = find(line, found, ELAPSED_NAME));) {
        char *after;
        found += strlen(ELAPSED_NAME);
        int64_t elapsed_ms = strtoll(found, &after, 10);
        if (after > found)
            return MAX(elapsed_ms, 0);
    }
    return line->seq;
}

/* Do both lines have the same text from `opening` to `closing`? */
static bool agree_on(const struct journal_line *a, const struct journal_line *b, const char *opening,
                     const char *closing) {
    const char *start = find(a, a->json, opening), *end = start ? find(a, start, closing) : NULL;
    const char *other = find(b, b->json, opening);
    if (!end || !other)
        return !start && !other;
    size_t length = (size_t)(end - start) + strlen(closing);
    return length <= (size_t)(b->end - other) && memcmp(start, other, length) == 0;
}

bool journal_line_repeats(const struct journal_line *line, const struct journal_line *other) {
    assert(line);
    assert(other);
    return agree_on(line, other, "\"gauges\":{", "\"peaks\":{") &&
           agree_on(line, other, "\"cpu_ns\":", ",") && !find(line, line->json, JSON_SAMPLES_OPENING);
}
