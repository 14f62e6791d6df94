#include "core/base/spelling.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

#define WORD_MAX 64

static bool alike(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b) || (strchr("-_", a) && strchr("-_", b));
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t cost[WORD_MAX + 1][WORD_MAX + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void spelling_consider(struct spelling *spelling, const char *known) {
    assert(spelling);
    size_t typed_length = strlen(spelling->typed), known_length = strlen(known);
    if (typed_length > WORD_MAX || known_length > WORD_MAX)
        return;
    size_t distance = edit_distance(spelling->typed, typed_length, known, known_length);
    bool abbreviated = typed_length >= 3 && strncmp(known, spelling->typed, typed_length) == 0;
    bool near = abbreviated || distance <= MAX(typed_length, known_length) / 3;
    if (near && (!spelling->nearest || distance < spelling->distance)) {
        spelling->nearest = known;
        spelling->distance = distance;
    }
}
