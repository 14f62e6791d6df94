#include "agent/tree/ledger.h"

#include <assert.h>

void ledger_credit(struct ledger *ledger, const struct account *before, const struct account *after) {
    assert(ledger && before && after);
    for (int field = 0; field < USAGE_FIELDS; field++) {
        ledger->seen.of[field] += MAX(after->own.of[field] - before->own.of[field], 0);
        ledger->balance.of[field] += after->gathered.of[field] - before->gathered.of[field];
    }
}

void ledger_expect(struct ledger *ledger, const struct account *last) {
    assert(ledger && last);
    for (int field = 0; field < USAGE_FIELDS; field++)
        ledger->balance.of[field] -= last->own.of[field] + last->gathered.of[field];
}

void ledger_allow_for_rounding(struct ledger *ledger, int64_t rounding_ns) {
    assert(ledger);
    ledger->balance.of[USAGE_CPU_NS] -= rounding_ns;
    ledger->allowance_ns += rounding_ns;
}

void ledger_close(struct ledger *ledger, bool settled, int64_t rounding_ns) {
    assert(ledger);
    rounding_ns += ledger->allowance_ns;
    for (int field = 0; field < USAGE_FIELDS; field++) {
        int64_t *balance = &ledger->balance.of[field], *unseen = &ledger->unseen.of[field];
        *unseen = MAX(*unseen, *balance);
        int64_t shortfall = *unseen - *balance - (field < USAGE_FIRST_IO ? rounding_ns : 0);
        if (settled && shortfall > 0) {
            *balance += shortfall;
            ledger->missing_cpu_ns += field == USAGE_CPU_NS ? shortfall : 0;
        }
    }
}

struct usage ledger_total(const struct ledger *ledger) {
    assert(ledger);
    struct usage total;
    for (int field = 0; field < USAGE_FIELDS; field++)
        total.of[field] = ledger->seen.of[field] + ledger->unseen.of[field];
    return total;
}

struct usage ledger_movement(const struct ledger *ledger) {
    assert(ledger);
    struct usage movement;
    for (int field = 0; field < USAGE_FIELDS; field++)
        movement.of[field] = ledger->seen.of[field] + ledger->balance.of[field];
    return movement;
}
