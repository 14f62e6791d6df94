/* The `pages` collector. It reports what workers publish in their shared files, through the library and the
 * probes. */
#include <fcntl.h>
#include <inttypes.h>
#include <utlist.h>

#include "collectors/collector.h"
#include "collectors/runtime/probes.h"
#include "collectors/shm/missing_probes.h"
#include "collectors/shm/shm_emit.h"
#include "collectors/shm/undercounts.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/random.h"
#include "kernel/procfs/reader.h"

#define SUBJECT "pages"

struct shm_state {
    struct shm_worker worker;
    bool sampled;
    bool lock_gone; /* a locked owner has just gone, so the files that it kept need other locks */
    const char *root_fault;
    struct shm_owner *owners, *launcher;
    struct shm_owner *gone; /* the owners that have just gone; their files may not be listed yet */
    struct lasting_reasons reasons;
    struct missing_probes probes;
};

/* What `prepare` leaves for `open`. */
static struct {
    uint64_t key, secret;
    uint64_t since_ns; /* CLOCK_BOOTTIME */
} launch;

static uint64_t boot_clock_ns(void) {
    return (uint64_t)clock_read_ns(CLOCK_BOOTTIME);
}

/* The lock comes before the fork, since the command may be over before the sampler has begun. The marks
 * reach the processes whose ancestry does not: those in another PID namespace, or of another user. */
static int pages_prepare(UNUSED const struct collector_context *context, struct error *error) {
    launch.key = shm_own_key();
    launch.secret = random_u64() >> 2 | 1;
    launch.since_ns = boot_clock_ns();
    const char *outer = getenv(SHM_MARKS_VARIABLE);
    CLEANUP_FREE char *marks = xasprintf("%" PRIx64 ",%" PRIx64 "%s%s", launch.key, launch.secret,
                                         outer ? "," : "", outer ? outer : "");
    setenv(SHM_MARKS_VARIABLE, marks, true);
    int r = shm_path_own() ? shm_lock(shm_path_own()->fd, F_RDLCK, launch.key, 1) : 0;
    return r < 0 ? error_set(error, r, "cannot lock " SHM_DIRECTORY ": %m") : 0;
}

static int pages_open(const struct collector_context *context, void **ret_state, UNUSED struct error *error) {
    struct shm_state *shm = NEW(struct shm_state);
    shm->worker.opened_ns = boot_clock_ns();
    shm_path_own();
    if (context->launched && launch.secret) {
        shm->launcher = shm_owner_new_launcher(&shm->worker, launch.key);
        shm_scan_launch(&shm->worker, launch.since_ns, launch.secret);
    }
    *ret_state = shm;
    return 0;
}

/* A process can enter a container at any time, but cannot map a file there without changing in size. */
static void follow_root(struct shm_state *shm, struct shm_owner *owner) {
    const struct process *process = owner->process;
    if (process->virtual_bytes == 0 || process->virtual_bytes != owner->virtual_bytes) {
        owner->virtual_bytes = process->virtual_bytes;
        struct shm_path *found = shm_root_follow(&owner->root, process->thread);
        if (found)
            shm_scan_refresh_directory(found);
    }
    if (shm_root_fault(owner->root))
        shm->root_fault = shm_root_fault(owner->root);
}

static void follow_processes(struct shm_state *shm, const struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->count; i++) {
        struct process *process = snapshot->processes[i];
        if (!process->ran && shm->sampled && i > 0)
            continue;
        struct shm_owner *owner = process->shm_owner;
        if (!owner) {
            owner = process->shm_owner = shm_owner_new(&shm->worker, process);
            DL_APPEND(shm->owners, owner);
            shm_scan_new_owner(owner);
        }
        if (i == 0 && !shm->launcher)
            shm_owner_lock(owner);
        follow_root(shm, owner);
        missing_probes_see_process(owner);
    }
}

static int describe_open_failure(int r, struct error *error) {
    if (r == -EACCES)
        return error_set(error, r, "it is another user's; run the agent as that user, or as root");
    if (r == -EBADMSG)
        return error_set(error, r, "it is a link, or not a plain file");
    if (r == -ENOENT)
        return error_set(error, r, "it was removed, so its last counts may be missing");
    return error_set(error, r, "%m");
}

/* A process unlocks its shared file when it executes another program, and when it is exiting. An exiting
 * process keeps its gauges until the tracker sees it gone, because the last report may show this sample. */
static bool is_exiting(const struct process *process) {
    char text[PROC_LINE_MAX];
    struct proc_statm statm;
    return proc_read(process->thread, "statm", NULL, text, sizeof(text)) < 0 ||
           proc_statm_parse(text, &statm) < 0 || statm.virtual_pages == 0;
}

/* `writer` is NULL unless it is in the snapshot. */
static void read_file(struct shm_state *shm, struct shm_file *file, const struct process *writer,
                      struct emitter *out) {
    struct error error;
    struct stat status;
    CLEANUP_CLOSE int fd = shm_file_open(file->directory->fd, shm_name(file->id, true).text, &status);
    if (fd >= 0 && status.st_uid != file->user) {
        closep(&fd);
        fd = -ENOENT;
    }
    bool temporary = fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM;
    /* Ask about the writer before reading, because a reading is final only if the writer had already gone. */
    bool live = fd >= 0 ? shm_file_is_live(fd) || (writer && is_exiting(writer)) : writer || temporary;
    int r = fd < 0 ? describe_open_failure(fd, &error) : shm_content_update(&file->use.content, fd, &error);

    free(TAKE_POINTER(file->use.fault));
    file->use.seen = !temporary;
    file->newer |= r == -EPROTONOSUPPORT;
    if (r < 0) {
        file->use.fault =
            xasprintf("a process's shared file in " SHM_DIRECTORY " cannot be read: %s", error.text);
        out->warn(out, file->use.fault);
    } else {
        shm_emit_counts(file, !live, &shm->reasons, out);
        missing_probes_see_file(&shm->probes, &file->use.content, shm_scan_writer(file));
        /* A file with no counts yet is a baseline too: those that appear later began at 0. */
        file->predates = false;
    }
    if (live)
        shm_scan_keep(file);
    else
        file->dead_ns = clock_monotonic_ns();
}

