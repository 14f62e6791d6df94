#include <string.h>

#include "worker/lib/series.h"

#define LABELS_MAX 32
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

static const char *const reserved_labels[] = {"job", "run_id", "worker", "sink", "quantile", NULL};

static bool is_name(const char *text, const char *alphabet) {
    return text && *text && !(*text >= '0' && *text <= '9') && !text[strspn(text, alphabet)];
}

/* Counts what does not fit, so that one check at the end finds it. */
static void put(struct series_key *key, const char *text, size_t length) {
    if (key->length + length < sizeof(key->text))
        *(char *)mempcpy(key->text + key->length, text, length) = '\0';
    key->length += length;
}

static void put_text(struct series_key *key, const char *text) {
    put(key, text, strlen(text));
}

static void put_label(struct series_key *key, const char *const *label) {
    put_text(key, key->length == key->name_length ? "{" : ",");
    put_text(key, label[0]);
    put_text(key, "=\"");
    for (const char *at = label[1]; *at && key->length <= SHM_TEXT_MAX; at++) {
        if (*at == '\n' || *at == '"' || *at == '\\')
            put_text(key, "\\");
        put(key, *at == '\n' ? "n" : at, 1);
    }
    put_text(key, "\"");
}

static const char *check_label(const char *const *label) {
    if (!is_name(label[0], LETTERS) || strncmp(label[0], "__", 2) == 0)
        return "a label's name takes letters, digits and _, and no digit or __ first";
    for (const char *const *reserved = reserved_labels; *reserved; reserved++)
        if (strcmp(label[0], *reserved) == 0)
            return "the labels job, run_id, worker, sink and quantile are reserved";
    return label[1] ? NULL : "a label has no value";
}

const char *series_key_build(const char *prefix, const char *name, const char *const *labels,
                             struct series_key *ret) {
    if (!is_name(name, LETTERS ":"))
        return "a name takes letters, digits, _ and :, and no digit first";

    const char *const *sorted[LABELS_MAX];
    size_t count = 0;
    for (; labels && *labels; labels += 2) {
        const char *fault = count == LABELS_MAX ? "more labels than the limit of 32" : check_label(labels);
        if (fault)
            return fault;
        size_t at = count++;
        for (; at > 0 && strcmp(*sorted[at - 1], *labels) > 0; at--)
            sorted[at] = sorted[at - 1];
        if (at > 0 && strcmp(*sorted[at - 1], *labels) == 0)
            return "a label appears twice";
        sorted[at] = labels;
    }

    ret->length = 0;
    put_text(ret, prefix);
    put_text(ret, name);
    ret->name_length = ret->length;
    for (size_t i = 0; i < count; i++)
        if (*sorted[i][1])
            put_label(ret, sorted[i]);
    if (ret->length > ret->name_length)
        put_text(ret, "}");
    return ret->length > SHM_TEXT_MAX ? "the name and labels are longer than the limit of 1024 bytes" : NULL;
}
