#include "tests/unit/unit.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#if HAVE_LIBPROCPS
#include <proc/readproc.h>
#else
#include <libproc2/pids.h>
#endif

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "kernel/procfs/host.h"
#include "kernel/procfs/reader.h"
#include "kernel/procfs/shared_memory.h"

static struct proc_stat read_with_procps(pid_t pid) {
    struct proc_stat stat = {0};
#if HAVE_LIBPROCPS
    PROCTAB *table = openproc(PROC_FILLSTAT | PROC_PID, (pid_t[]){pid, 0});
    proc_t *process = readproc(table, NULL);
    stat.parent = process->ppid;
    stat.start_ticks = process->start_time;
    stat.state = process->state;
    stat.threads = process->nlwp;
    freeproc(process);
    closeproc(table);
#else
    struct pids_info *info = NULL;
    procps_pids_new(&info, (enum pids_item[]){PIDS_ID_PPID, PIDS_TICS_BEGAN, PIDS_STATE, PIDS_NLWP}, 4);
    const struct pids_result *items =
        procps_pids_select(info, &(unsigned){(unsigned)pid}, 1, PIDS_SELECT_PID)->stacks[0]->head;
    stat.parent = items[0].result.s_int;
    stat.start_ticks = items[1].result.ull_int;
    stat.state = (char)items[2].result.s_ch;
    stat.threads = items[3].result.s_int;
    procps_pids_unref(&info);
#endif
    return stat;
}

TEST(a_real_process_reads_as_procps_reads_it) {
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

    struct proc_stat expected = read_with_procps(child);
    assert_int_equal(stat.parent, expected.parent);
    assert_int_equal(stat.start_ticks, expected.start_ticks);
    assert_int_equal(stat.state, expected.state);
    assert_int_equal(stat.threads, expected.threads);
    assert_string_equal(stat.name, ") R 1 (\n)");
    assert_true(stat.ignores_children);

    clockid_t clock;
    assert_int_equal(clock_getcpuclockid(child, &clock), 0);
    int64_t before_ns = clock_read_ns(clock), found_ns = proc_cpu_ns(child);
    assert_in_range(found_ns, before_ns, clock_read_ns(clock));

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_int_equal(proc_read_stat(child, NULL, &stat), -ESRCH);
    assert_true(proc_cpu_ns(child) < 0);
}

TEST(the_host_lists_each_process_once_and_has_the_memory_of_meminfo) {
    struct pid_list all = {0};
    assert_int_equal(host_list_processes(&all), 0);
    int own = 0, parents = 0;
    for (size_t i = 0; i < all.count; i++) {
        own += all.items[i] == getpid();
        parents += all.items[i] == getppid();
    }
    free(all.items);
    assert_int_equal(own, 1);
    assert_int_equal(parents, 1);

    char line[100];
    FILE *meminfo = fopen("/proc/meminfo", "re");
    assert_non_null(fgets(line, sizeof(line), meminfo));
    fclose(meminfo);
    struct capacity capacity;
    assert_int_equal(host_capacity(&capacity, NULL), 0);
    assert_int_equal(capacity.memory_bytes, strtoll(line + strlen("MemTotal:"), NULL, 10) * 1024);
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
        cmocka_unit_test(a_real_process_reads_as_procps_reads_it),
        cmocka_unit_test(the_host_lists_each_process_once_and_has_the_memory_of_meminfo),
        cmocka_unit_test(cut_text_is_refused),
        cmocka_unit_test(mappings_of_one_file_count_where_they_overlap_once),
        cmocka_unit_test(a_field_is_found_at_the_start_of_a_line_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
