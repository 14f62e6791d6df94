/* What samples make of an exec. No real process can be held in the middle of one. */
#include <unistd.h>

#include "collectors/programs/record_table.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "tests/unit/unit.h"

#define STACK INT64_C(0x7ffd12340000)

/* A shell is sampled, starts a child, and is sampled again. */
static size_t steps_after(int64_t first_stack_address, int64_t second_stack_address) {
    struct usage gathered = {0};
    struct process_memory memory = {0};
    struct process_program program = {.gathered = &gathered, .stack_address = first_stack_address};
    struct process shell = {.pid = getpid(),
                            .thread = getpid(),
                            .name = "sh",
                            .ran = true,
                            .memory = &memory,
                            .program = &program};
    struct process *processes[] = {&shell};
    struct snapshot snapshot = {
        .processes = processes, .count = 1, .changed = true, .root = shell.pid, .now_ns = NS_PER_S};
    struct record_table table = {0};
    record_table_sample(&table, &snapshot);

    record_table_apply(&table, &(struct process_event){PROCESS_FORKED, 1, shell.pid, .time_ns = NS_PER_S},
                       false);
    program.stack_address = second_stack_address;
    snapshot.previous_ns = TAKE_VALUE(snapshot.now_ns, 2 * NS_PER_S);
    record_table_sample(&table, &snapshot);

    struct step_list steps = {0};
    step_table_list(&table.steps, table.open.items, table.open.count, &snapshot, &steps);
    size_t count = steps.count;
    step_list_done(&steps);
    record_table_done(&table);
    return count;
}

TEST(a_shell_with_a_new_stack_has_begun_another_step) {
    assert_int_equal(steps_after(STACK, STACK), 1);
    assert_int_equal(steps_after(STACK, STACK - (INT64_C(1) << 30)), 2);
}

TEST(a_shell_that_was_first_seen_during_its_exec_has_not) {
    assert_int_equal(steps_after(0, STACK), 1);
    assert_int_equal(steps_after(STACK + 5000, STACK), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shell_with_a_new_stack_has_begun_another_step),
        cmocka_unit_test(a_shell_that_was_first_seen_during_its_exec_has_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
