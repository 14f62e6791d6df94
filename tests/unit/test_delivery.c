#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/engine/outputs.h"
#include "agent/push/backlog.h"
#include "agent/push/destination.h"
#include "agent/source/source.h"
#include "agent/state/archive.h"
#include "agent/state/dump_table.h"
#include "agent/state/journal.h"
#include "agent/state/prune.h"
#include "agent/state/spool.h"
#include "agent/state/state_dir.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/path.h"
#include "core/format/json/json.h"
#include "core/format/json/parts.h"
#include "tests/unit/unit.h"

#define LIMIT_BLOCKS 32
#define LIMIT_BYTES (LIMIT_BLOCKS * PRUNE_BLOCK_BYTES)

static char *directory, *folder;

static int make_state_dir(UNUSED void **state) {
    directory = xasprintf("%s/proctally-test.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    return mkdtemp(directory) ? state_dir_open(directory, &folder, NULL) : -1;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *walk) {
    return remove(path);
}

static int remove_state_dir(UNUSED void **state) {
    int r = nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(directory);
    free(folder);
    return r;
}

/* Its CPU is ten times its seq. */
static struct report *make_report(int worker, int attempt, int64_t seq, enum report_state state) {
    struct report *report = report_new();
    report->job = xstrdup("etl");
    report->run_id = xstrdup("");
    report->worker = xasprintf("w%d", worker);
    report->attempt = xasprintf("a%d", attempt);
    report->seq = seq;
    report->state = state;
    report->started_ms = report->time_ms = clock_wall_ms();
    report->elapsed_ms = seq * 1000;
    series_map_set(&report->measures.counters, "cpu_ns", value_integer(seq * 10));
    return report;
}

static struct packed_report *make_packed(int worker, int attempt, int64_t seq, enum report_state state) {
    CLEANUP(report_unrefp) struct report *report = make_report(worker, attempt, seq, state);
    return report_pack(report);
}

static struct journal_name append(int worker, int64_t seq, enum report_state state, int64_t bytes_max) {
    CLEANUP(packed_report_unrefp) struct packed_report *report = make_packed(worker, 0, seq, state);
    struct journal_growth growth;
    struct journal_name name = journal_name_of(&report->head);
    CLEANUP(journal_appender_done) struct journal_appender appender = {folder, bytes_max, .directory_fd = -1};
    assert_int_equal(journal_append(&appender, &name, report, 0, &growth), 0);
    return name;
}

static int64_t latest_seq(const struct journal_name *name) {
    CLEANUP(report_unrefp) struct report *report = NULL;
    return journal_read_latest(folder, name, &report) == 0 ? report->seq : -1;
}

static off_t journal_bytes(const struct journal_name *name) {
    CLEANUP_FREE char *path = journal_path(folder, name);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

/* File times are too coarse to order files that are written at once. */
static void set_age(const struct journal_name *name, time_t written_s) {
    CLEANUP_FREE char *path = journal_path(folder, name);
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{written_s}, {written_s}}, 0), 0);
}

static void read_source(const char *location, struct report_list *reports) {
    CLEANUP(source_freep) struct source *source = NULL;
    assert_int_equal(source_open(location, &(struct source_options){0}, &source, NULL), 0);
    assert_int_equal(source_reports(source, &(struct source_query){"etl"}, reports, NULL), 0);
}

static int64_t total_cpu(const struct report_list *reports) {
    CLEANUP(measures_done) struct measures totals = {0};
    totals_compute(reports, &totals);
    return series_map_get(&totals.counters, "cpu_ns")->integer;
}

TEST(a_long_journal_stays_small_and_covers_the_whole_attempt) {
    struct journal_name name = append(1, 2500, REPORT_RUNNING, LIMIT_BYTES);
    const int64_t bytes_max = 220 * journal_bytes(&name); /* some 220 lines */
    for (int64_t seq = 1; seq <= 5000; seq++) {
        name = append(0, seq, REPORT_RUNNING, bytes_max);
        assert_in_range(journal_bytes(&name), 1, bytes_max);
    }
    CLEANUP(report_list_done) struct report_list reports = {0};
    assert_int_equal(journal_read(folder, &name, -1, SIZE_MAX, &reports), 0);
    assert_int_equal(reports.items[0]->seq, 1);
    assert_int_equal(reports.items[reports.count - 2]->seq, 4999);
    assert_int_equal(reports.items[reports.count - 1]->seq, 5000);
    for (size_t i = 1; i < reports.count; i++)
        assert_in_range(reports.items[i]->seq - reports.items[i - 1]->seq, 1, 250);
}

