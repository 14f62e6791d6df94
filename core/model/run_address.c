#include "core/model/run_address.h"

#include <assert.h>
#include <stdlib.h>

#include "core/base/alloc.h"
#include "core/base/buffer.h"
#include "core/base/text.h"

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
