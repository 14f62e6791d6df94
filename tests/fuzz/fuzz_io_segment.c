#include "collectors/fs/segment_content.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "tests/fuzz/fuzz.h"

#define STRIPES 2
#define SEGMENT_BYTES (sizeof(struct io_segment) + STRIPES * sizeof(struct io_cell[IO_ROWS]))

/* The input is a series of writes to a new segment: three bytes of offset, one of length, then the bytes. */
static size_t apply_write(struct io_segment *segment, const uint8_t *data, size_t size) {
    if (size < 4)
        return size;
    size_t offset = (size_t)(data[0] | data[1] << 8 | data[2] << 16) % SEGMENT_BYTES;
    size_t length = MIN(MIN(data[3], size - 4), SEGMENT_BYTES - offset);
    memcpy((char *)segment + offset, data + 4, length);
    return 4 + length;
}

static void read_and_check(struct segment_content *content, const struct io_segment *segment, bool last) {
    static struct segment_content before;
    before = *content;
    struct error error;
    segment_content_update(content, segment, STRIPES, &error);
    for (size_t i = 0; i < IO_ROWS; i++) {
        const struct segment_row *row = &content->rows[i], *old = &before.rows[i];
        REQUIRE(text_is_utf8(row->name) && (!*old->name || text_equal(row->name, old->name)));
        for (int kind = 0; kind < IO_KINDS; kind++)
            REQUIRE(row->of[kind].bytes >= old->of[kind].bytes && row->of[kind].ops >= old->of[kind].ops &&
                    row->of[kind].ticks >= old->of[kind].ticks);
    }
    CLEANUP(buffer_done) struct buffer text = {0};
    segment_describe_unseen(content, segment, last, &text);
    segment_describe_suspects(segment, content->rows[0].of[IO_READ].bytes, 0, &text);
    segment_describe_async(segment, &text);
    REQUIRE(text.length == 0 || (text_is_utf8(text.data) && !strchr(text.data, '\n')));
}

/* The segment is read after half of the writes, and again after them all. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP_FREE struct io_segment *segment = aligned_alloc(_Alignof(struct io_segment), SEGMENT_BYTES);
    CLEANUP_FREE struct segment_content *content = NEW(struct segment_content);
    memset(segment, 0, SEGMENT_BYTES);
    segment->magic = IO_SEGMENT_MAGIC;
    segment->format = IO_SEGMENT_FORMAT;
    size_t at = 0;
    while (at < size / 2)
        at += apply_write(segment, data + at, size - at);
    read_and_check(content, segment, false);
    while (at < size)
        at += apply_write(segment, data + at, size - at);
    read_and_check(content, segment, true);
    return 0;
}
