/* A JVM refuses to start unless it can load each agent that it is given, so the file is vetted first. */
#pragma once

#include "core/base/error.h"

#define JVM_FILE_MAX (16 << 20)

/* How the last part of a copy's path begins. */
#define JVM_FILE_COPY_PREFIX "/proctally-jvm-"

/* Gives a path to the probe that the command's JVMs can load, for the caller to free. For one thread. */
int jvm_file_choose(const char *path, char **ret, struct error *error);
