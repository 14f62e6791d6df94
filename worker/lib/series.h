/* From a name and labels to a cell. */
#pragma once

#include <stddef.h>

#include "core/shm/shm_file.h"

#define SERIES_OWN_PREFIX "app:"

/* A key as the agent writes it: labels sorted, values escaped, empty ones left out. */
struct series_key {
    size_t length, name_length;
    char text[SHM_TEXT_MAX + 1];
};

/* Returns NULL, or what is wrong. */
const char *series_key_build(const char *prefix, const char *name, const char *const *labels,
                             struct series_key *ret);

/* Finds or makes a series and returns its cell. On failure: complains, sets errno and returns NULL. */
void *series_get(enum shm_kind kind, const char *prefix, const char *name, const char *const *labels);

/* NULL if there is no such series. */
void *series_find(const struct series_key *key, enum shm_kind *ret_kind);

/* Returns a lasting copy of a struct of handles: the same copy whenever its first handle is the same. */
void *series_bundle(const void *handles, size_t size);

/* Complains, sets errno to `code` and returns NULL. */
void *series_refuse(int code, const char *subject, const char *cause);
