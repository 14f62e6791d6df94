/* Reports what workers publish through the library and the probes. */
#include <fcntl.h>
#include <inttypes.h>
#include <utlist.h>

#include "collectors/collector.h"
#include "collectors/runtime/probe.h"
#include "collectors/shm/caveats.h"
#include "collectors/shm/readings.h"
#include "collectors/shm/unprobed.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/random.h"
#include "kernel/procfs/reader.h"

#define SUBJECT "pages"

struct pages {
    struct claimant claimant;
    bool sampled;
    bool anchor_gone; /* since the last sample; the pages that its lock kept need locks of their own */
    const char *view_fault;
    struct relative *relatives, *launcher;
    struct relative *gone; /* since the last sample; their pages may not have been listed yet */
    struct notes notes;
    struct unprobed unprobed;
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
    launch.key = page_own_key();
    launch.secret = random_u64() >> 2 | 1;
    launch.since_ns = boot_clock_ns();
    const char *outer = getenv(PAGE_MARKS_VARIABLE);
    CLEANUP_FREE char *marks = xasprintf("%" PRIx64 ",%" PRIx64 "%s%s", launch.key, launch.secret,
                                         outer ? "," : "", outer ? outer : "");
    setenv(PAGE_MARKS_VARIABLE, marks, true);
    int r = place_home() ? page_lock(place_home()->fd, F_RDLCK, launch.key, 1) : 0;
    return r < 0 ? error_set(error, r, "cannot lock " PAGE_DIRECTORY ": %m") : 0;
}

static int pages_open(const struct collector_context *context, void **ret_state, UNUSED struct error *error) {
    struct pages *pages = NEW(struct pages);
    pages->claimant.opened_ns = boot_clock_ns();
    place_home();
    if (context->launched && launch.secret) {
        pages->launcher = relative_new_launcher(&pages->claimant, launch.key);
        shm_scan_launch(&pages->claimant, launch.since_ns, launch.secret);
    }
    *ret_state = pages;
    return 0;
}

/* A process can enter a container at any time, but cannot map a page there without changing in size. */
static void follow_view(struct pages *pages, struct relative *relative) {
    const struct process *process = relative->process;
    if (process->virtual_bytes == 0 || process->virtual_bytes != relative->virtual_bytes) {
        relative->virtual_bytes = process->virtual_bytes;
        struct place *found = view_follow(&relative->view, process->thread);
        if (found)
            shm_scan_refresh_place(found);
    }
    if (view_fault(relative->view))
        pages->view_fault = view_fault(relative->view);
}

static void follow_processes(struct pages *pages, const struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->count; i++) {
        struct process *process = snapshot->processes[i];
        if (!process->ran && pages->sampled && i > 0)
            continue;
        struct relative *relative = process->relative;
        if (!relative) {
            relative = process->relative = relative_new(&pages->claimant, process);
            DL_APPEND(pages->relatives, relative);
            shm_scan_welcome(relative);
        }
        if (i == 0 && !pages->launcher)
            relative_anchor(relative);
        follow_view(pages, relative);
        unprobed_follow(relative);
    }
}

static int describe_refusal(int r, struct error *error) {
    if (r == -EACCES)
        return error_set(error, r, "it is another user's; run the agent as that user, or as root");
    if (r == -EBADMSG)
        return error_set(error, r, "it is a link, or not a plain file");
    if (r == -ENOENT)
        return error_set(error, r, "it was removed, so its last counts may be missing");
    return error_set(error, r, "%m");
}

/* A process that leaves its page has executed another program, or is exiting and has no memory left. In that
 * case it keeps its gauges until the tracker sees it gone, as this may be the sample that a last report
 * shows. */
static bool is_exiting(const struct process *process) {
    char text[PROC_LINE_MAX];
    struct proc_statm statm;
    return proc_read(process->thread, "statm", NULL, text, sizeof(text)) < 0 ||
           proc_statm_parse(text, &statm) < 0 || statm.virtual_pages == 0;
}

/* `writer` is NULL unless it is in the snapshot. */
static void read_page(struct pages *pages, struct page *page, const struct process *writer,
                      struct emitter *out) {
    struct error error;
    struct stat status;
    CLEANUP_CLOSE int fd = page_open(page->place->fd, page_name(page->id, true).text, &status);
    if (fd >= 0 && status.st_uid != page->owner) {
        closep(&fd);
        fd = -ENOENT;
    }
    bool passing = fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM;
    /* Asked first: only what is read after the writer has gone is final. */
    bool live = fd >= 0 ? page_is_live(fd) || (writer && is_exiting(writer)) : writer || passing;
    int r = fd < 0 ? describe_refusal(fd, &error) : page_content_update(&page->use.content, fd, &error);

    free(TAKE_POINTER(page->use.fault));
    page->use.seen = !passing;
    page->newer |= r == -EPROTONOSUPPORT;
    if (r < 0) {
        page->use.fault = xasprintf("a process's page in " PAGE_DIRECTORY " cannot be read: %s", error.text);
        out->warn(out, page->use.fault);
    } else {
        readings_emit_counts(page, !live, &pages->notes, out);
        unprobed_note_page(&pages->unprobed, &page->use.content, shm_scan_writer(page));
        /* A page with no counts yet is a baseline too: those that appear later began at 0. */
        page->predates = false;
    }
    if (live)
        shm_scan_keep(page);
    else
        page->dead_ns = clock_monotonic_ns();
}

