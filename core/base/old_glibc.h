/* What the programs use of glibc 2.30 to 2.34, for a build against an older one. The Makefile then puts this
 * header before every file, so no file includes it. Each function keeps glibc's contract, except that the
 * clock must be CLOCK_MONOTONIC. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/types.h>

#if !__GLIBC_PREREQ(2, 30)
pid_t gettid(void);
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
                           const struct timespec *deadline);
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline);
#endif

#if !__GLIBC_PREREQ(2, 31)
int pthread_clockjoin_np(pthread_t thread, void **ret, clockid_t clock, const struct timespec *deadline);
#endif

#if !__GLIBC_PREREQ(2, 32)
const char *sigabbrev_np(int number);
#endif

#if !__GLIBC_PREREQ(2, 34)
void closefrom(int first);
int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int first);
#endif
