#include "tests/unit/unit.h"

#include <ftw.h>
#include <libproc2/pids.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "kernel/cgroup/cgroup.h"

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

TEST(a_field_is_found_at_the_start_of_a_line_only) {
    int64_t number;
    assert_int_equal(proc_field_parse("SwapPss: 1 kB\nPss:\t 3 kB\n", "Pss:", &number), 0);
    assert_int_equal(number, 3072);
}

/* The cgroup tests read a folder of files in the kernel's formats. */

static char root[] = "/tmp/proctally-cgroup XXXXXX";

static void put(const char *folder, const char *name, const char *text) {
    CLEANUP_FREE char *directory = xasprintf("%s/%s", root, folder);
    CLEANUP_FREE char *path = xasprintf("%s/%s", directory, name);
    assert_int_equal(file_make_directories(directory), 0);
    assert_int_equal(file_replace(path, text, strlen(text), 0600, FILE_CACHED), 0);
}

static char *mountinfo(void) {
    const char *unique = strchr(root, ' ') + 1;
    return xasprintf(
        "21 1 0:5 / /proc rw - proc proc rw\n"
        "30 1 0:27 / /tmp/proctally-cgroup\\040%s/cpuset rw - cgroup cgroup rw,cpuset\n"
        "31 1 0:28 / /tmp/proctally-cgroup\\040%s/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
        "32 1 0:29 /yarn /tmp/proctally-cgroup\\040%s/memory rw - cgroup cgroup rw,memory\n"
        "33 1 0:30 / /tmp/proctally-cgroup\\040%s/unified rw - cgroup2 cgroup2 rw\n",
        unique, unique, unique, unique);
}

static int64_t figure_of(const struct cgroup *cgroup, enum cgroup_figure figure) {
    int64_t value = 0;
    int r = cgroup_read(cgroup, figure, &value);
    return r < 0 ? r : value;
}

static void assert_limits(const struct cgroup *cgroup, int64_t millicores, int64_t bytes) {
    struct capacity limits = cgroup_limits(cgroup);
    assert_int_equal(limits.millicores, millicores);
    assert_int_equal(limits.memory_bytes, bytes);
}

TEST(v1_files_are_read_across_hierarchies) {
    put("cpu/yarn/c1", "cpuacct.usage", "5000000123\n");
    put("cpu/yarn/c1", "cpuacct.stat", "user 400\nsystem 100\n");
    put("cpu/yarn/c1", "cpu.stat", "nr_periods 9\nnr_throttled 2\nthrottled_time 777\n");
    put("cpu/yarn/c1", "cpu.cfs_quota_us", "-1\n");
    put("cpu/yarn/c1", "cpu.cfs_period_us", "100000\n");
    put("cpu/yarn", "cpu.cfs_quota_us", "150000\n");
    put("cpu/yarn", "cpu.cfs_period_us", "100000\n");
    put("memory/c1", "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n");
    put("memory/c1", "memory.max_usage_in_bytes", "8192\n");
    put("memory/c1", "memory.limit_in_bytes", "1048576\n");
    put("memory", "memory.limit_in_bytes", "9223372036854771712\n");

    CLEANUP_FREE char *mounts = mountinfo();
    CLEANUP(cgroup_done) struct cgroup cgroup = {0}, named = {0};
    cgroup_locate("5:cpuset:/\n4:memory:/yarn/c1\n2:cpu,cpuacct:/yarn/c1\n0::/other\n", mounts, &cgroup);
    assert_int_equal(figure_of(&cgroup, CGROUP_CPU_NS), 5000000123);
    assert_int_equal(figure_of(&cgroup, CGROUP_USER_NS), 400 * NS_PER_S / sysconf(_SC_CLK_TCK));
    assert_int_equal(figure_of(&cgroup, CGROUP_THROTTLED_NS), 777);
    assert_int_equal(figure_of(&cgroup, CGROUP_OOM_KILLS), 3);
    assert_int_equal(figure_of(&cgroup, CGROUP_PEAK_BYTES), 8192);
    assert_limits(&cgroup, 1500, 1048576);

    CLEANUP_FREE char *path = xasprintf("%s/memory/c1", root);
    CLEANUP_FREE char *folder = cgroup_locate_named(path, mounts, &named);
    assert_string_equal(folder, path);
    assert_int_equal(figure_of(&named, CGROUP_CPU_NS), 5000000123);
    CLEANUP(cgroup_done) struct cgroup by_name = {0};
    free(cgroup_locate_named("/yarn/c1", mounts, &by_name));
    assert_int_equal(figure_of(&by_name, CGROUP_OOM_KILLS), 3);
}

TEST(v2_files_are_read_from_their_baseline) {
    put("unified/a/b", "cpu.stat", "usage_usec 100\nuser_usec 60\nsystem_usec 40\nthrottled_usec 5\n");
    put("unified/a/b", "memory.events", "low 0\noom 4\noom_kill 1\noom_group_kill 0\n");
    put("unified/a/b", "memory.peak", "4096\n");
    put("unified/a/b", "cpu.max", "50000 100000\n");
    put("unified/a/b", "memory.max", "max\n");
    put("unified/a", "cpu.max", "max 100000\n");
    put("unified/a", "memory.max", "2097152\n");
    put("unified/a", "cgroup.procs", "7\n0\n");
    put("unified/a/b", "cgroup.procs", "9\n");

    CLEANUP_FREE char *mounts = mountinfo();
    CLEANUP(cgroup_done) struct cgroup cgroup = {0};
    cgroup_locate("0::/a/b\n", mounts, &cgroup);
    assert_limits(&cgroup, 500, 2097152);
    cgroup_rebase(&cgroup);
    assert_int_equal(figure_of(&cgroup, CGROUP_PEAK_BYTES), -ENODATA);

    put("unified/a/b", "cpu.stat", "usage_usec 350\nuser_usec 60\nsystem_usec 290\nthrottled_usec 7\n");
    put("unified/a/b", "memory.events", "low 0\noom 9\noom_kill 3\noom_group_kill 0\n");
    put("unified/a/b", "memory.peak", "8192\n");
    assert_int_equal(figure_of(&cgroup, CGROUP_CPU_NS), 250000);
    assert_int_equal(figure_of(&cgroup, CGROUP_THROTTLED_NS), 2000);
    assert_int_equal(figure_of(&cgroup, CGROUP_OOM_KILLS), 2);
    assert_int_equal(figure_of(&cgroup, CGROUP_PEAK_BYTES), 8192);

    CLEANUP(pid_list_done) struct pid_list pids = {0};
    CLEANUP_FREE char *folder = xasprintf("%s/unified/a", root);
    assert_int_equal(cgroup_list_processes(folder, &pids), 0);
    assert_int_equal(pids.count, 2);
    assert_memory_equal(pids.items, ((pid_t[]){7, 9}), 2 * sizeof(pid_t));
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *walk) {
    return remove(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_process_reads_as_libproc2_reads_it),
        cmocka_unit_test(cut_text_is_refused),
        cmocka_unit_test(a_field_is_found_at_the_start_of_a_line_only),
        cmocka_unit_test(v1_files_are_read_across_hierarchies),
        cmocka_unit_test(v2_files_are_read_from_their_baseline),
    };
    if (!mkdtemp(root))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failed;
}
