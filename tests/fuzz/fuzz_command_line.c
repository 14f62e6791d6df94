/* Whatever a process puts in its command line, its name is short, not empty, and valid UTF-8. */
#include "collectors/programs/command_line.h"
#include "core/base/buffer.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"python3", "bash", "java", "node", "perl", "other"};
    CLEANUP(buffer_done) struct buffer words = {0};
    const char *name = names[size % ELEMENTSOF(names)];
    buffer_append(&words, name, strlen(name) + (size % 5 != 0));
    buffer_append(&words, data, size);
    CLEANUP_FREE char *program = command_line_program(name, size % 2 ? name : "", words.data, words.length);
    CLEANUP_FREE char *line = command_line_join(words.data, words.length, 64);
    REQUIRE(*program && strlen(program) < 200 && text_is_utf8(program));
    REQUIRE(strlen(line) <= 64 && text_is_utf8(line));
    return 0;
}