TEST(a_journal_cut_at_any_byte_keeps_its_whole_reports_and_takes_more) {
    struct journal_name name = append(0, 1, REPORT_RUNNING, LIMIT_BYTES);
    CLEANUP_FREE char *path = journal_path(folder, &name);
    off_t line = journal_bytes(&name);
    for (off_t cut = line; cut < 2 * line; cut++) {
        assert_int_equal(truncate(path, line), 0);
        append(0, 2, REPORT_RUNNING, LIMIT_BYTES);
        assert_int_equal(truncate(path, cut), 0);
        assert_int_equal(latest_seq(&name), 1);
        append(0, 3, REPORT_EXITED, LIMIT_BYTES);
        assert_int_equal(latest_seq(&name), 3);
    }
}

TEST(no_garbled_byte_of_a_journal_is_believed_or_hides_another_report) {
    append(0, 1, REPORT_RUNNING, LIMIT_BYTES);
    struct journal_name name = append(0, 2, REPORT_RUNNING, LIMIT_BYTES);
    size_t start = (size_t)journal_bytes(&name);
    append(0, 3, REPORT_RUNNING, LIMIT_BYTES);
    size_t end = (size_t)journal_bytes(&name);
    append(0, 4, REPORT_EXITED, LIMIT_BYTES);
    CLEANUP_FREE char *path = journal_path(folder, &name);
    CLEANUP(buffer_done) struct buffer text = {0};
    assert_int_equal(file_read(path, LIMIT_BYTES, &text), 0);
    CLEANUP(report_list_done) struct report_list sound = {0};
    journal_read(folder, &name, -1, SIZE_MAX, &sound);
    CLEANUP(buffer_done) struct buffer truth = {0};
    json_open_document(&sound, &truth);
    buffer_puts(&truth, "}\n");

    CLEANUP_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    for (size_t at = start; at < end - 1; at++) {
        FOREACH (byte, "0179 \n", sizeof("0179 \n")) {
            assert_int_equal(pwrite(fd, byte, 1, (off_t)at), 1);
            CLEANUP(report_list_done) struct report_list reports = {0};
            assert_int_equal(journal_read(folder, &name, -1, SIZE_MAX, &reports), 0);
            assert_in_range(reports.count, 3, 4);
            FOREACH (report, reports.items, reports.count) {
                CLEANUP(buffer_done) struct buffer json = {0};
                json_write_report(*report, &json);
                assert_non_null(strstr(truth.data, json.data));
            }
        }
        assert_int_equal(pwrite(fd, text.data + at, 1, (off_t)at), 1);
    }
}

static void create_spool(struct spool *spool, const char *url) {
    destination_init_spool(&(struct destination){&receiver_sink, (char *)url}, spool);
    assert_int_equal(spool_create(spool, folder), 0);
}

/* No count of reports would do: a line holds the host's uptime, so its length differs from host to host. */
static void fill_journal(int worker, int64_t blocks) {
    for (int64_t seq = 1;; seq++) {
        struct journal_name name = append(worker, seq, REPORT_RUNNING, LIMIT_BYTES);
        if (prune_blocks(journal_bytes(&name)) >= blocks)
            return;
    }
}

