#include "worker/lib/series.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "worker/lib/shm_writer.h"
#include "worker/proctally.h"

#define CHAINS 2048

enum role {
    ROLE_SERIES, /* by key */
    ROLE_FAMILY, /* by name; holds the kind */
    ROLE_HELP,   /* by name */
    ROLE_BUNDLE, /* by the first of its handles */
};

struct entry {
    struct entry *next;
    enum role role;
    enum shm_kind kind;
    void *cell;
    size_t length;
    _Alignas(void *) char bytes[];
};

static struct entry *chains[CHAINS];

/* Returns the link that points to the entry, or else the empty one where it belongs. */
static struct entry **link_of(enum role role, const void *bytes, size_t length) {
    uint32_t hash = 2166136261;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 16777619;
    struct entry **link = &chains[hash % CHAINS];
    while (*link &&
           ((*link)->role != role || (*link)->length != length || memcmp((*link)->bytes, bytes, length) != 0))
        link = &(*link)->next;
    return link;
}

/* Keeps `size` bytes, and is found by the first `length` of them. */
static struct entry *insert(const struct entry *fields, const void *bytes, size_t size) {
    struct entry *entry = malloc(sizeof(*entry) + size);
    if (entry) {
        *entry = *fields;
        memcpy(entry->bytes, bytes, size);
        *link_of(entry->role, bytes, entry->length) = entry;
    }
    return entry;
}

void *series_refuse(int code, const char *subject, const char *cause) {
    shm_writer_lock();
    shm_writer_complain(subject ? subject : "NULL", cause);
    shm_writer_unlock();
    errno = code;
    return NULL;
}

static int find_or_add(enum shm_kind kind, const struct series_key *key, void **ret_cell) {
    const struct entry *family = *link_of(ROLE_FAMILY, key->text, key->name_length);
    if (family && family->kind != kind)
        return -EEXIST;
    const struct entry *series = *link_of(ROLE_SERIES, key->text, key->length);
    if (series) {
        *ret_cell = series->cell;
        return 0;
    }

    int r = shm_writer_add(kind, key->text, ret_cell);
    if (r < 0)
        return r;
    /* Without memory for these, the next call makes a second cell, and the agent adds the two. */
    insert(&(struct entry){NULL, ROLE_SERIES, kind, *ret_cell, key->length}, key->text, key->length);
    if (!family)
        insert(&(struct entry){NULL, ROLE_FAMILY, kind, NULL, key->name_length}, key->text, key->name_length);
    return 0;
}

static const char *cause_of(int code) {
    switch (code) {
    case EEXIST:
        return "the name belongs to a series of another kind";
    case E2BIG:
        return "a process may have 8192 series, with 2 MiB of names and labels; use fewer label values";
    default:
        return "no memory is left, or " SHM_DIRECTORY " is full";
    }
}

void *series_get(enum shm_kind kind, const char *prefix, const char *name, const char *const *labels) {
    struct series_key key;
    const char *fault = series_key_build(prefix, name, labels, &key);
    if (fault)
        return series_refuse(EINVAL, name, fault);

    void *cell = NULL;
    int saved = errno;
    shm_writer_lock();
    int r = find_or_add(kind, &key, &cell);
    shm_writer_unlock();
    errno = saved;
    return r < 0 ? series_refuse(-r, name, cause_of(-r)) : cell;
}

void *series_find(const struct series_key *key, enum shm_kind *ret_kind) {
    shm_writer_lock();
    const struct entry *series = *link_of(ROLE_SERIES, key->text, key->length);
    shm_writer_unlock();
    if (!series)
        return NULL;
    *ret_kind = series->kind;
    return series->cell;
}

void *series_bundle(const void *handles, size_t size) {
    shm_writer_lock();
    struct entry *bundle = *link_of(ROLE_BUNDLE, handles, sizeof(void *));
    if (!bundle)
        bundle = insert(&(struct entry){.role = ROLE_BUNDLE, .length = sizeof(void *)}, handles, size);
    shm_writer_unlock();
    return bundle ? bundle->bytes : NULL;
}

proctally_counter *proctally_counter_get(const char *name, const char *const *labels) {
    return series_get(SHM_COUNTER, SERIES_OWN_PREFIX, name, labels);
}

proctally_gauge *proctally_gauge_get(const char *name, const char *const *labels) {
    return series_get(SHM_GAUGE, SERIES_OWN_PREFIX, name, labels);
}

proctally_summary *proctally_summary_get(const char *name, const char *const *labels) {
    return series_get(SHM_SUMMARY, SERIES_OWN_PREFIX, name, labels);
}

void proctally_describe(const char *name, const char *help) {
    struct series_key key;
    const char *fault = series_key_build(SERIES_OWN_PREFIX, name, NULL, &key);
    if (fault || !help) {
        series_refuse(EINVAL, name, fault ? fault : "the help text is NULL");
        return;
    }
    snprintf(key.text + key.length, sizeof(key.text) - key.length, " %s", help);

    void *no_cell;
    shm_writer_lock();
    if (!*link_of(ROLE_HELP, key.text, key.length) && shm_writer_add(SHM_HELP, key.text, &no_cell) == 0)
        insert(&(struct entry){.role = ROLE_HELP, .length = key.length}, key.text, key.length);
    shm_writer_unlock();
}
