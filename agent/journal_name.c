#include "agent/journal_name.h"

#include <assert.h>

#include "core/base/text.h"

#define HASH_DIGITS 16

static uint64_t hash_text(uint64_t seed, const char *text) {
    return text_hash(seed, text, strlen(text) + 1);
}

/* This runs for every report, and printf would cost more than the hashing. */
static void put_hash(uint64_t hash, char *digits) {
    for (size_t i = HASH_DIGITS; i-- > 0; hash >>= 4)
        digits[i] = "0123456789abcdef"[hash & 15];
}

struct journal_name journal_name_of(const struct report *report) {
    assert(report);
    uint64_t job = hash_text(TEXT_HASH_SEED, report->job);
    uint64_t attempt = hash_text(hash_text(hash_text(job, report->run_id), report->worker), report->attempt);
    struct journal_name name = {{[HASH_DIGITS] = '-'}};
    put_hash(job, name.text);
    put_hash(attempt, name.text + HASH_DIGITS + 1);
    return name;
}

bool journal_name_parse(const char *file, struct journal_name *ret) {
    assert(file);
    assert(ret);
    if (strlen(file) != sizeof(ret->text) - 1 || file[strspn(file, "0123456789abcdef-")] ||
        file[HASH_DIGITS] != '-')
        return false;
    memcpy(ret->text, file, sizeof(ret->text));
    return true;
}

bool journal_name_is_of_job(const struct journal_name *name, const char *job) {
    assert(name);
    assert(job);
    return strtoull(name->text, NULL, 16) == hash_text(TEXT_HASH_SEED, job);
}