/* Says what is missing from the page's counts. */
static void note_shortfalls(struct pages *pages, struct page *page, const struct snapshot *snapshot,
                            struct emitter *out) {
    if (!page->use.fault) {
        struct caveat_check check = {snapshot->now_ns, page->dead_ns != 0, snapshot->final,
                                     page->use.source == JVM_SOURCE_PROBE};
        caveats_emit(&page->use.content, check, &pages->notes, out);
    } else if (page->dead_ns || page->vanished || snapshot->final) {
        readings_mark_lost(page, &pages->notes, out);
        notes_keep(&pages->notes, SUBJECT, page->use.fault);
    } else {
        out->unavailable(out, SUBJECT, page->use.fault);
    }
}

static void sample_page(struct pages *pages, struct page *page, const struct snapshot *snapshot,
                        struct emitter *out) {
    struct relative *writer = shm_scan_writer(page);
    struct process *process = writer ? writer->process : NULL;
    bool moved = process && writer->claimant != &pages->claimant;
    if (!moved && !page->dead_ns) {
        bool unchanged = process && !process->ran && page->use.seen && !page->vanished;
        if (!unchanged || snapshot->final || readings_are_held(page))
            read_page(pages, page, process, out);
        else if (pages->anchor_gone)
            shm_scan_keep(page);

        note_shortfalls(pages, page, snapshot, out);
        if (page->dead_ns) {
            page_content_done(&page->use.content);
            shm_scan_discard(page);
        } else if (!page->use.fault) {
            readings_emit_gauges(page, process, out);
        }
    }
    /* After an exec, the process's heap is native again. */
    if (process && (page->dead_ns || page->use.fault) && TAKE_VALUE(page->use.gave_heap, false))
        process->managed_heap = false;

    /* While the file lasts the origin must too, or a restarted agent would count the page again. */
    if (page->vanished || moved) {
        readings_retire(page, out);
        shm_scan_release(page);
    }
}

static void free_relatives(struct relative *list) {
    for (struct relative *relative = list, *next; relative; relative = next) {
        next = relative->next;
        relative_free(relative);
    }
}

static int pages_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                        UNUSED struct error *error) {
    struct pages *pages = state;
    if (snapshot->changed || !pages->sampled)
        follow_processes(pages, snapshot);
    pages->sampled = true;

    struct page *page, *next;
    DL_FOREACH_SAFE (pages->claimant.pages, page, next)
        sample_page(pages, page, snapshot, out);
    unprobed_emit(&pages->unprobed, pages->relatives, pages->gone, snapshot->final, &pages->notes, out);
    notes_emit(&pages->notes, out);
    if (pages->view_fault)
        out->unavailable(out, SUBJECT, pages->view_fault);

    free_relatives(TAKE_POINTER(pages->gone));
    pages->anchor_gone = false;
    return pages->claimant.pages || probes_prepared()[0].probe ? 0 : COLLECTOR_IDLE;
}

static void pages_forget(void *state, const struct process *process, UNUSED struct emitter *out) {
    struct pages *pages = state;
    struct relative *relative = process->relative;
    if (!relative)
        return;
    DL_DELETE(pages->relatives, relative);
    relative->process->relative = NULL;
    relative->process = NULL;
    relative->gone = true;
    pages->anchor_gone |= relative->anchored;
    LL_PREPEND(pages->gone, relative);
}

static void pages_close(void *state) {
    struct pages *pages = state;
    while (pages->relatives)
        pages_forget(pages, pages->relatives->process, NULL);
    free_relatives(pages->gone);
    if (pages->launcher) {
        relative_free(pages->launcher);
        shm_scan_launch(NULL, 0, 0);
    }

    /* Our locks have gone first, so of two agents that end together, one at least sees no other. */
    struct page *page, *next;
    DL_FOREACH_SAFE (pages->claimant.pages, page, next) {
        if (page->dead_ns)
            shm_scan_discard(page);
        shm_scan_release(page);
    }
    notes_done(&pages->notes);
    free(pages);
}

const struct collector collector_pages = {
    .name = "pages",
    .help = "series that workers publish through the library and the probes",
    .series = page_catalog_series,
    .own_series = page_cache_series,
    .needs = NEEDS_MEMORY,
    .prepare = pages_prepare,
    .open = pages_open,
    .read_host = shm_scan_refresh,
    .sample = pages_sample,
    .forget = pages_forget,
    .close = pages_close,
};
