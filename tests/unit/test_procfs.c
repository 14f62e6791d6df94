#include "tests/unit/unit.h"

#include <libproc2/pids.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "kernel/procfs/reader.h"
#include "kernel/procfs/shared_memory.h"

TEST(a_real_process_reads_as_libproc2_reads_it) {
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_NAME, ") R 1 (\n)");
        signal(SIGCHLD, SIG_IGN);
        raise(SIGSTOP);
        _exit(0);
    }
    waitpid(child, NULL, WUNTRACED);
    struct proc_stat stat;
    assert_int_equal(proc_read_stat(child, NULL, &stat), 0);

    struct pids_info *info = NULL;
    procps_pids_new(&info, (enum pids_item[]){PIDS_ID_PPID, PIDS_TICS_BEGAN, PIDS_STATE, PIDS_NLWP}, 4);
    struct pids_stack *stack =
        procps_pids_select(info, &(unsigned){(unsigned)child}, 1, PIDS_SELECT_PID)->stacks[0];
    assert_int_equal(stat.parent, PIDS_VAL(0, s_int, stack, info));
    assert_int_equal(stat.start_ticks, PIDS_VAL(1, ull_int, stack, info));
    assert_int_equal(stat.state, PIDS_VAL(2, s_ch, stack, info));
    assert_int_equal(stat.threads, PIDS_VAL(3, s_int, stack, info));
    assert_string_equal(stat.name, ") R 1 (\n)");
    assert_true(stat.ignores_children);
    procps_pids_unref(&info);

    clockid_t clock;
    assert_int_equal(clock_getcpuclockid(child, &clock), 0);
    int64_t before_ns = clock_read_ns(clock), found_ns = proc_cpu_ns(child);
    assert_in_range(found_ns, before_ns, clock_read_ns(clock));

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_int_equal(proc_read_stat(child, NULL, &stat), -ESRCH);
    assert_true(proc_cpu_ns(child) < 0);
}

TEST(cut_text_is_refused) {
    struct proc_stat stat;
    struct usage usage;
    int64_t number;
    assert_int_equal(proc_stat_parse("12 (a) S 1 12 12", &stat), -EBADMSG);
    assert_int_equal(proc_stat_parse("12 )(", &stat), -EBADMSG);
    assert_int_equal(proc_io_parse("rchar: 1\nwchar: 2\n", &usage), -EBADMSG);
    assert_int_equal(proc_field_parse("VmHWM:\n", "VmHWM:", &number), -EBADMSG);
}

TEST(mappings_of_one_file_count_where_they_overlap_once) {
    CLEANUP(memory_objects_done) struct memory_objects mappings = {0};
    APPEND(&mappings, (struct memory_object){1, 7, 30, .offset_bytes = 20});
    APPEND(&mappings, (struct memory_object){2, 7, 5});
    APPEND(&mappings, (struct memory_object){1, 7, 10, .offset_bytes = 100, .writable = true});
    APPEND(&mappings, (struct memory_object){1, 7, 30});
    APPEND(&mappings, (struct memory_object){1, 7, 5, .offset_bytes = 25});
    memory_objects_merge_mappings(&mappings);
    assert_int_equal(mappings.count, 2);
    assert_int_equal(mappings.items[0].bytes, 50 + 10);
    assert_true(mappings.items[0].writable);
    assert_int_equal(mappings.items[1].bytes, 5);
}

TEST(a_field_is_found_at_the_start_of_a_line_only) {
    int64_t number;
    assert_int_equal(proc_field_parse("SwapPss: 1 kB\nPss:\t 3 kB\n", "Pss:", &number), 0);
    assert_int_equal(number, 3072);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_process_reads_as_libproc2_reads_it),
        cmocka_unit_test(cut_text_is_refused),
        cmocka_unit_test(mappings_of_one_file_count_where_they_overlap_once),
        cmocka_unit_test(a_field_is_found_at_the_start_of_a_line_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
