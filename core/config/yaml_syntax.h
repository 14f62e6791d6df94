/* Within core/config: a file's bytes as one YAML document. libyaml deals with encodings and line endings. */
#pragma once

#include <yaml.h>

#include "core/base/buffer.h"
#include "core/base/error.h"

struct syntax_file {
    const char *name;
    struct error *error;
};

/* `ret` starts zeroed, and has no root if the file holds nothing. Delete it whatever this returned. */
int syntax_parse(const struct syntax_file *file, const struct buffer *text, yaml_document_t *ret);

/* Puts the place before a message that is already in the file's error. */
void syntax_locate(const struct syntax_file *file, yaml_mark_t mark);

/* Describes a mistake at that place, and yields -EINVAL. */
#define syntax_refuse(file, mark, ...) \
    (error_format((file)->error, 0, __VA_ARGS__), syntax_locate((file), (mark)), -EINVAL)

/* NULL unless the node is a scalar. */
const char *node_text(const yaml_node_t *node);
bool node_is_null(const yaml_node_t *node);
