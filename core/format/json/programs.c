#include "core/format/json/programs.h"

#include <assert.h>
#include <limits.h>

#include "core/format/json/parts.h"

static void put_figures(const char *const *names, const int64_t *figures, size_t count, struct buffer *out) {
    for (size_t i = 0; i < count; i++)
        if (figures[i] != FIGURE_ABSENT)
            json_put_integer_member(names[i], figures[i], out);
}

void json_put_exit(struct report_exit exit, struct buffer *out) {
    if (exit.kind == EXIT_UNKNOWN)
        return;
    json_put_name("exit", out);
    buffer_printf(out, "{\"%s\":%d}", exit.kind == EXIT_CODE ? "code" : "signal", exit.number);
}

void json_put_program_members(const struct program *program, struct buffer *out) {
    assert(program && out);
    json_put_text_member("program", program->key, out);
    put_figures(program_field_names, program->of, PROGRAM_FIELDS, out);
}

void json_put_step_members(const struct step *step, struct buffer *out) {
    assert(step && out);
    json_put_text_member("command", step->command, out);
    put_figures(step_field_names, step->of, STEP_FIELDS, out);
    json_put_exit(step->exit, out);
    if (step->running)
        json_put_flag_member("running", true, out);
}

void json_put_programs(const struct program_map *programs, struct buffer *out) {
    assert(programs && out);
    if (programs->count == 0)
        return;
    CLEANUP_FREE const struct program **rows = program_map_rank(programs, PROGRAM_CPU_NS);
    json_put_name("programs", out);
    buffer_putc(out, '[');
    FOREACH (row, rows, programs->count) {
        json_put_comma(out);
        buffer_putc(out, '{');
        json_put_program_members(*row, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

void json_put_steps(const struct step_list *steps, struct buffer *out) {
    assert(steps && out);
    if (steps->count == 0)
        return;
    json_put_name("steps", out);
    buffer_putc(out, '[');
    FOREACH (step, steps->items, steps->count) {
        json_put_comma(out);
        buffer_putc(out, '{');
        json_put_step_members(step, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

void json_put_memory_peak(const struct memory_peak *peak, struct buffer *out) {
    assert(peak && out);
    if (!peak->program)
        return;
    json_put_name("memory_peak", out);
    buffer_putc(out, '{');
    json_put_integer_member("at_ms", peak->at_ms, out);
    json_put_text_member("program", peak->program, out);
    buffer_putc(out, '}');
}

static int get_optional(const struct json_token *object, const char *name, json_type type,
                        const struct json_token **ret, struct error *error) {
    *ret = json_token_member(object, name);
    return json_token_check(*ret, name, type, JSON_OPTIONAL, error);
}

static int get_figure(const struct json_token *object, const char *name, enum json_presence presence,
                      int64_t *ret, struct error *error) {
    *ret = FIGURE_ABSENT;
    return json_token_count(json_token_member(object, name), name, presence, ret, error);
}

int json_get_command(const struct json_token *object, const char *name, enum json_presence presence,
                     char **ret, struct error *error) {
    assert(ret);
    char *text = NULL;
    int r = json_token_text(json_token_member(object, name), name, presence, REPORT_TEXT_MAX, &text, error);
    *ret = intern_take(text);
    return r;
}

int json_get_exit(const struct json_token *object, struct report_exit *ret, struct error *error) {
    assert(ret);
    const struct json_token *exit;
    int64_t code, signal;
    int r = get_optional(object, "exit", JSON_OBJECT, &exit, error);
    r = r ?: get_figure(exit, "code", JSON_OPTIONAL, &code, error);
    r = r ?: get_figure(exit, "signal", JSON_OPTIONAL, &signal, error);
    if (r != 0)
        return r;
    if (MAX(code, signal) > INT_MAX)
        return error_set(error, -EINVAL, "\"exit\" holds a number above %d", INT_MAX);
    if (signal > 0)
        *ret = (struct report_exit){EXIT_SIGNAL, (int)signal};
    else if (code >= 0)
        *ret = (struct report_exit){EXIT_CODE, (int)code};
    return 0;
}

typedef int row_reader(const struct json_token *row, void *list, struct error *error);

static int get_rows(const struct json_token *object, const char *name, size_t count_max, row_reader *read,
                    void *list, struct error *error) {
    const struct json_token *rows;
    int r = get_optional(object, name, JSON_ARRAY, &rows, error);
    if (r < 0 || rows->type != JSON_ARRAY)
        return r;
    if (rows->count > count_max)
        return error_set(error, -E2BIG, "\"%s\" has more entries than the limit of %zu", name, count_max);
    FOREACH_TOKEN (row, rows) {
        r = row->type == JSON_OBJECT ? read(row, list, error)
                                     : error_set(error, -EINVAL, "each entry must be an object");
        if (r < 0)
            return error_wrap(error, r, "\"%s\": ", name);
    }
    return 0;
}

static int read_program(const struct json_token *row, void *map, struct error *error) {
    struct program program = {0};
    int r = json_get_command(row, "program", JSON_REQUIRED, &program.key, error);
    for (int field = 0; field < PROGRAM_FIELDS; field++)
        r = r ?: get_figure(row, program_field_names[field], JSON_OPTIONAL, &program.of[field], error);
    if (r == 0)
        program_map_add(map, &program);
    intern_release(program.key);
    return r;
}

static int read_step(const struct json_token *row, void *list, struct error *error) {
    struct step step = {.running = json_token_member(row, "running")->type == JSON_TRUE};
    int r = json_get_command(row, "command", JSON_REQUIRED, &step.command, error);
    for (int field = 0; field < STEP_FIELDS; field++)
        r = r
                ?: get_figure(row, step_field_names[field],
                              field <= STEP_ELAPSED_MS ? JSON_REQUIRED : JSON_OPTIONAL, &step.of[field],
                              error);
    r = r ?: json_get_exit(row, &step.exit, error);
    if (r == 0)
        step_list_add(list, &step);
    intern_release(step.command);
    return r;
}

int json_get_programs(const struct json_token *object, struct program_map *ret, struct error *error) {
    return get_rows(object, "programs", PROGRAMS_MAX, read_program, ret, error);
}

int json_get_steps(const struct json_token *object, struct step_list *ret, struct error *error) {
    return get_rows(object, "steps", STEPS_MAX, read_step, ret, error);
}

int json_get_memory_peak(const struct json_token *object, struct memory_peak *ret, struct error *error) {
    assert(ret);
    const struct json_token *peak;
    int r = get_optional(object, "memory_peak", JSON_OBJECT, &peak, error);
    if (r < 0 || peak->type != JSON_OBJECT)
        return r;
    r = get_figure(peak, "at_ms", JSON_REQUIRED, &ret->at_ms, error)
            ?: json_get_command(peak, "program", JSON_REQUIRED, &ret->program, error);
    return r < 0 ? error_wrap(error, r, "\"memory_peak\": ") : 0;
}
