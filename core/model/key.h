/* A key names a series as Prometheus does, with its labels sorted by name:
 *   fs_read_bytes{scheme="hdfs",source="hadoop"}
 * Maps hold keys only in this form, so equal series have equal keys. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/map.h"

#define KEY_LENGTH_MAX 1024
#define KEY_LABELS_MAX 32

/* The start of the name of each of a worker's own series. */
#define KEY_APP_PREFIX "app:"

struct key {
    char *name;
    struct text_map labels;
};

void key_done(struct key *key);

/* Reads a key with its labels in any order. Drops a label with an empty value, as Prometheus does. Refuses
 * bad names, reserved or repeated labels, and text that is not UTF-8. Call key_done whatever it returned. */
int key_parse(const char *text, struct key *ret, struct error *error);

enum label_syntax {
    LABELS_KEY,
    /* Another program's Prometheus text. It may hold blanks, unknown escapes and bytes that are not UTF-8. A
     * reserved label is renamed as Prometheus does it: job becomes exported_job. Empty values are kept. */
    LABELS_EXPOSITION,
};

/* Reads labels from just after '{', and leaves the cursor just after '}'. */
int key_parse_labels(const char **cursor, enum label_syntax syntax, struct text_map *labels,
                     struct error *error);

/* Appends the key. `labels` may be NULL. */
void key_format(const char *name, const struct text_map *labels, struct buffer *out);

/* Checks `text` and returns it in the sorted form, for the caller to free. */
int key_normalize(const char *text, char **ret, struct error *error);

/* Returns a key for the caller to free. The arguments after `name` are label, value, ..., NULL. Values may
 * hold any bytes. */
char *key_build(const char *name, ...) __attribute__((sentinel));

/* Is this a series of `name`, with or without labels? */
bool key_has_name(const char *key, const char *name);

/* Returns the name without the labels, for the caller to free. */
char *key_name(const char *key);

/* Returns the labels' values as people read them, for the caller to free: "jvm", "hdfs (hadoop)", or "". */
char *key_caption(const char *key);

/* Returns one label's value for the caller to free, or NULL. */
char *key_label(const char *key, const char *label);

/* Refuses what cannot be a label's name: bad characters, a leading "__", or a reserved word. */
int key_check_label(const char *label, struct error *error);
