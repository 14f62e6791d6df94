/* When a step ended, wherever the samples fall. Real samples cannot be aimed at these moments. */
#include <stdio.h>

#include "collectors/programs/settle.h"
#include "core/base/cleanup.h"
#include "tests/unit/unit.h"

#define BEGAN_NS (1000 * NS_PER_S)

/* No process has these PIDs. */
enum {
    SHELL = 1 << 23,
    FIRST,
    SECOND
};

struct written_process {
    struct process process;
    struct process_memory memory;
    struct process_program program;
    struct usage gathered;
};

struct job {
    struct record_table table;
    struct snapshot snapshot;
    struct written_process processes[3];
    struct process *live[3];
};

static int64_t at_ms(int64_t ms) {
    return BEGAN_NS + ms * NS_PER_MS;
}

static void start(struct job *job, pid_t pid, int64_t ms) {
    struct written_process *written = &job->processes[pid - SHELL];
    int64_t asleep_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_monotonic_ns();
    /* From the middle of the tick, so that no rounding can move it to another. */
    int64_t tick_ns = 10 * NS_PER_MS,
            ticks = (at_ms(ms) / tick_ns * tick_ns + tick_ns / 2 + asleep_ns) / tick_ns;
    written->process = (struct process){.pid = pid,
                                        .thread = pid,
                                        .start_ticks = (uint64_t)ticks,
                                        .threads = 1,
                                        .memory = &written->memory,
                                        .program = &written->program,
                                        .ran = true};
    snprintf(written->process.name, sizeof(written->process.name), "%s", pid == SHELL ? "sh" : "step");
    written->program = (struct process_program){pid == SHELL ? 1 : SHELL, .gathered = &written->gathered};
    job->live[job->snapshot.count++] = &written->process;
}

static void end_first(struct job *job) {
    record_table_forget(&job->table, job->live[1]);
    job->live[1] = job->live[--job->snapshot.count];
}

static void sample(struct job *job, int64_t previous_ms, int64_t ms) {
    job->snapshot.previous_ns = previous_ms > 0 ? at_ms(previous_ms) : 0;
    job->snapshot.now_ns = job->table.steps.now_ns = at_ms(ms);
    record_table_sample(&job->table, &job->snapshot);
    settle_ended(&job->table, &job->snapshot);
}

/* The first sample comes within the tick in which the first step began. */
static void begin(struct job *job) {
    job->table.steps.began_ns = BEGAN_NS;
    job->snapshot =
        (struct snapshot){.changed = true, .processes = job->live, .root = SHELL, .began_ns = BEGAN_NS};
    start(job, SHELL, 0);
    start(job, FIRST, 0);
    sample(job, 0, 1);
}

static void expect_first_step_ms(struct job *job, int64_t elapsed_ms) {
    CLEANUP(step_list_done) struct step_list steps = {0};
    step_table_list(&job->table.steps, job->table.open.items, job->table.open.count, &job->snapshot, &steps);
    record_table_done(&job->table);
    assert_true(steps.count > 0 && !steps.items->running);
    assert_in_range(steps.items->of[STEP_ELAPSED_MS], elapsed_ms - 15, elapsed_ms + 15);
}

TEST(a_step_that_slept_from_the_first_sample_lasts_until_the_next_step) {
    struct job job = {0};
    begin(&job);
    end_first(&job);
    start(&job, SECOND, 1200);
    sample(&job, 1000, 2000);
    expect_first_step_ms(&job, 1200);
}

TEST(a_sample_that_sees_both_steps_does_not_lengthen_the_first) {
    struct job job = {0};
    begin(&job);
    start(&job, SECOND, 990);
    sample(&job, 1, 1000);
    end_first(&job);
    sample(&job, 1000, 2000);
    expect_first_step_ms(&job, 990);
}

static void expect_after_a_sample_between_steps(int64_t next_ms, int64_t elapsed_ms) {
    struct job job = {0};
    begin(&job);
    end_first(&job);
    sample(&job, 1000, 2000);
    start(&job, SECOND, next_ms);
    sample(&job, 2000, 3000);
    expect_first_step_ms(&job, elapsed_ms);
}

TEST(a_sample_that_sees_neither_step_does_not_shorten_the_first) {
    expect_after_a_sample_between_steps(2001, 2000);
}

TEST(a_step_that_nothing_follows_at_once_ends_in_the_middle_of_its_last_interval) {
    expect_after_a_sample_between_steps(2500, 1500);
}

TEST(a_sample_just_before_the_shell_exits_does_not_shorten_the_last_step) {
    struct job job = {0};
    begin(&job);
    end_first(&job);
    sample(&job, 1000, 2000);
    record_table_forget(&job.table, job.live[--job.snapshot.count]);
    const struct command_end end = {at_ms(2001)};
    job.snapshot.command_end = &end;
    job.snapshot.final = true;
    sample(&job, 2000, 2002);
    expect_first_step_ms(&job, 2000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_that_slept_from_the_first_sample_lasts_until_the_next_step),
        cmocka_unit_test(a_sample_that_sees_both_steps_does_not_lengthen_the_first),
        cmocka_unit_test(a_sample_that_sees_neither_step_does_not_shorten_the_first),
        cmocka_unit_test(a_step_that_nothing_follows_at_once_ends_in_the_middle_of_its_last_interval),
        cmocka_unit_test(a_sample_just_before_the_shell_exits_does_not_shorten_the_last_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
