#include "tests/unit/unit.h"

#include <stdio.h>
#include <sys/mman.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/units.h"
#include "core/config/config.h"

struct rule {
    char *name;
    int64_t every_ns;
};

struct extra {
    bool pss;
};

struct settings {
    char *config, *job;
    int64_t interval_ns, limit_bytes;
    int format;
    struct text_list tags;
    struct text_map labels;
    struct extra *extra, section;
    struct config_records rules;
};

static int check_rule(const void *member, struct error *error) {
    return ((const struct rule *)member)->name ? 0 : error_set(error, -EINVAL, "give it a name");
}

static const struct config_field rule_fields[] = {
    {"name", CONFIG_TEXT, offsetof(struct rule, name)},
    {"every", CONFIG_DURATION, offsetof(struct rule, every_ns), .fallback = "5s"},
    {0},
};

static const struct config_field extra_fields[] = {{"pss", CONFIG_BOOL, 0, .help = "Shares"}, {0}};

#define AT(member) offsetof(struct settings, member)
static const struct config_field fields[] = {
    {"config", CONFIG_TEXT, AT(config), "FILE", .flags = CONFIG_IS_FILE},
    {"job", CONFIG_TEXT, AT(job)},
    {"report_interval", CONFIG_DURATION, AT(interval_ns), .fallback = "1s", .minimum = NS_PER_MS},
    {"limit", CONFIG_SIZE, AT(limit_bytes)},
    {"format", CONFIG_CHOICE, AT(format), .choices = (const char *const[]){"table", "json", NULL}},
    {"tags", CONFIG_LIST, AT(tags), .flag = "tag"},
    {"labels", CONFIG_MAP, AT(labels), .flag = "label"},
    {NULL, CONFIG_INCLUDE, AT(extra), .fields = extra_fields, .size = sizeof(struct extra)},
    {"section", CONFIG_SECTION, AT(section), .fields = extra_fields},
    {"rules", CONFIG_RECORDS, AT(rules), .fields = rule_fields, .size = sizeof(struct rule),
     .check = check_rule},
    {0},
};

static const struct config_command command = {"test [OPTIONS]", "Tests.", "test --pss",
                                              fields,           "UNIT_",  true};
static struct error error;

static void settings_done(struct settings *settings) {
    config_done(fields, settings);
}

/* `flags` is parted by spaces. */
static int load(const char *yaml, const char *flags, struct settings *ret, struct text_list *operands) {
    CLEANUP_CLOSE int fd = memfd_create("config", 0);
    assert_int_equal(file_write_all(fd, yaml, strlen(yaml)), 0);
    CLEANUP_FREE char *line = xasprintf("test --config /proc/self/fd/%d %s", fd, flags);
    char *argv[32], *rest = NULL;
    int argc = 0;
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        argv[argc++] = word;
    return config_load(&command, argc, argv, ret, operands, &error);
}

TEST(a_flag_beats_a_variable_which_beats_the_file) {
    CLEANUP(settings_done) struct settings got = {0};
    CLEANUP(text_list_done) struct text_list operands = {0};
    setenv("UNIT_JOB", "variable", 1);
    setenv("UNIT_LIMIT", "2k", 1);
    setenv("UNIT_FORMAT", "", 1);
    setenv("UNIT_LABEL", "b=2,c=2", 1);
    setenv("UNIT_UNKNOWN", "x", 1);
    int r = load("job: file\nlimit: 1k\nformat: json\ntags: [a, b]\npss: On\nlabels: {a: 1, b: 1, c: 1}\n",
                 "--job=flag --tag x --tag y --no-pss --label c=3=4 ls --job -l", &got, &operands);
    clearenv();
    assert_int_equal(r, 0);
    assert_string_equal(got.job, "flag");
    assert_int_equal(got.limit_bytes, 2048);
    assert_int_equal(got.format, 1);
    assert_int_equal(got.interval_ns, NS_PER_S);
    assert_false(got.extra->pss);
    assert_int_equal(got.tags.count, 2);
    assert_string_equal(got.tags.items[0], "x");
    assert_string_equal(text_map_get(&got.labels, "a"), "1");
    assert_string_equal(text_map_get(&got.labels, "b"), "2");
    assert_string_equal(text_map_get(&got.labels, "c"), "3=4");
    assert_int_equal(operands.count, 3);
}

