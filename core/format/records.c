#include "core/format/records.h"

#include <assert.h>
#include <inttypes.h>

#include "core/format/json/parts.h"
#include "core/format/text/csv.h"

void records_begin(struct records *records) {
    assert(records);
    if (records->format == RECORDS_JSON) {
        buffer_putc(records->out, '[');
        return;
    }
    for (const char *const *column = records->columns; *column; column++) {
        for (const char *at = *column; *at; at++)
            buffer_append(records->out, *at == '.' ? "_" : at, 1);
        buffer_putc(records->out, column[1] ? ',' : '\n');
    }
}

void records_end(struct records *records) {
    assert(records && records->next == 0);
    if (records->format == RECORDS_JSON)
        buffer_putc(records->out, ']');
}

static void put_json_name(struct records *records, const char *column) {
    const char *dot = strchr(column, '.');
    size_t outer_length = dot ? (size_t)(dot - column) : 0;
    if (records->nested && (!dot || strncmp(records->nested, column, outer_length + 1) != 0)) {
        buffer_putc(records->out, '}');
        records->nested = NULL;
    }
    if (dot && !records->nested) {
        json_put_comma(records->out);
        buffer_printf(records->out, "\"%.*s\":{", (int)outer_length, column);
        records->nested = column;
    }
    json_put_name(dot ? dot + 1 : column, records->out);
}

/* After this, the caller appends the value if it is present. */
static void begin_cell(struct records *records, bool present) {
    if (records->format == RECORDS_CSV)
        return;
    if (records->next == 0) {
        json_put_comma(records->out);
        buffer_putc(records->out, '{');
    }
    if (present)
        put_json_name(records, records->columns[records->next]);
}

static void end_cell(struct records *records) {
    bool last = !records->columns[++records->next];
    if (records->format == RECORDS_CSV)
        buffer_putc(records->out, last ? '\n' : ',');
    else if (last)
        buffer_puts(records->out, records->nested ? "}}" : "}");
    if (last) {
        records->next = 0;
        records->nested = NULL;
    }
}

void records_add_text(struct records *records, const char *text) {
    assert(records);
    begin_cell(records, text);
    if (text && records->format == RECORDS_JSON) {
        json_put_text(text, records->out);
    } else if (text) {
        csv_put_text(text, ',', records->out);
        buffer_truncate(records->out, records->out->length - 1);
    }
    end_cell(records);
}

void records_add_count(struct records *records, int64_t count) {
    assert(records);
    begin_cell(records, count >= 0);
    if (count >= 0)
        buffer_printf(records->out, "%" PRId64, count);
    end_cell(records);
}

void records_add_flag(struct records *records, bool flag) {
    assert(records);
    begin_cell(records, flag);
    if (flag)
        buffer_puts(records->out, "true");
    end_cell(records);
}
