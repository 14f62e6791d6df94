#include "core/format/html/html.h"

#include <assert.h>

#include "web_hashes.h"

#define EMBED(name, file) \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden"))) // NOLINT(bugprone-macro-parentheses)

EMBED(web_first, WEB_FIRST_FILE);
EMBED(web_script, WEB_SCRIPT_FILE);
EMBED(web_library, WEB_LIBRARY_FILE);
EMBED(web_style, WEB_STYLE_FILE);

/* Only the scripts and the style that were built in can run. Text that is assigned as markup must pass the
 * one policy, in web/plot.js, which escapes it. */
#define POLICY \
    "default-src 'none'; script-src '" WEB_FIRST_HASH "' '" WEB_LIBRARY_HASH "' '" WEB_SCRIPT_HASH \
    "'; style-src '" WEB_STYLE_HASH "'; " \
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; " \
    "require-trusted-types-for 'script'; trusted-types default"

#define ICON \
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Cpath " \
    "d='M6 4v16M10 4v16M14 4v16M18 4v16M2 17L22 7' stroke='%233b76f0' stroke-width='2.4'/%3E%3C/svg%3E"

const char html_policy[] = POLICY "; frame-ancestors 'none'";

void html_write(const char *data, struct buffer *out) {
    assert(data && out);
    buffer_printf(out,
                  "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<title>proctally</title>\n<link rel=\"icon\" href=\"%s\">\n<style>%s</style>\n</head>\n"
                  "<body>\n<noscript>This page needs JavaScript. `proctally dump` prints the same figures."
                  "</noscript>\n<div id=\"page\"></div>\n<script id=\"data\" type=\"application/json\">",
                  POLICY, ICON, web_style);
    buffer_puts(out, data);
    buffer_printf(out,
                  "</script>\n<script>%s</script>\n<script>%s</script>\n"
                  "<script type=\"module\">%s</script>\n</body>\n</html>\n",
                  web_first, web_library, web_script);
}
