#include "agent/state/write_time.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/text.h"

static char boot_id[sizeof("6f1c09be")];

static void read_boot_id(void) {
    CLEANUP(buffer_done) struct buffer text = {0};
    if (file_read("/proc/sys/kernel/random/boot_id", 64, &text) == 0)
        snprintf(boot_id, sizeof(boot_id), "%.*s", (int)strspn(text.data, "0123456789abcdef"), text.data);
}

/* Empty if the kernel does not say. */
static const char *this_boot(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_boot_id);
    return boot_id;
}

void write_time_put_report(const struct packed_report *report, struct buffer *out) {
    assert(report);
    assert(out);
    buffer_puts(out, "{\"written\":[\"");
    buffer_puts(out, this_boot());
    buffer_puts(out, "\",");
    value_format(value_integer(clock_monotonic_ns() / NS_PER_MS), out);
    buffer_putc(out, ']');
    size_t opening_brace = out->length;
    json_write_packed(report, out);
    out->data[opening_brace] = ',';
}

int64_t write_time_age_ms(const json_t *object) {
    assert(object);
    const char *boot;
    json_int_t written_ms;
    if (json_unpack((json_t *)object, "{s:[sI]}", "written", &boot, &written_ms) < 0 || !*boot ||
        !text_equal(boot, this_boot()))
        return -1;
    int64_t now_ms = clock_monotonic_ns() / NS_PER_MS;
    return written_ms >= 0 && written_ms <= now_ms ? now_ms - written_ms : -1;
}
