/* Reports what workers publish through the library and the probes. */
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <utlist.h>

#include "collectors/collector.h"
#include "collectors/number.h"
#include "collectors/pages/census.h"
#include "collectors/procfs/reader.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/random.h"
#include "core/base/text.h"
#include "core/model/key.h"

#define SUBJECT "pages"

struct pages {
    struct claimant claimant;
    bool sampled;
    bool anchor_gone; /* since the last sample; the pages that its lock kept need locks of their own */
    const char *view_fault;
    struct relative *relatives, *launcher;
    struct relative *gone; /* since the last sample; their pages may not have been listed yet */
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
        census_launch(&pages->claimant, launch.since_ns, launch.secret);
    }
    *ret_state = pages;
    return 0;
}

static struct relative *relative_of(const struct pages *pages, const struct process *process) {
    struct relative *relative;
    HASH_FIND(by_process, pages->relatives, &process, sizeof(process), relative);
    return relative;
}

/* A process can enter a container at any time, but cannot map a page there without changing in size. */
static void follow_view(struct pages *pages, struct relative *relative) {
    const struct process *process = relative->process;
    if (process->virtual_bytes == 0 || process->virtual_bytes != relative->virtual_bytes) {
        relative->virtual_bytes = process->virtual_bytes;
        struct place *found = view_follow(&relative->view, process->pid);
        if (found)
            census_refresh_place(found);
    }
    if (view_fault(relative->view))
        pages->view_fault = view_fault(relative->view);
}

static void follow_processes(struct pages *pages, const struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->count; i++) {
        struct process *process = snapshot->processes[i];
        if (!process->ran && pages->sampled && i > 0)
            continue;
        struct relative *relative = relative_of(pages, process);
        if (!relative) {
            relative = relative_new(&pages->claimant, process);
            HASH_ADD(by_process, pages->relatives, process, sizeof(process), relative);
            census_welcome(relative);
        }
        if (i == 0 && !pages->launcher)
            relative_anchor(relative);
        follow_view(pages, relative);
    }
}

static struct origin origin_of_page(const struct page *page) {
    return (struct origin){text_hash(TEXT_HASH_SEED, &page->id, sizeof(page->id)), page->predates};
}

static void emit_counts(struct page *page, struct emitter *out) {
    const struct page_content *content = &page->use.content;
    FOREACH (entry, content->series.items, content->series.count) {
        struct page_series *series = entry->series;
        if (series->inherited && series->count == 0)
            continue;
        if (series->kind == PAGE_COUNTER)
            out->counter(out, origin_of_page(page), entry->key, value_integer(series->count));
        if (series->kind == PAGE_SUMMARY && series->sketch.total == series->count)
            out->summary(out, origin_of_page(page), entry->key, &series->sketch);
        if (series->overflowed)
            out->approximate(out, entry->key,
                             "its values span too many orders of magnitude, so the quantiles leave some out");
        sketch_done(&series->sketch);
    }
    if (page->use.helps_sent != content->help.count)
        FOREACH (help, content->help.items, content->help.count)
            out->help(out, help->key, help->value);
    page->use.helps_sent = content->help.count;
    if (content->complaint) {
        CLEANUP_FREE char *warning = xasprintf("the worker library: %s", content->complaint);
        out->warn(out, warning);
    }
}

static void emit_gauges(struct page *page, struct process *process, struct emitter *out) {
    FOREACH (entry, page->use.content.series.items, page->use.content.series.count) {
        double level = entry->series->level;
        if (entry->series->kind != PAGE_GAUGE || !isfinite(level))
            continue;
        if (entry->series->heap && level == PAGE_NATIVE_HEAP) {
            if (!process)
                continue;
            bool used = key_has_name(entry->key, "heap_used_bytes");
            level = (double)(used ? process->anonymous_bytes : process->data_bytes);
        }
        if (entry->series->heap && process)
            process->managed_heap = page->use.gave_heap = true;
        out->gauge(out, entry->key, value_exact(level));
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
    return proc_read(process->pid, "statm", NULL, text, sizeof(text)) < 0 ||
           proc_statm_parse(text, &statm) < 0 || statm.virtual_pages == 0;
}

/* `writer` is NULL unless it is in the snapshot. */
static void read_page(struct page *page, const struct process *writer, struct emitter *out) {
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
        emit_counts(page, out);
        /* A page with no counts yet is a baseline too: those that appear later began at 0. */
        page->predates = false;
    }
    if (live) {
        census_keep(page);
        return;
    }
    page_content_done(&page->use.content);
    page->dead_ns = clock_monotonic_ns();
    census_discard(page);
}

static void sample_page(struct pages *pages, struct page *page, bool final, struct emitter *out) {
    struct relative *writer = census_writer(page);
    struct process *process = writer ? writer->process : NULL;
    bool moved = process && writer->claimant != &pages->claimant;
    bool in_use = !moved && !page->dead_ns;
    if (in_use && (!process || process->ran || !page->use.seen || page->vanished || final))
        read_page(page, process, out);
    else if (in_use && pages->anchor_gone)
        census_keep(page);

    if (page->use.fault)
        out->unavailable(out, SUBJECT, page->use.fault);
    else if (!moved && !page->dead_ns)
        emit_gauges(page, process, out);
    /* After an exec, the process's heap is native again. */
    if (process && (page->dead_ns || page->use.fault) && TAKE_VALUE(page->use.gave_heap, false))
        process->managed_heap = false;

    /* While the file lasts the origin must too, or a restarted agent would count the page again. */
    if (page->vanished || moved) {
        out->retire(out, origin_of_page(page));
        census_release(page);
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
    census_refresh(snapshot->now_ns);
    pages->sampled = true;

    struct page *page, *next;
    DL_FOREACH_SAFE (pages->claimant.pages, page, next)
        sample_page(pages, page, snapshot->final, out);
    if (pages->view_fault)
        out->unavailable(out, SUBJECT, pages->view_fault);

    free_relatives(TAKE_POINTER(pages->gone));
    pages->anchor_gone = false;
    return 0;
}

static void pages_forget(void *state, const struct process *process, UNUSED struct emitter *out) {
    struct pages *pages = state;
    struct relative *relative = relative_of(pages, process);
    if (!relative)
        return;
    HASH_DELETE(by_process, pages->relatives, relative);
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
        census_launch(NULL, 0, 0);
    }

    /* Our locks have gone first, so of two agents that end together, one at least sees no other. */
    struct page *page, *next;
    DL_FOREACH_SAFE (pages->claimant.pages, page, next) {
        if (page->dead_ns)
            census_discard(page);
        census_release(page);
    }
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
    .sample = pages_sample,
    .forget = pages_forget,
    .close = pages_close,
};
