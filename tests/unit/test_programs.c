#include "collectors/programs/command_line.h"
#include "core/analysis/program_totals.h"
#include "core/base/text.h"
#include "tests/unit/unit.h"

/* `line` has its words parted by '|'. */
static void expect_name(const char *name, const char *executable, const char *line, const char *expected) {
    CLEANUP_FREE char *words = xstrdup(line);
    for (char *bar = words + strlen(words); bar-- > words;)
        if (*bar == '|')
            *bar = '\0';
    CLEANUP_FREE char *program = command_line_program(name, executable, words, strlen(line) + 1);
    assert_string_equal(program, expected);
}

TEST(the_script_is_found_after_options_that_have_values) {
    expect_name("python3", "python3.11", "python3|-W|ignore|-Xdev|-uB|/src/a.py|x", "python3 a.py");
    expect_name("python", "python3.13t", "/venv/bin/python|-um|torch.distributed.run|x",
                "python torch.distributed.run");
    expect_name("bash", "bash", "-bash|-eo|pipefail|+x|--|job.sh", "bash job.sh");
    expect_name("perl", "perl", "perl|-Mfeature=say|-I|lib|a.pl", "perl a.pl");
    expect_name("node", "node", "node|--inspect|--stack-size=9|server.js", "node server.js");
    expect_name("java", "java", "java|-cp|a.jar|--add-opens|m/p=ALL|-Xmx1g|org.a.Backend|x", "java Backend");
    expect_name("java", "java", "java|-ea|-jar|/opt/app.jar|x", "java app.jar");
}

TEST(nothing_that_may_be_an_argument_is_taken_for_the_script) {
    expect_name("python3", "python3", "python3|-Bc|secret", "python3");
    expect_name("python3", "python3", "python3|-|secret", "python3");
    expect_name("python3", "python3", "python3|-mpip|secret", "python3");
    expect_name("sh", "dash", "sh|-s|secret", "sh");
    expect_name("perl", "perl", "perl|-ne|secret", "perl");
    expect_name("node", "node", "node|--title|secret|server.js", "node");
    expect_name("node", "node", "node|--eval=1|secret", "node");
    expect_name("java", "java", "java|@options|secret", "java");
    expect_name("curl", "curl", "curl|secret", "curl");
}

TEST(code_is_not_a_script_when_its_letter_ends_a_run_of_options) {
    expect_name("perl", "perl", "perl|-lane|secret|data.pl", "perl");
    expect_name("perl", "perl", "perl|-0777pe|secret", "perl");
    expect_name("perl", "perl", "perl|-leprint 1|secret", "perl");
    expect_name("perl", "perl", "perl|-de|secret", "perl");
    expect_name("ruby", "ruby", "ruby|-W0e|secret", "ruby");
    expect_name("ruby", "ruby", "ruby|-Kue|secret", "ruby");
    expect_name("perl", "perl", "perl|-l|-0777|-i.bak|tidy", "perl tidy");
    expect_name("perl", "perl", "perl|-Mfeature=say|a.pl", "perl a.pl");
}

TEST(an_option_between_jar_and_the_archive_is_not_the_script) {
    expect_name("java", "java", "java|-jar|-Dpassword=secret|app.jar|x", "java app.jar");
}

TEST(the_word_after_an_option_that_holds_the_script_is_an_argument) {
    expect_name("java", "java", "java|--module=m/org.a.Main|secret", "java");
    expect_name("node", "node", "node|--run=build|--|secret", "node");
    expect_name("node", "node", "node|--run|build.js|--|secret", "node");
    expect_name("php", "php", "php|--file=a.php|secret", "php");
    expect_name("php", "php", "php|-Fa.php|secret", "php");
    expect_name("php", "php", "php|--|secret", "php");
}

TEST(a_title_that_a_process_gave_itself_is_not_its_name) {
    expect_name("postgres", "postgres", "postgres: alice db 10.0.0.1", "postgres");
    expect_name("gunicorn: worke", "python3.11", "gunicorn: worker [secret]", "python3.11");
    expect_name("(others)", "(others)", "./(others)", "[others]");
    expect_name("worker-3", "server", "/opt/server", "server");
    expect_name("cc", "x86_64-linux-gnu-gcc-12", "cc|-c", "cc");
}

static void add_row(struct measures *measures, const char *name, int64_t cpu_ns) {
    struct program row = program_named(name);
    row.of[PROGRAM_CPU_NS] = cpu_ns;
    program_map_add(&measures->programs, &row);
}

static int64_t cpu_of(const struct measures *measures, const char *name) {
    const struct program *row = MAP_FIND(&measures->programs, name);
    return row ? row->of[PROGRAM_CPU_NS] : FIGURE_ABSENT;
}

TEST(rows_that_have_too_much_lose_their_remainder_and_then_shrink_alike) {
    CLEANUP(measures_done) struct measures measures = {0};
    add_row(&measures, "a", 900);
    add_row(&measures, "b", 300);
    add_row(&measures, "(short-lived children of a)", 50);
    series_map_set(&measures.counters, "cpu_ns", value_integer(1001));
    programs_match_totals(&measures);
    assert_int_equal(measures.programs.count, 2);
    assert_int_equal(cpu_of(&measures, "a"), 751);
    assert_int_equal(cpu_of(&measures, "b"), 250);
}

TEST(a_program_that_used_little_cpu_is_kept_for_its_memory_or_its_io) {
    CLEANUP(measures_done) struct measures measures = {0};
    for (int i = 1; i <= 100; i++) {
        CLEANUP_FREE char *name = xasprintf("p%d", i);
        add_row(&measures, name, i);
    }
    MAP_FIND(&measures.programs, "p1")->of[PROGRAM_RSS_PEAK_BYTES] = 1;
    MAP_FIND(&measures.programs, "p2")->of[PROGRAM_WRITE_BYTES] = 1;
    program_map_trim(&measures.programs, PROGRAMS_KEPT);
    assert_int_equal(measures.programs.count, PROGRAMS_KEPT + 1);
    assert_int_equal(cpu_of(&measures, "p1") + cpu_of(&measures, "p2") + cpu_of(&measures, "p100"), 103);
    int64_t sum = 0;
    FOREACH (row, measures.programs.items, measures.programs.count)
        sum += row->of[PROGRAM_CPU_NS];
    assert_int_equal(sum, 5050);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_script_is_found_after_options_that_have_values),
        cmocka_unit_test(nothing_that_may_be_an_argument_is_taken_for_the_script),
        cmocka_unit_test(code_is_not_a_script_when_its_letter_ends_a_run_of_options),
        cmocka_unit_test(an_option_between_jar_and_the_archive_is_not_the_script),
        cmocka_unit_test(the_word_after_an_option_that_holds_the_script_is_an_argument),
        cmocka_unit_test(a_title_that_a_process_gave_itself_is_not_its_name),
        cmocka_unit_test(rows_that_have_too_much_lose_their_remainder_and_then_shrink_alike),
        cmocka_unit_test(a_program_that_used_little_cpu_is_kept_for_its_memory_or_its_io),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
