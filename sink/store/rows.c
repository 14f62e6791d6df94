#include "sink/store/rows.h"

#include <assert.h>
#include <endian.h>

#include "core/base/text.h"

static uint64_t add_text(uint64_t seed, const char *text) {
    return text ? text_hash(seed, text, strlen(text) + 1) : seed;
}

uint64_t checksum_packed(uint64_t seed, struct packed packed) {
    int64_t length = packed.end - packed.at;
    return text_hash(checksum_integers(seed, &length, 1), packed.at, (size_t)length);
}

uint64_t checksum_integers(uint64_t seed, const int64_t *integers, size_t count) {
    FOREACH (integer, integers, count)
        seed = text_hash(seed, &(uint64_t){htole64((uint64_t)*integer)}, sizeof(uint64_t));
    return seed;
}

uint64_t row_seed(uint64_t seed, const char *first_name, const char *second_name) {
    return add_text(add_text(seed, first_name), second_name);
}

uint64_t row_run_seed(const char *job, const char *run_id) {
    return row_seed(TEXT_HASH_SEED, job, run_id);
}

int64_t attempt_row_checksum(uint64_t run_seed, const struct attempt_row *row) {
    assert(row);
    const int64_t integers[] = {row->number, row->seq, row->position_ms, row->deadline_ms, row->layout};
    uint64_t sum = add_text(row_seed(run_seed, row->worker, row->attempt), row->within);
    sum = checksum_integers(sum, integers, ELEMENTSOF(integers));
    return (int64_t)checksum_packed(checksum_packed(sum, row->numbers), row->details);
}

int64_t history_row_checksum(uint64_t attempt_seed, const struct history_row *row) {
    assert(row);
    const int64_t integers[] = {row->seq, row->time_ms, row->position_ms, row->layout};
    return (int64_t)checksum_packed(checksum_integers(attempt_seed, integers, ELEMENTSOF(integers)),
                                    row->numbers);
}

bool column_confirms(sqlite3_stmt *statement, int column, int64_t checksum) {
    return sqlite3_column_type(statement, column) == SQLITE_NULL ||
           sqlite3_column_int64(statement, column) == checksum;
}

struct packed column_packed(sqlite3_stmt *statement, int column) {
    const uint8_t *bytes = sqlite3_column_blob(statement, column) ?: "";
    return (struct packed){bytes, bytes + sqlite3_column_bytes(statement, column)};
}

bool attempt_row_read(sqlite3_stmt *statement, uint64_t run_seed, struct attempt_row *ret) {
    assert(ret);
    *ret = (struct attempt_row){
        .worker = column_text(statement, 0) ?: "",
        .attempt = column_text(statement, 1) ?: "",
        .within = column_text(statement, 2),
        .number = sqlite3_column_int64(statement, 3),
        .seq = sqlite3_column_int64(statement, 4),
        .position_ms = sqlite3_column_int64(statement, 5),
        .deadline_ms = sqlite3_column_int64(statement, 6),
        .layout = sqlite3_column_int64(statement, 7),
        .numbers = column_packed(statement, 8),
        .details = column_packed(statement, 9),
    };
    return column_confirms(statement, 10, attempt_row_checksum(run_seed, ret));
}

bool history_row_read(sqlite3_stmt *statement, uint64_t attempt_seed, struct history_row *ret) {
    assert(ret);
    *ret = (struct history_row){
        .seq = sqlite3_column_int64(statement, 0),
        .time_ms = sqlite3_column_int64(statement, 1),
        .position_ms = sqlite3_column_int64(statement, 2),
        .layout = sqlite3_column_int64(statement, 3),
        .numbers = column_packed(statement, 4),
    };
    return column_confirms(statement, 5, history_row_checksum(attempt_seed, ret));
}
