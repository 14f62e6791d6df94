/* These tests read a folder of files in the kernel's formats. tests/kernels/check_cgroups.py has real ones.
 */
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "kernel/cgroup/cgroup.h"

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
    assert_int_equal(cgroup_limit(cgroup, CGROUP_CPU), millicores);
    assert_int_equal(cgroup_limit(cgroup, CGROUP_MEMORY), bytes);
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
    cgroup_list_processes(folder, &pids);
    assert_int_equal(pids.count, 2);
    assert_memory_equal(pids.items, ((pid_t[]){7, 9}), 2 * sizeof(pid_t));
}

TEST(v1_kills_are_gathered_from_subgroups) {
    put("memory/c2", "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n");
    put("memory/c2/x/y", "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 4\n");
    put("memory/c2/x", "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");

    CLEANUP_FREE char *mounts = mountinfo();
    CLEANUP(cgroup_done) struct cgroup cgroup = {0}, removed = {0};
    int64_t kills;
    cgroup_locate("4:memory:/yarn/c2\n", mounts, &cgroup);
    assert_int_equal(cgroup_take(&cgroup, CGROUP_OOM_KILLS, &kills), CGROUP_LOWER_BOUND);
    assert_int_equal(kills, 7);
    assert_int_equal(figure_of(&cgroup, CGROUP_OOM_KILLS), 0);
    cgroup_locate("4:memory:/yarn/c3\n", mounts, &removed);
    assert_int_equal(figure_of(&removed, CGROUP_OOM_KILLS), -ENOENT);
}

TEST(a_parents_throttling_counts_only_if_the_parent_is_the_workers) {
    put("unified/q", "cpu.stat", "usage_usec 1\nthrottled_usec 70\n");
    put("unified/q/task", "cpu.stat", "usage_usec 1\nthrottled_usec 0\n");

    CLEANUP_FREE char *mounts = mountinfo();
    CLEANUP(cgroup_done) struct cgroup cgroup = {0};
    struct cgroup_folder *cpu = &cgroup.folders[CGROUP_CPU];
    int64_t ns;
    cgroup_locate("0::/q/task\n", mounts, &cgroup);
    cpu->limit_shared = true;
    assert_int_equal(cgroup_read(&cgroup, CGROUP_THROTTLED_NS, &ns), CGROUP_WITH_OTHERS);
    cpu->limit_own = true;
    assert_int_equal(cgroup_read(&cgroup, CGROUP_THROTTLED_NS, &ns), CGROUP_LOWER_BOUND);
    assert_int_equal(ns, 0);

    cpu->limit_shared = false;
    cpu->length = (uint16_t)cgroup_level_above(cpu, cpu->length);
    assert_int_equal(cgroup_read(&cgroup, CGROUP_THROTTLED_NS, &ns), 0);
    assert_int_equal(ns, 70000);
    put("unified/q/task", "cpu.stat.local", "throttled_usec 30\n");
    assert_int_equal(figure_of(&cgroup, CGROUP_THROTTLED_NS), 30000);
}

TEST(failed_forks_are_read_where_each_kernel_counts_them) {
    put("unified/p", "pids.events", "max 5\n");
    put("unified/p/task", "pids.events", "max 2\n");
    put("unified/p/task", "pids.max", "max\n");
    put("unified/p", "pids.max", "16\n");

    CLEANUP_FREE char *mounts = mountinfo();
    CLEANUP(cgroup_done) struct cgroup cgroup = {0};
    int64_t failures;
    cgroup_locate("0::/p/task\n", mounts, &cgroup);
    assert_int_equal(cgroup_limit(&cgroup, CGROUP_PIDS), 16);
    assert_int_equal(figure_of(&cgroup, CGROUP_FORK_FAILURES), 2);

    put("unified/p", "pids.events.local", "max 3\n");
    put("unified/p/task", "pids.events.local", "max 2\n");
    assert_int_equal(cgroup_read(&cgroup, CGROUP_FORK_FAILURES, &failures), CGROUP_WITH_OTHERS);
    assert_int_equal(failures, 5);
}

TEST(a_process_outside_the_pid_namespace_is_noticed) {
    CLEANUP(pid_list_done) struct pid_list pids = {0};
    CLEANUP_FREE char *folder = xasprintf("%s/unified/n", root);
    put("unified/n", "cgroup.procs", "10\n20\n");
    assert_int_equal(cgroup_read_processes(folder, &pids), 0);
    put("unified/n", "cgroup.procs", "10\n0\n");
    assert_int_equal(cgroup_read_processes(folder, &pids), 1);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *walk) {
    return remove(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(v1_files_are_read_across_hierarchies),
        cmocka_unit_test(v2_files_are_read_from_their_baseline),
        cmocka_unit_test(v1_kills_are_gathered_from_subgroups),
        cmocka_unit_test(a_parents_throttling_counts_only_if_the_parent_is_the_workers),
        cmocka_unit_test(failed_forks_are_read_where_each_kernel_counts_them),
        cmocka_unit_test(a_process_outside_the_pid_namespace_is_noticed),
    };
    if (!mkdtemp(root))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failed;
}
