/* The web page, which the sink serves and `proctally report` saves. It is one file that loads nothing else;
 * its script and style are in web/, and its chart library is embedded by the build. */
#pragma once

#include "core/base/buffer.h"

#define HTML_CONTENT_TYPE "text/html; charset=utf-8"

/* The Content-Security-Policy header for a server. The web page carries most of it in itself too. */
extern const char html_policy[];

/* Appends the web page. `data` is JSON from json/parts.h, so it holds no '<'. It is {"view": ...} from
 * view.h for a saved page, and {"sink": {"push_token", "read_token"}} for one that asks its server. */
void html_write(const char *data, struct buffer *out);
