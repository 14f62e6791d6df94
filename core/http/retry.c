#include "core/http/retry.h"

#include <assert.h>

#include "core/base/clock.h"
#include "core/base/random.h"

#define WAIT_FIRST_NS (200 * NS_PER_MS)
#define WAIT_MAX_NS (20 * NS_PER_S)
#define DOUBLINGS_MAX 7

enum push_outcome push_outcome_of(int status) {
    if (status / 100 == 2)
        return PUSH_ACCEPTED;
    if (status == 400 || status == 409)
        return PUSH_REFUSED;
    if (status == 413)
        return PUSH_TOO_LARGE;
    return status >= 500 || status == 408 || status == 429 ? PUSH_FAILED : PUSH_DENIED;
}

enum push_outcome push_outcome_of_remote_write(int status) {
    return status / 100 == 4 && status != 413 && status != 429 ? PUSH_REFUSED : push_outcome_of(status);
}

enum push_outcome push_outcome_of_otlp(int status) {
    if (status == 429 || status == 502 || status == 503 || status == 504)
        return PUSH_FAILED;
    return status >= 400 && status != 413 ? PUSH_REFUSED : push_outcome_of(status);
}

void backoff_fail(struct backoff *backoff, int64_t retry_after_ns, int64_t now_ns) {
    assert(backoff);
    int64_t wait_ns = MIN(WAIT_FIRST_NS << backoff->failures, WAIT_MAX_NS);
    backoff->failures = MIN(backoff->failures + 1, DOUBLINGS_MAX);
    backoff->allowed_ns = now_ns + retry_after_ns;
    backoff->next_ns = MAX(now_ns + wait_ns / 2, backoff->allowed_ns);
    backoff->next_ns += (int64_t)(random_u64() % (uint64_t)(wait_ns / 2));
}

void backoff_hurry(struct backoff *backoff) {
    assert(backoff);
    backoff->failures = 0;
    backoff->next_ns = backoff->allowed_ns;
}
