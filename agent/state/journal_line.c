#include "agent/state/journal_line.h"

#include <assert.h>
#include <zlib.h>

#include "agent/state/write_time.h"
#include "core/base/text.h"
#include "core/format/json/json.h"

#define CHECKSUM_OPENING ",\"checksum\":\""
#define ENDING_BYTES (sizeof(CHECKSUM_OPENING "01234567\"}\n") - 1)
#define LINE_BYTES_USUAL 4000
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
    buffer_puts(out, make_ending(out->data + start, out->length - start).text);
}

/* Returns where the checksum's member starts, or NULL if the line has none. */
static const char *find_ending(const char *start, const char *end) {
    return (size_t)(end - start) > ENDING_BYTES && text_after(end - ENDING_BYTES, CHECKSUM_OPENING)
               ? end - ENDING_BYTES
               : NULL;
}

/* A line without a checksum at least holds its seq twice. */
static bool seqs_agree(const struct journal_line *line) {
    const char *name = memmem(line->json, (size_t)(line->end - line->json), SEQ_NAME, strlen(SEQ_NAME));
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
    json_auto_t *object = json_loadb(line->json, (size_t)(line->end - line->json), 0, NULL);
    struct report *report = NULL;
    return object && json_read_report(object, &report, NULL) == 0 ? report : NULL;
}
