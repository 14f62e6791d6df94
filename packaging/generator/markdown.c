/* Cells of Markdown tables. */
#include <stdio.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "packaging/generator/generator.h"

void put_cell(const char *text) {
    fputs("| ", stdout);
    bool in_code = false;
    for (const char *at = text ?: ""; *at; at++) {
        in_code ^= *at == '`';
        printf("%s%c", *at == '|' || (!in_code && strchr("*<$", *at)) ? "\\" : "", *at);
    }
    if (text)
        putchar(' ');
}

void put_code_cell(const char *text) {
    CLEANUP_FREE char *code = text ? xasprintf("`%s`", text) : NULL;
    put_cell(code);
}
