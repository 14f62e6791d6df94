/* Programs, steps and endings as JSON. The writers append a member of an object, or nothing if there is
 * nothing to tell. The readers take the object that may have that member. */
#pragma once

#include "core/format/json/tokens.h"
#include "core/model/report.h"

/* The programs go from the highest CPU time down. */
void json_put_programs(const struct program_map *programs, struct buffer *out);
void json_put_steps(const struct step_list *steps, struct buffer *out);
void json_put_memory_peak(const struct memory_peak *peak, struct buffer *out);
void json_put_exit(struct report_exit exit, struct buffer *out);

/* These append the members of one row to an object that is open. */
void json_put_program_members(const struct program *program, struct buffer *out);
void json_put_step_members(const struct step *step, struct buffer *out);

int json_get_programs(const struct json_token *object, struct program_map *ret, struct error *error);
int json_get_steps(const struct json_token *object, struct step_list *ret, struct error *error);
int json_get_memory_peak(const struct json_token *object, struct memory_peak *ret, struct error *error);
int json_get_exit(const struct json_token *object, struct report_exit *ret, struct error *error);

/* Reads the name of a program or a command, and interns it. */
int json_get_command(const struct json_token *object, const char *name, enum json_presence presence,
                     char **ret, struct error *error);
