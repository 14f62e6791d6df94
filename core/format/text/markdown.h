/* Text for a comment on a pull request, in GitHub's and GitLab's Markdown. */
#pragma once

#include "core/base/buffer.h"

/* Appends one line of any text so that it stays text. A word that could be read as markup, a link, a mention
 * or an emoji is set as code. `in_table` also keeps it within its cell. */
void markdown_put_text(const char *raw, bool in_table, struct buffer *out);
