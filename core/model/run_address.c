#include "core/model/run_address.h"

#include <assert.h>

#include "core/base/buffer.h"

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