TEST(pruning_takes_delivered_journals_then_superseded_reports_then_final_ones) {
    CLEANUP(spool_close) struct spool spool = {.fd = -1};
    create_spool(&spool, "http://sink.invalid");
    struct journal_name names[60];
    fill_journal(0, 17);
    for (int i = 0; i < 40; i++) {
        names[i] = append(i, 9000, REPORT_EXITED, LIMIT_BYTES);
        set_age(&names[i], i);
        if (i < 10)
            spool_add_cursor(&spool, &names[i], 0);
    }
    off_t long_bytes = journal_bytes(&names[0]);
    assert_int_equal(prune_blocks(long_bytes), 17);
    assert_int_equal(prune_after_growth(folder, LIMIT_BLOCKS, (struct prune_limits){LIMIT_BYTES}), 0);
    assert_int_equal(journal_bytes(&names[0]), long_bytes);
    assert_int_equal(latest_seq(&names[10]), -1);
    assert_int_equal(latest_seq(&names[39]), 9000);

    for (int i = 40; i < 58; i++) {
        names[i] = append(i, 9000, REPORT_EXITED, LIMIT_BYTES);
        spool_add_cursor(&spool, &names[i], 0);
    }
    assert_int_equal(prune_after_growth(folder, LIMIT_BLOCKS, (struct prune_limits){LIMIT_BYTES}), 0);
    assert_in_range(journal_bytes(&names[0]), 1, 1000);
    assert_int_equal(latest_seq(&names[0]), 9000);

    for (int i = 58; i < 60; i++) {
        names[i] = append(i, 9000, REPORT_EXITED, LIMIT_BYTES);
        spool_add_cursor(&spool, &names[i], 0);
    }
    /* 30 are undelivered, and seven eighths of the limit holds 28. */
    assert_int_equal(prune_after_growth(folder, LIMIT_BLOCKS, (struct prune_limits){LIMIT_BYTES}), 2);
    assert_int_equal(latest_seq(&names[1]), -1);
    assert_int_equal(latest_seq(&names[59]), 9000);
}

static int64_t archive_blocks(void) {
    return prune_blocks(archive_trim(folder, 0, INT64_MAX));
}

TEST(pruning_after_a_step_back_of_the_clock_keeps_what_was_written_since) {
    struct journal_name names[40];
    for (int i = 0; i < 40; i++) {
        names[i] = append(i, 1, REPORT_EXITED, LIMIT_BYTES);
        set_age(&names[i], time(NULL) - 1000 + 10 * (time_t)i + (i < 30 ? 86400 : 0));
    }
    assert_int_equal(prune_after_growth(folder, LIMIT_BLOCKS, (struct prune_limits){LIMIT_BYTES}), 0);
    /* Of the 28 blocks that are left, one is the archive. */
    for (int i = 0; i < 40; i++)
        assert_int_equal(latest_seq(&names[i]), i < 13 ? -1 : 1);
}

TEST(pruning_counts_the_last_report_of_a_killed_agent_however_recent_it_looks) {
    struct spool ended = {.fd = -1};
    create_spool(&ended, "http://one.invalid");
    struct journal_name name = append(0, 8, REPORT_RUNNING, LIMIT_BYTES);
    spool_add_cursor(&ended, &name, 7);
    spool_close(&ended);
    assert_int_equal(prune_after_growth(folder, 1, (struct prune_limits){0}), 1);
}

TEST(the_limit_holds_when_growth_cannot_be_noted) {
    CLEANUP_FREE char *growth = xasprintf("%s/growth", folder);
    assert_int_equal(mkdir(growth, 0700), 0);
    for (int i = 0; i < 40; i++)
        append(i, 1, REPORT_EXITED, LIMIT_BYTES);
    prune_after_growth(folder, 1, (struct prune_limits){LIMIT_BYTES});
    CLEANUP_FREE char *path = xasprintf("%s/" JOURNAL_FOLDER, folder);
    CLEANUP(text_list_done) struct text_list files = {0};
    path_list(path, &files);
    assert_int_equal((int64_t)files.count + archive_blocks(), LIMIT_BLOCKS * 7 / 8);
}

TEST(a_spool_is_adopted_only_for_its_destination_and_after_its_agent) {
    struct spool first = {.fd = -1};
    CLEANUP(spool_close) struct spool same = {.fd = -1}, other = {.fd = -1};
    create_spool(&first, "http://one.invalid");
    create_spool(&same, "http://one.invalid/");
    create_spool(&other, "http://two.invalid");
    struct journal_name name = append(0, 8, REPORT_EXITED, LIMIT_BYTES);
    spool_add_cursor(&first, &name, 7);

    CLEANUP(cursor_list_done) struct cursor_list adopted = {0};
    spool_adopt(&same, SIZE_MAX, &adopted);
    spool_close(&first);
    spool_adopt(&other, SIZE_MAX, &adopted);
    assert_int_equal(adopted.count, 0);
    spool_adopt(&same, SIZE_MAX, &adopted);
    assert_int_equal(adopted.count, 1);
    FOREACH (cursor, adopted.items, adopted.count)
        assert_int_equal(cursor->seq, 7);
}

