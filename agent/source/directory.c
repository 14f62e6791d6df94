/* Lists the attempts in a state directory, without reading their series. */
#include <assert.h>

#include "agent/source/attempts.h"
#include "agent/state/journal_head.h"
#include "agent/state/state_dir.h"
#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/path.h"
#include "core/model/thinning.h"

/* Some filesystems keep times in whole seconds, or in twos. */
#define FILE_TIME_GRAIN_MS 2000

/* An attempt starts before its journal is written, and before the folder changes to hold that journal. A
 * start that is later than either was taken from a wrong clock, whatever the clock says today. */
static int64_t rank_start(const struct journal_head *head, int64_t folder_modified_ms) {
    int64_t started_ms = head->report->started_ms;
    if (started_ms - FILE_TIME_GRAIN_MS > head->modified_ms)
        started_ms = MAX(saturating_add(head->modified_ms, -thinning_position_ms(head->report)), 0);
    return group_start_rank(started_ms, folder_modified_ms);
}

static int list_host(const char *folder, const char *job, struct attempt_listing *listing,
                     struct error *error) {
    CLEANUP_FREE char *path = xasprintf("%s/" JOURNAL_FOLDER, folder);
    CLEANUP(text_list_done) struct text_list files = {0};
    struct stat status = {0};
    int r = path_list(path, &files);
    if (r == 0 && files.count > 0 && stat(path, &status) < 0 && errno != ENOENT)
        r = -errno;
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", path);
    FOREACH (file, files.items, files.count) {
        struct journal_name name;
        struct journal_head head;
        if (!journal_name_parse(*file, &name) || (job && !journal_name_is_of_job(&name, job)))
            continue;
        r = journal_read_head(folder, &name, &head);
        if (r == -ENOENT)
            continue;
        if (r < 0)
            return error_set(error, r, "cannot read %s/%s: %m", path, *file);
        struct listed_attempt attempt = listed_attempt_of(head.report, head.modified_ms, clock_wall_ms());
        attempt.folder = folder;
        attempt.name = name;
        attempt.start_rank = rank_start(&head, file_modified_ms(&status));
        if (head.age_ms >= 0)
            attempt.silence_ms = head.age_ms;
        APPEND(listing, attempt);
    }
    return 0;
}

int source_list_directory(const char *path, const char *job, struct attempt_listing *listing,
                          struct error *error) {
    assert(path && listing);
    int r = state_dir_hosts(path, &listing->folders, error);
    FOREACH (folder, listing->folders.items, listing->folders.count)
        r = r ?: list_host(*folder, job, listing, error);
    return r;
}

int source_list_archives(const char *job, struct attempt_listing *listing, struct error *error) {
    assert(listing);
    int r = 0;
    FOREACH (folder, listing->folders.items, listing->folders.count)
        r = r ?: archive_read(*folder, job, &listing->archived, error);
    int64_t now_ms = clock_wall_ms();
    FOREACH (archived, listing->archived.items, listing->archived.count) {
        struct journal_head head = {archived_report_parse(archived, false), archived->modified_ms};
        if (!head.report)
            continue;
        struct listed_attempt attempt = listed_attempt_of(head.report, head.modified_ms, now_ms);
        attempt.archived = archived;
        attempt.start_rank = rank_start(&head, now_ms);
        APPEND(listing, attempt);
    }
    return r;
}
