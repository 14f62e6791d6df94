#include "core/model/run_address.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "core/base/alloc.h"
#include "core/base/buffer.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"

#define ARRAY_MARK "array:"
#define TIME_FORMAT "%Y-%m-%dT%H:%M:%S"
#define DIGITS "0123456789"

/* The last millisecond of the year 9999. A later start is from a wrong clock, and is written as a number. */
#define DATED_MAX_MS INT64_C(253402300799999)

char *run_address(const char *job, const char *run_id) {
    assert(job);
    struct buffer address = {0};
    for (; *job; job++) {
        if (*job == '@')
            buffer_putc(&address, '\\');
        buffer_putc(&address, *job);
    }
    if (run_id)
        buffer_printf(&address, "@%s", run_id);
    return buffer_take(&address);
}

void run_names_done(struct run_names *names) {
    assert(names);
    FOREACH (name, names->items, names->count)
        free(name->job);
    free(names->items);
}

void run_address_parse(const char *address, struct run_names *ret) {
    assert(address && ret);
    struct buffer job = {0};
    const char *at = address;
    for (; *at && *at != '@'; at++) {
        at += text_after(at, "\\@") != NULL;
        buffer_putc(&job, *at);
    }
    if (job.length < (size_t)(at - address))
        APPEND(ret, (struct run_name){buffer_take(&job), *at ? at + 1 : NULL});
    buffer_done(&job);
    for (at = address; *at && (at = strchr(at + 1, '@'));)
        APPEND(ret, (struct run_name){xstrndup(address, (size_t)(at - address)), at + 1});
    APPEND(ret, (struct run_name){xstrdup(address)});
}

static char *unescape_job(const char *start, const char *end) {
    struct buffer job = {0};
    for (const char *at = start; at < end; at++)
        if (at + 1 == end || !text_after(at, "\\@"))
            buffer_putc(&job, *at);
    return buffer_take(&job);
}

static bool parse_start(const char *text, int64_t *ret_ms) {
    size_t digits = strspn(text, DIGITS);
    if (digits > 0 && text_equal(text + digits, "Z")) {
        *ret_ms = strtoll(text, NULL, 10);
        return *ret_ms > DATED_MAX_MS;
    }
    struct tm date = {0};
    const char *rest = strptime(text, TIME_FORMAT ".", &date);
    if (!rest || strspn(rest, DIGITS) != 3 || !text_equal(rest + 3, "Z"))
        return false;
    *ret_ms = (int64_t)timegm(&date) * 1000 + strtol(rest, NULL, 10);
    return *ret_ms >= 0;
}

struct run_choice run_address_parse_choice(const char *address) {
    assert(address);
    const char *tilde = strrchr(address, '~'), *at = strrchr(address, '@');
    if (tilde && tilde > address && tilde[1] && !tilde[1 + strspn(tilde + 1, DIGITS)])
        return (struct run_choice){unescape_job(address, tilde), CHOICE_BACK, strtoll(tilde + 1, NULL, 10)};
    int64_t started_ms;
    if (at && at > address && parse_start(at + 1, &started_ms))
        return (struct run_choice){unescape_job(address, at), CHOICE_STARTED, started_ms};
    for (at = address; *at && (at = strstr(at + 1, "@" ARRAY_MARK));)
        if (at[-1] != '\\')
            return (struct run_choice){unescape_job(address, at), CHOICE_ARRAY, 0,
                                       at + strlen("@" ARRAY_MARK)};
    return (struct run_choice){0};
}

void run_choice_done(struct run_choice *choice) {
    assert(choice);
    free(choice->job);
}

char *run_address_of_start(const char *job, int64_t started_ms) {
    assert(job);
    char date[32];
    struct tm utc;
    bool dated = started_ms <= DATED_MAX_MS && gmtime_r(&(time_t){started_ms / 1000}, &utc) &&
                 strftime(date, sizeof(date), TIME_FORMAT, &utc);
    CLEANUP_FREE char *start =
        dated ? xasprintf("%s.%03dZ", date, (int)(started_ms % 1000)) : xasprintf("%" PRId64 "Z", started_ms);
    return run_address(job, start);
}

char *run_address_of_array(const char *job, const char *array_id) {
    assert(job && array_id);
    CLEANUP_FREE char *array = xasprintf(ARRAY_MARK "%s", array_id);
    return run_address(job, array);
}