TEST(records_take_defaults_and_merged_anchors) {
    CLEANUP(settings_done) struct settings got = {0};
    assert_int_equal(load("\xef\xbb\xbf---\r\njob:\r\nsection:\r\n  pss: yes\r\nrules:\r\n- name: a\r\n"
                          "- &b {name: b, every: 1m}\r\n- {name: c, <<: *b}\r\n",
                          "", &got, NULL),
                     0);
    const struct rule *rules = got.rules.items;
    assert_null(got.job);
    assert_true(got.section.pss);
    assert_int_equal(got.rules.count, 3);
    assert_int_equal(rules[0].every_ns, 5 * NS_PER_S);
    assert_string_equal(rules[2].name, "c");
    assert_int_equal(rules[2].every_ns, 60 * NS_PER_S);
}

TEST(mistakes_get_their_place_cause_and_remedy) {
    static const char *const cases[][3] = {
        {"job: a\nreport-intervall: 1s", "",
         ":2:1: unknown key \"report-intervall\"; did you mean \"report_interval\"?"},
        {"zzz: 1", "", "use one of: job, report_interval"},
        {"report_interval: 5", "", ":1:18: report_interval: a duration needs a unit; write 5s"},
        {"report_interval: 1us", "", "too small; give at least 1.00 ms"},
        {"job: a\n\njob: b", "", ":3:1: the key \"job\" is repeated from line 1"},
        {"labels:\n  a: 1\n  a: 2", "", ":3:3: the key \"a\" is repeated from line 2"},
        {"job: [a]", "", ":1:6: job must be a single value, not a list"},
        {"job: \"a\\0b\"", "", "NUL"},
        {"job:a", "", "a plain space after each colon"},
        {"pss: maybe", "", ":1:6: pss: \"maybe\" is neither true nor false"},
        {"section: true", "", "section must be a mapping"},
        {"rules:\n  name: a", "", ":2:3: rules must be a list"},
        {"rules:\n- every: 1s", "", ":2:3: rules: give it a name"},
        {"rules:\n- &a {<<: *a}", "", "merges itself"},
        {"labels:\n\ta: 1", "", ":2:1: found character that cannot start any token; indent with spaces"},
        {"job: \"\\d+\"", "", "single quotes"},
        {"\njob: caf\xe9\n\n", "", "save the file as UTF-8"},
        {"job: a\n---\njob: b", "", ":3:1: a second document"},
        {"config: x", "", "pass --config"},
        {"job: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "", "limit of 32"},
        {"", "--jbo=x", "unknown option --jbo; did you mean --job?"},
        {"", "--job --pss", "--job needs a value"},
        {"", "--format jsno", "--format: unknown choice \"jsno\"; did you mean \"json\"?"},
        {"", "--format xml", "choose table or json"},
        {"", "--label x", "NAME=VALUE"},
        {"", "stray", "unexpected argument \"stray\""},
        {"", "--config /nonexistent", "cannot read the config file /nonexistent"},
    };
    FOREACH (each, cases, ELEMENTSOF(cases)) {
        CLEANUP(settings_done) struct settings got = {0};
        assert_true(load((*each)[0], (*each)[1], &got, NULL) < 0);
        assert_contains(error.text, (*each)[2]);
    }
}

static void note_option(const struct config_option *option, void *out) {
    buffer_printf(out, "%s %s %s\n", option->key ?: "-", option->flag ?: "-", option->variable ?: "-");
}

TEST(the_walk_and_the_help_name_every_field) {
    CLEANUP(buffer_done) struct buffer names = {0}, help = {0};
    config_walk(&command, note_option, &names);
    assert_contains(names.data, "- --config UNIT_CONFIG\n");
    assert_contains(names.data, "report_interval --report-interval UNIT_REPORT_INTERVAL\n");
    assert_contains(names.data,
                    "pss --pss UNIT_PSS\nsection - -\nsection.pss - -\nrules - -\nrules[].name - -\n");
    config_help(&command, &help);
    assert_contains(help.data, "--report-interval DURATION  (default: 1s)\n");
    assert_contains(help.data, "--format table|json");
    assert_contains(help.data, " Shares.\n");
    assert_contains(help.data, "Examples:\n  test --pss\n");
}

TEST(quantities_are_read_exactly) {
    static const struct {
        int (*parse)(const char *, int64_t *, struct error *);
        const char *text;
        int64_t expected; /* -1 for refused */
    } cases[] = {
        {units_parse_duration, "1m30s", 90 * NS_PER_S},
        {units_parse_duration, "1.5 h", 5400 * NS_PER_S},
        {units_parse_duration, "0.1s", 100 * NS_PER_MS},
        {units_parse_duration, "0", 0},
        {units_parse_duration, "1m30", -1},
        {units_parse_duration, "-1s", -1},
        {units_parse_duration, "", -1},
        {units_parse_duration, "300000d", -1},
        {units_parse_size, "4g", INT64_C(4) << 30},
        {units_parse_size, "4Gi", INT64_C(4) << 30},
        {units_parse_size, "1.5 GiB", INT64_C(3) << 29},
        {units_parse_size, "4GB", 4000000000},
        {units_parse_size, "9223372036854775807", INT64_MAX},
        {units_parse_size, "9223372036854775808", -1},
        {units_parse_size, "8EiB", -1},
        {units_parse_size, "262144k", INT64_C(256) << 20},
        {units_parse_size, "4096m", INT64_C(4) << 30},
        {units_parse_size, "128974848000m", -1},
        {units_parse_size, "129e6", 129000000},
        {units_parse_size, "1.5E9", 1500000000},
        {units_parse_size, "1e", INT64_C(1) << 60},
        {units_parse_size, "1e19", -1},
        {units_parse_size, "1e3k", -1},
        {units_parse_size, "1.5", -1},
        {units_parse_size, "1,5G", -1},
        {units_parse_cores, "1.5", 1500},
        {units_parse_cores, "500m", 500},
        {units_parse_cores, "0.0001", -1},
        {units_parse_cores, "2G", -1},
    };
    FOREACH (each, cases, ELEMENTSOF(cases)) {
        int64_t got = 0;
        assert_int_equal(each->parse(each->text, &got, NULL) < 0 ? -1 : got, each->expected);
    }
}

TEST(quantities_are_shown_in_three_digits) {
    assert_string_equal(units_bytes(887095296).text, "846 MiB");
    assert_string_equal(units_bytes(1048570).text, "1.00 MiB");
    assert_string_equal(units_bytes(12).text, "12 B");
    assert_string_equal(units_duration(0).text, "0 s");
    assert_string_equal(units_duration(12.34e6).text, "12.3 ms");
    assert_string_equal(units_duration(59.99e9).text, "1m 00s");
    assert_string_equal(units_duration(7500e9).text, "2h 05m");
    assert_string_equal(units_count(-1631911).text, "-1,631,911");
    assert_string_equal(units_count(-911).text, "-911");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flag_beats_a_variable_which_beats_the_file),
        cmocka_unit_test(records_take_defaults_and_merged_anchors),
        cmocka_unit_test(mistakes_get_their_place_cause_and_remedy),
        cmocka_unit_test(the_walk_and_the_help_name_every_field),
        cmocka_unit_test(quantities_are_read_exactly),
        cmocka_unit_test(quantities_are_shown_in_three_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
