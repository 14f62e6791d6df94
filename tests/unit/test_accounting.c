#include "tests/unit/unit.h"

#include <semaphore.h>
#include <sys/wait.h>

#include "agent/engine/tally.h"
#include "agent/tree/ledger.h"
#include "agent/tree/new_pids.h"
#include "core/base/clock.h"
#include "core/base/offload.h"

static struct account cpu_account(int64_t own, int64_t gathered) {
    return (struct account){.own.of[USAGE_CPU_NS] = own, .gathered.of[USAGE_CPU_NS] = gathered};
}

static int64_t close_sample(struct ledger *ledger, bool settled) {
    ledger_close(ledger, settled, 0);
    return ledger_total(ledger).of[USAGE_CPU_NS];
}

TEST(a_child_reaped_between_two_reads_makes_no_dip_and_no_double) {
    struct ledger ledger = {0};
    struct account none = {0}, parent = cpu_account(10, 0), child = cpu_account(100, 0);
    ledger_credit(&ledger, &none, &parent);
    ledger_credit(&ledger, &none, &child);
    assert_int_equal(close_sample(&ledger, true), 110);

    /* The parent was read, then it reaped the child, which had reached 130. */
    ledger_expect(&ledger, &child);
    assert_int_equal(close_sample(&ledger, false), 110);

    struct account later = cpu_account(10, 130);
    ledger_credit(&ledger, &parent, &later);
    assert_int_equal(close_sample(&ledger, true), 140);
    assert_int_equal(ledger.missing_cpu_ns, 0);
}

TEST(a_child_that_never_arrives_is_kept_and_hides_nothing_later) {
    struct ledger ledger = {0};
    struct account none = {0}, child = cpu_account(100, 0), parent = cpu_account(0, 7);
    ledger_credit(&ledger, &none, &child);
    ledger_expect(&ledger, &child);
    assert_int_equal(close_sample(&ledger, false), 100);
    assert_int_equal(close_sample(&ledger, true), 100);
    assert_int_equal(ledger.missing_cpu_ns, 100);

    ledger_credit(&ledger, &none, &parent);
    assert_int_equal(close_sample(&ledger, true), 107);
}

TEST(origins_add_their_growth_from_a_baseline_and_across_a_reset) {
    CLEANUP(report_unrefp) struct report *report = report_new();
    report->worker = xstrdup("w");
    CLEANUP(tally_done) struct tally tally;
    tally_init(&tally, report);
    struct emitter *out = &tally.emitter;
    const struct origin old = {1, true}, young = {2, false};

    tally_begin(&tally, true);
    out->counter(out, old, "n", value_integer(1000));
    out->counter(out, young, "n", value_integer(5));
    tally_begin(&tally, true);
    out->counter(out, old, "n", value_integer(1020));
    out->counter(out, old, "late", value_integer(4));
    out->counter(out, young, "n", value_integer(2));
    out->retire(out, young);
    assert_int_equal(series_map_get(&report->measures.counters, "n")->integer, 5 + 20 + 2);
    assert_int_equal(series_map_get(&report->measures.counters, "late")->integer, 4);
}

TEST(a_flood_of_series_stops_below_the_limit_and_spares_the_agents_own) {
    CLEANUP(report_unrefp) struct report *report = report_new();
    report->worker = xstrdup("w");
    CLEANUP(tally_done) struct tally tally;
    tally_init(&tally, report);
    tally_begin(&tally, true);
    for (int i = 0; i < REPORT_SERIES_MAX + 10; i++) {
        CLEANUP_FREE char *key = xasprintf("app:n%06d", i);
        emit_total(&tally.emitter, key, 1);
    }
    emit_total(&tally.emitter, "cpu_ns", 9);
    assert_in_range(report->measures.counters.count, REPORT_SERIES_MAX * 9 / 10, REPORT_SERIES_MAX);
    assert_non_null(series_map_get(&report->measures.counters, "cpu_ns"));
    assert_non_null(text_map_get(&report->measures.unavailable, "series"));
}

TEST(a_new_process_is_found_across_the_wrap_of_pids) {
    CLEANUP(new_pids_done) struct new_pids new_pids;
    CLEANUP(pid_list_done) struct pid_list found = {0};
    new_pids_init(&new_pids, 1);
    new_pids.older = new_pids.newer = new_pids.pid_max - 1;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    new_pids_find(&new_pids, 0, false, &found);
    waitpid(child, NULL, 0);
    assert_true(pid_list_contains(&found, child));
}

static void take(void *semaphore) {
    sem_wait(semaphore);
}

TEST(a_stuck_call_does_not_hold_up_the_next) {
    static sem_t closed, opened;
    sem_init(&closed, 0, 0);
    sem_init(&opened, 0, 1);
    struct offload *stuck = offload_start(take, NULL, &closed), *next = offload_start(take, NULL, &opened);
    int64_t deadline_ns = clock_monotonic_ns() + 60 * NS_PER_S;
    assert_true(offload_wait(next, deadline_ns));
    assert_false(offload_wait(stuck, 0));
    sem_post(&closed);
    assert_true(offload_wait(stuck, deadline_ns));
    offload_release(stuck);
    offload_release(next);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_reaped_between_two_reads_makes_no_dip_and_no_double),
        cmocka_unit_test(a_child_that_never_arrives_is_kept_and_hides_nothing_later),
        cmocka_unit_test(origins_add_their_growth_from_a_baseline_and_across_a_reset),
        cmocka_unit_test(a_flood_of_series_stops_below_the_limit_and_spares_the_agents_own),
        cmocka_unit_test(a_new_process_is_found_across_the_wrap_of_pids),
        cmocka_unit_test(a_stuck_call_does_not_hold_up_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