/* Says what is missing from the file's counts. */
static void report_missing_counts(struct shm_state *shm, struct shm_file *file,
                                  const struct snapshot *snapshot, struct emitter *out) {
    if (!file->use.fault) {
        struct undercount_check check = {snapshot->now_ns, file->dead_ns != 0, snapshot->final,
                                         file->use.source == SOURCE_SHARED_FILE};
        undercounts_emit(&file->use.content, check, &shm->reasons, out);
    } else if (file->dead_ns || file->vanished || snapshot->final) {
        shm_emit_lost(file, &shm->reasons, out);
        lasting_reasons_unavailable(&shm->reasons, SUBJECT, file->use.fault);
    } else {
        out->unavailable(out, SUBJECT, file->use.fault);
    }
}

static void sample_file(struct shm_state *shm, struct shm_file *file, const struct snapshot *snapshot,
                        struct emitter *out) {
    struct shm_owner *writer = shm_scan_writer(file);
    struct process *process = writer ? writer->process : NULL;
    bool moved = process && writer->worker != &shm->worker;
    if (!moved && !file->dead_ns) {
        bool unchanged = process && !process->ran && file->use.seen && !file->vanished;
        if (!unchanged || snapshot->final || shm_awaits_source(file))
            read_file(shm, file, process, out);
        else if (shm->lock_gone)
            shm_scan_keep(file);

        report_missing_counts(shm, file, snapshot, out);
        if (file->dead_ns) {
            shm_emit_full_heap(file, out);
            shm_content_done(&file->use.content);
            shm_scan_discard(file);
        } else if (!file->use.fault) {
            shm_emit_gauges(file, process, out);
        }
    }
    /* After an exec, the process's heap is native again. */
    if (process && (file->dead_ns || file->use.fault) && TAKE_VALUE(file->use.gave_heap, false))
        source_release(&process->heap_source, SOURCE_SHARED_FILE);

    /* The origin is kept for as long as the file exists, or a restarted agent would count the file again. */
    if (file->vanished || moved) {
        shm_emit_retirement(file, out);
        shm_scan_release(file);
    }
}

static void free_owners(struct shm_owner *list) {
    for (struct shm_owner *owner = list, *next; owner; owner = next) {
        next = owner->next;
        shm_owner_free(owner);
    }
}

static int pages_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                        UNUSED struct error *error) {
    struct shm_state *shm = state;
    if (snapshot->changed || !shm->sampled)
        follow_processes(shm, snapshot);
    shm->sampled = true;

    struct shm_file *file, *next;
    DL_FOREACH_SAFE (shm->worker.files, file, next)
        sample_file(shm, file, snapshot, out);
    missing_probes_emit(&shm->probes, shm->owners, shm->gone, snapshot->final, &shm->reasons, out);
    lasting_reasons_emit(&shm->reasons, out);
    if (shm->root_fault)
        out->unavailable(out, SUBJECT, shm->root_fault);

    free_owners(TAKE_POINTER(shm->gone));
    shm->lock_gone = false;
    return shm->worker.files || probes_prepared()[0].runtime ? 0 : COLLECTOR_IDLE;
}

static void pages_forget(void *state, const struct process *process, UNUSED struct emitter *out) {
    struct shm_state *shm = state;
    struct shm_owner *owner = process->shm_owner;
    if (!owner)
        return;
    DL_DELETE(shm->owners, owner);
    owner->process->shm_owner = NULL;
    owner->process = NULL;
    owner->gone = true;
    shm->lock_gone |= owner->locked;
    LL_PREPEND(shm->gone, owner);
}

static void pages_close(void *state) {
    struct shm_state *shm = state;
    struct shm_owner *owner, *next_owner;
    DL_FOREACH_SAFE (shm->owners, owner, next_owner)
        pages_forget(shm, owner->process, NULL);
    free_owners(shm->gone);
    if (shm->launcher) {
        shm_owner_free(shm->launcher);
        shm_scan_launch(NULL, 0, 0);
    }

    /* Our locks have gone first, so of two agents that end together, one at least sees no other. */
    struct shm_file *file, *next;
    DL_FOREACH_SAFE (shm->worker.files, file, next) {
        if (file->dead_ns)
            shm_scan_discard(file);
        shm_scan_release(file);
    }
    lasting_reasons_done(&shm->reasons);
    free(shm);
}

const struct collector collector_pages = {
    .name = "pages",
    .help = "series that workers publish through the library and the probes",
    .series = shm_catalog_series,
    .own_series = shm_cache_series,
    .needs = NEEDS_MEMORY,
    .prepare = pages_prepare,
    .open = pages_open,
    .read_host = shm_scan_refresh,
    .sample = pages_sample,
    .forget = pages_forget,
    .close = pages_close,
};
