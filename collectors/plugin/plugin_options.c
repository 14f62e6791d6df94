#include "collectors/plugin/plugin_options.h"

#include <errno.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/http/url.h"

static int check_entry(const void *member, struct error *error) {
    const struct plugin_entry *entry = member;
    if (!!entry->command + !!entry->file + !!entry->url != 1 ||
        (text_is_empty(entry->command) && text_is_empty(entry->file) && text_is_empty(entry->url)))
        return error_set(error, -EINVAL, "a plug-in needs exactly one of command, file and url");
    return 0;
}

#define ENTRY(member) offsetof(struct plugin_entry, member)

static const struct config_field entry_fields[] = {
    {"name", CONFIG_TEXT, ENTRY(name), "NAME", "What messages call it; by default, its number"},
    {"command", CONFIG_TEXT, ENTRY(command), "COMMAND", "A shell command that prints the text"},
    {"file", CONFIG_TEXT, ENTRY(file), "FILE",
     "A file that holds the text; ${worker} and ${pid} are filled in"},
    {"url", CONFIG_TEXT, ENTRY(url), "URL", "A URL that serves the text; ${worker} and ${pid} are filled in",
     .check = url_check},
    {"interval", CONFIG_DURATION, ENTRY(interval_ns),
     .help = "Between readings; by default, report_interval"},
    {"timeout", CONFIG_DURATION, ENTRY(timeout_ns), .help = "How long a reading may take", .fallback = "5s",
     .minimum = NS_PER_MS},
    {"http", CONFIG_INCLUDE, ENTRY(http), .fields = http_receiver_fields},
    {0},
};

const struct config_field plugin_fields[] = {
    {"plugins", CONFIG_RECORDS, offsetof(struct plugin_options, entries),
     .help = "Commands, files and URLs that give Prometheus text", .fields = entry_fields,
     .size = sizeof(struct plugin_entry), .check = check_entry},
    {0},
};
