/* Reads the I/O segment, which is untrusted: the worker may write anything to it, at any moment. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/shm/io_segment.h"

/* Starts as {0}. No count in it is negative or ever falls, and a row keeps the first name that it had. */
struct segment_content {
    struct segment_row {
        char name[sizeof(((struct io_scheme *)0)->name)]; /* printable UTF-8; empty while the row is unused */
        struct {
            int64_t bytes, ops, ticks;
        } of[IO_KINDS];
        struct {
            int64_t bytes, ops;
        } beyond_totals[2];
    } rows[IO_ROWS];

    /* Programs that had been started at the last reading, and in which the library had not arrived. */
    bool awaited[IO_PROGRAMS];
};

/* `stripe_count` is the agent's own figure. A failure leaves the content as it was. */
int segment_content_update(struct segment_content *content, const struct io_segment *segment,
                           size_t stripe_count, struct error *error);

/* Appends a sentence that names the programs whose reads and writes the library cannot see, if there are
 * any. Unless the reading is the last, a program that has only just started gets the benefit of the doubt. */
void segment_describe_unseen(struct segment_content *content, const struct io_segment *segment, bool last,
                             struct buffer *out);

/* For when that names none. If more is unseen than the starts of programs explain, says which programs it may
 * have been. */
void segment_describe_suspects(const struct io_segment *segment, int64_t read_bytes, int64_t written_bytes,
                               struct buffer *out);

/* Appends a sentence about the programs whose I/O is in no scheme at all. */
void segment_describe_async(const struct io_segment *segment, struct buffer *out);
