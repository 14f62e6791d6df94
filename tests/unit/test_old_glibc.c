/* On a new glibc these test glibc itself, which shows that the expectations are right. `make test-dist` runs
 * them on glibc 2.28, where they test core/base/old_glibc.c. */
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"

#define BRIEF_NS (30 * NS_PER_MS)
#define LONG_NS (100 * NS_PER_S)

static struct timespec after(int64_t ns) {
    return clock_timespec(clock_monotonic_ns() + ns);
}

static void assert_has_passed(struct timespec deadline) {
    assert_true(clock_monotonic_ns() >= deadline.tv_sec * NS_PER_S + deadline.tv_nsec);
}

TEST(a_condition_times_out_by_the_monotonic_clock) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    struct timespec deadline = after(BRIEF_NS);
    pthread_mutex_lock(&lock);
    assert_int_equal(pthread_cond_clockwait(&condition, &lock, CLOCK_MONOTONIC, &deadline), ETIMEDOUT);
    pthread_mutex_unlock(&lock);
    assert_has_passed(deadline);
}

static void *answer(void *semaphores) {
    sem_t *ping = semaphores, *pong = ping + 1;
    struct timespec deadline = after(LONG_NS);
    for (int i = 0; i < 200; i++)
        if (sem_clockwait(ping, CLOCK_MONOTONIC, &deadline) < 0 || sem_post(pong) < 0)
            return NULL;
    return semaphores;
}

static void ask(sem_t *ping) {
    struct timespec deadline = after(LONG_NS);
    for (int i = 0; i < 200; i++) {
        sem_post(ping);
        assert_int_equal(sem_clockwait(ping + 1, CLOCK_MONOTONIC, &deadline), 0);
    }
    deadline = after(BRIEF_NS);
    assert_int_equal(sem_clockwait(ping + 1, CLOCK_MONOTONIC, &deadline), -1);
    assert_int_equal(errno, ETIMEDOUT);
    assert_has_passed(deadline);
}

TEST(a_semaphore_wakes_a_thread_which_is_joined_once_it_ends) {
    sem_t semaphores[2];
    sem_init(&semaphores[0], 0, 0);
    sem_init(&semaphores[1], 0, 0);
    pthread_t thread;
    void *result = NULL;
    pthread_create(&thread, NULL, answer, semaphores);
    struct timespec deadline = after(BRIEF_NS);
    assert_int_equal(pthread_clockjoin_np(thread, &result, CLOCK_MONOTONIC, &deadline), ETIMEDOUT);
    assert_has_passed(deadline);
    ask(semaphores);
    deadline = after(LONG_NS);
    assert_int_equal(pthread_clockjoin_np(thread, &result, CLOCK_MONOTONIC, &deadline), 0);
    assert_ptr_equal(result, semaphores);
}

static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

TEST(a_semaphore_wakes_another_process) {
    sem_t *semaphores =
        mmap(NULL, 2 * sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(&semaphores[0], 1, 0);
    sem_init(&semaphores[1], 1, 0);
    pid_t child = fork();
    if (child == 0)
        _exit(!answer(semaphores));
    ask(semaphores);
    assert_int_equal(status_of(child), 0);
    munmap(semaphores, 2 * sizeof(sem_t));
}

TEST(descriptors_are_closed_from_a_number_up) {
    for (int fd = 100; fd < 400; fd++)
        assert_int_equal(dup2(STDERR_FILENO, fd), fd);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    assert_int_equal(posix_spawn_file_actions_addclosefrom_np(&actions, 101), 0);
    char *command[] = {"sh", "-c", "cd /proc/$$/fd && test -L 100 -a ! -L 101 -a ! -L 399", NULL};
    pid_t child;
    assert_int_equal(posix_spawn(&child, "/bin/sh", &actions, NULL, command, (char *[]){NULL}), 0);
    assert_int_equal(status_of(child), 0);
    posix_spawn_file_actions_destroy(&actions);

    closefrom(101);
    assert_int_equal(close(100), 0);
    for (int fd = 101; fd < 400; fd++)
        assert_int_equal(fcntl(fd, F_GETFD), -1);
}

TEST(every_standard_signal_has_a_name) {
    for (int number = 1; number < 32; number++)
        assert_non_null(sigabbrev_np(number));
    assert_string_equal(sigabbrev_np(SIGKILL), "KILL");
    assert_string_equal(sigabbrev_np(SIGIO), "POLL");
    assert_null(sigabbrev_np(-1));
    assert_null(sigabbrev_np(SIGRTMIN));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_condition_times_out_by_the_monotonic_clock),
        cmocka_unit_test(a_semaphore_wakes_a_thread_which_is_joined_once_it_ends),
        cmocka_unit_test(a_semaphore_wakes_another_process),
        cmocka_unit_test(descriptors_are_closed_from_a_number_up),
        cmocka_unit_test(every_standard_signal_has_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
