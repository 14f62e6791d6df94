/* Works out a program's name from its command line. Arguments can hold secrets, so where it is in doubt which
 * one is the script, none is taken. */
#pragma once

#include "core/base/macros.h"

/* `name` is the kernel's name for the process: the first 15 bytes of the file that it executed, unless it has
 * renamed itself. `executable` is the base name of the file that it runs, with links resolved, or "". `words`
 * are its arguments, each of which ends in a NUL. Returns valid UTF-8, for the caller to free:
 *
 *   name             words                                      result
 *   python3          python3 -u /src/train.py --key=secret      python3 train.py
 *   job.sh           /bin/bash ./job.sh                         bash job.sh
 *   x86_64-linux-gn  x86_64-linux-gnu-ld -o a                   x86_64-linux-gnu-ld */
char *command_line_program(const char *name, const char *executable, const char *words, size_t length);

/* Would command_line_program make use of the words? */
bool command_line_is_needed(const char *name, const char *executable);

/* The words as one line, cut to `length_max` bytes, for the caller to free. */
char *command_line_join(const char *words, size_t length, size_t length_max);

bool program_is_shell(const char *name);

/* A program such as timeout or env, whose work is to run one other. */
bool program_is_launcher(const char *name);
