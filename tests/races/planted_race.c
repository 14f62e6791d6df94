/* Preloaded into a program, this makes one data race, to show that the tests would notice one. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static volatile int unguarded;
static atomic_bool written;

static void *write_first(void *argument) {
    unguarded = 1;
    atomic_store_explicit(&written, 1, memory_order_relaxed);
    return argument;
}

/* The sanitizer can miss two writes that happen at the same instant. A relaxed flag puts one after the other
 * without synchronizing them. */
__attribute__((constructor)) static void race(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, write_first, NULL) != 0)
        return;
    while (!atomic_load_explicit(&written, memory_order_relaxed))
        sched_yield();
    unguarded = 2;
    pthread_join(thread, NULL);
}