/* A cursor on its way between spools is seen in neither, and its journal would go as a delivered one. */
TEST(no_cursor_moves_while_the_folder_is_pruned) {
    struct spool ended = {.fd = -1};
    CLEANUP(spool_close) struct spool next = {.fd = -1};
    create_spool(&ended, "http://one.invalid");
    create_spool(&next, "http://one.invalid");
    struct journal_name name = append(0, 8, REPORT_EXITED, LIMIT_BYTES);
    spool_add_cursor(&ended, &name, 7);
    spool_close(&ended);

    CLEANUP(cursor_list_done) struct cursor_list adopted = {0};
    int pruning = journal_lock_all(folder, LOCK_EX);
    assert_false(spool_adopt(&next, SIZE_MAX, &adopted));
    assert_int_equal(adopted.count, 0);
    close(pruning);
    assert_true(spool_adopt(&next, SIZE_MAX, &adopted));
    assert_int_equal(adopted.count, 1);

    int adopting = journal_lock_all(folder, LOCK_SH);
    assert_int_equal(prune_after_growth(folder, 1, (struct prune_limits){0}), 0);
    close(adopting);
    assert_int_equal(prune_after_growth(folder, 1, (struct prune_limits){0}), 1);
}

TEST(every_cursor_of_a_large_spool_is_pending) {
    struct backlog backlog = {&receiver_sink, &(struct spool){.fd = -1}, &(struct output_counters){0}};
    CLEANUP(cursor_list_done) struct cursor_list cursors = {0};
    for (int i = 0; i < 30000; i++) {
        struct cursor cursor = {0};
        snprintf(cursor.name.text, sizeof(cursor.name.text), "%d", i);
        APPEND(&cursors, cursor);
    }
    backlog_add_cursors(&backlog, &cursors);
    assert_int_equal(HASH_COUNT(backlog.table), 30000);
    backlog_done(&backlog);
}

static void submit(struct outputs *outputs, int first_worker, int workers, int64_t seq) {
    CLEANUP(packed_list_done) struct packed_list round = {0};
    for (int i = first_worker; i < first_worker + workers; i++)
        APPEND(&round, make_packed(i, 0, seq, REPORT_EXITED));
    outputs_submit(outputs, &round);
}

TEST(a_thousand_workers_reach_the_state_directory_and_the_dump) {
    CLEANUP_FREE char *dump = xasprintf("%s/dump.json", directory);
    struct outputs *outputs = outputs_open(&(struct output_options){directory, 256 << 20, dump});
    for (int64_t seq = 1; seq <= 3; seq++)
        submit(outputs, 0, 1000, seq);
    outputs_close(outputs, clock_monotonic_ns() + 60 * NS_PER_S);

    const char *locations[] = {directory, dump};
    FOREACH (location, locations, ELEMENTSOF(locations)) {
        CLEANUP(report_list_done) struct report_list reports = {0};
        read_source(*location, &reports);
        assert_int_equal(reports.count, 1000);
        assert_int_equal(total_cpu(&reports), 1000 * 30);
    }
}

TEST(a_dump_keeps_ended_attempts_across_a_reload) {
    CLEANUP_FREE char *dump = xasprintf("%s/dump.json", directory);
    for (int worker = 0; worker < 2; worker++) {
        struct outputs *outputs = outputs_open(&(struct output_options){directory, LIMIT_BYTES, dump});
        submit(outputs, worker, 1, 1);
        outputs_close(outputs, clock_monotonic_ns() + 60 * NS_PER_S);
    }
    CLEANUP(report_list_done) struct report_list reports = {0};
    read_source(dump, &reports);
    assert_int_equal(reports.count, 2);
}

TEST(many_short_agents_keep_the_state_directory_within_its_limit) {
    CLEANUP_FREE char *path = xasprintf("%s/" JOURNAL_FOLDER, folder);
    for (int i = 0; i < 5 * LIMIT_BLOCKS; i++) {
        struct outputs *outputs = outputs_open(&(struct output_options){directory, LIMIT_BYTES});
        submit(outputs, i, 1, 1);
        outputs_close(outputs, clock_monotonic_ns() + 60 * NS_PER_S);
        CLEANUP(text_list_done) struct text_list files = {0};
        path_list(path, &files);
        assert_in_range((int64_t)files.count + archive_blocks(), MIN(i + 1, LIMIT_BLOCKS * 7 / 8),
                        LIMIT_BLOCKS);
    }
}

