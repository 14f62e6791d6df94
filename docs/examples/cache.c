/* A cache of five entries that reports its statistics. It looks up each number on its input.
 *   cc cache.c $(pkg-config --cflags --libs proctally) -o cache
 *   echo 1 2 3 4 5 1 6 2 | proctally run -- ./cache */
#include <proctally.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CAPACITY 5
#define KEYS 100
#define ENTRY_BYTES 1024

static int entries[CAPACITY]; /* the most recently used first */
static size_t count;
static bool evicted[KEYS];

/* A real cache would time the computation, and keep that time with the entry. */
static uint64_t cost_ns(int key) {
    return (uint64_t)key * 1000000;
}

static void look_up(proctally_cache *statistics, int key) {
    size_t at = 0;
    while (at < count && entries[at] != key)
        at++;

    if (at < count) {
        proctally_cache_hit(statistics, cost_ns(key));
    } else {
        if (evicted[key])
            proctally_cache_evicted_hit(statistics, cost_ns(key));
        else
            proctally_cache_miss(statistics);
        if (count == CAPACITY) {
            evicted[entries[--count]] = true;
            proctally_cache_evict(statistics);
        }
        at = count++;
        proctally_cache_write(statistics);
        proctally_cache_size(statistics, count * ENTRY_BYTES);
    }
    memmove(entries + 1, entries, at * sizeof(entries[0]));
    entries[0] = key;
}

int main(void) {
    proctally_cache *statistics = proctally_cache_get("results", "memory", NULL);
    for (char word[16]; scanf("%15s", word) == 1;)
        look_up(statistics, (int)(strtoul(word, NULL, 10) % KEYS));
    return 0;
}
