/* The file that holds a checkpoint: {"format":1,"boot_id":"...","attempts":[...],"checksum":"..."}. The
 * checksum is the CRC-32 of the bytes before its own member. A file without one is taken as it is. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "core/model/packed_report.h"

/* Starts as {0}. Add with APPEND. */
struct saved_attempts {
    struct saved_attempt {
        char *members; /* its JSON members but for "report", each followed by a comma */
        struct packed_report *report;
    } * items;
    size_t count, capacity;
};

void saved_attempts_done(struct saved_attempts *attempts);

int checkpoint_file_write(const char *path, const char *boot_id, const struct saved_attempts *attempts);

/* Gives the array of attempts, for the caller to release. Returns -ESTALE for a file from another boot,
 * -EPROTONOSUPPORT for a newer format, -EBADMSG for a damaged file, or the error of the read. */
int checkpoint_file_read(const char *path, const char *boot_id, json_t **ret_attempts);

struct saved_process {
    pid_t pid;
    uint64_t start_ticks;
};

/* From [PID, START_TICKS]. */
struct saved_process checkpoint_file_process(const json_t *pair);

/* An agent that is stopped for good leaves its checkpoint behind, and a host may see one for every task. This
 * removes the files that have lain in the folder for a day and are of no use to any agent. */
void checkpoint_file_sweep(const char *folder, const char *boot_id);