TEST(a_worker_that_restarts_often_keeps_exact_totals_in_a_bounded_dump) {
    CLEANUP(dump_table_done) struct dump_table table = {0};
    for (int attempt = 1; attempt <= 1000; attempt++) {
        CLEANUP(packed_report_unrefp)
        struct packed_report *report = make_packed(0, attempt, attempt, REPORT_EXITED);
        dump_table_put(&table, report);
        CLEANUP(report_list_done) struct report_list reports = {0};
        CLEANUP(packed_list_done) struct packed_list packed = {0};
        dump_table_collect(&table, &packed);
        FOREACH (each, packed.items, packed.count)
            APPEND(&reports, report_unpack(*each));
        assert_in_range(reports.count, 1, 257);
        assert_int_equal(total_cpu(&reports), 10 * attempt * (attempt + 1) / 2);
    }
}

TEST(history_comes_from_the_journal) {
    for (int64_t seq = 1; seq <= 5; seq++)
        append(0, seq, REPORT_RUNNING, LIMIT_BYTES);
    CLEANUP(source_freep) struct source *source = NULL;
    CLEANUP(history_done) struct history history = {0};
    assert_int_equal(source_open(directory, &(struct source_options){0}, &source, NULL), 0);
    assert_int_equal(source_history(source, &(struct source_query){"etl@"}, &history, NULL), 0);
    assert_int_equal(history.count, 1);
    FOREACH (line, history.items, history.count) {
        assert_int_equal(line->count, 5);
        assert_int_equal(line->items[3].elapsed_ms, 4000);
        assert_int_equal(line->items[3].value.integer, 40);
    }
}

TEST(a_merged_queue_has_the_latest_of_each_attempt_in_the_place_of_its_first) {
    CLEANUP(update_list_done) struct update_list queue = {0};
    static const int workers[] = {0, 1, 0, 2, 1, 0};
    for (int64_t seq = 0; seq < (int64_t)ELEMENTSOF(workers); seq++) {
        CLEANUP(packed_report_unrefp)
        struct packed_report *report = make_packed(workers[seq], 0, seq, REPORT_RUNNING);
        update_list_add(&queue,
                        &(struct update){journal_name_of(&report->head), .report = report, .first_seq = seq});
    }
    update_list_merge(&queue);
    CLEANUP(buffer_done) struct buffer text = {0};
    FOREACH (update, queue.items, queue.count)
        buffer_printf(&text, "%s:%d-%d ", update->report->head.worker, (int)update->first_seq,
                      (int)update->report->head.seq);
    assert_string_equal(text.data, "w0:0-5 w1:1-4 w2:3-3 ");
}

#define ON_DISK(test) cmocka_unit_test_setup_teardown(test, make_state_dir, remove_state_dir)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_DISK(a_long_journal_stays_small_and_covers_the_whole_attempt),
        ON_DISK(a_journal_cut_at_any_byte_keeps_its_whole_reports_and_takes_more),
        ON_DISK(pruning_takes_delivered_journals_then_superseded_reports_then_final_ones),
        ON_DISK(no_garbled_byte_of_a_journal_is_believed_or_hides_another_report),
        ON_DISK(pruning_after_a_step_back_of_the_clock_keeps_what_was_written_since),
        ON_DISK(pruning_counts_the_last_report_of_a_killed_agent_however_recent_it_looks),
        ON_DISK(the_limit_holds_when_growth_cannot_be_noted),
        ON_DISK(a_spool_is_adopted_only_for_its_destination_and_after_its_agent),
        ON_DISK(no_cursor_moves_while_the_folder_is_pruned),
        ON_DISK(a_thousand_workers_reach_the_state_directory_and_the_dump),
        ON_DISK(a_dump_keeps_ended_attempts_across_a_reload),
        ON_DISK(many_short_agents_keep_the_state_directory_within_its_limit),
        ON_DISK(history_comes_from_the_journal),
        cmocka_unit_test(a_worker_that_restarts_often_keeps_exact_totals_in_a_bounded_dump),
        cmocka_unit_test(every_cursor_of_a_large_spool_is_pending),
        cmocka_unit_test(a_merged_queue_has_the_latest_of_each_attempt_in_the_place_of_its_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
