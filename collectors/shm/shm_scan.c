#include "collectors/shm/shm_scan.h"

#include <fcntl.h>
#include <utlist.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/log.h"

#define PLACE_PAGES_MAX 65536

/* How long a dead page waits for another agent that wants it. */
#define GRACE_NS (120 * NS_PER_S)

static struct {
    struct page *by_key; /* the first page of each key; the others follow it */
    unsigned listing;
    int64_t tidied_ns;
    bool any_claimed; /* since the last refresh */
    bool complained;

    struct claimant *launched;
    uint64_t since_ns, secret;
} census;

void shm_scan_launch(struct claimant *claimant, uint64_t since_ns, uint64_t secret) {
    census.launched = claimant;
    census.since_ns = since_ns;
    census.secret = secret;
}

static struct page *first_with_key(uint64_t key) {
    struct page *first;
    HASH_FIND(by_key, census.by_key, &key, sizeof(key), first);
    return first;
}

static void page_free(struct page *page) {
    struct page *first = first_with_key(page->id.key);
    bool was_first = first == page;
    DL_DELETE2(first, page, same_key_before, same_key);
    if (was_first)
        HASH_DELETE(by_key, census.by_key, page);
    if (was_first && first)
        HASH_ADD(by_key, census.by_key, id.key, sizeof(first->id.key), first);
    HASH_DELETE(in_place, page->place->pages, page);
    free(page);
}

/* A page that cannot be read is kept too, so that its worker can be told why. */
static struct page *page_new(struct place *place, struct page_id id) {
    struct stat status = {0};
    CLEANUP_CLOSE int fd = page_open(place->fd, page_name(id, true).text, &status);
    if (fd < 0 && fd != -EACCES && fd != -EBADMSG)
        return NULL;

    struct page *page = NEW(struct page), *first = first_with_key(id.key);
    *page = (struct page){.id = id, .place = place, .owner = status.st_uid};
    struct page_header header;
    int r = fd < 0 ? fd : page_read_header(fd, &header);
    if (r == 0)
        page->kin = header.kin;
    page->kin.lineage[0] = id.key;
    page->newer = r == -EPROTONOSUPPORT;

    HASH_ADD(in_place, place->pages, id, sizeof(id), page);
    if (!first)
        HASH_ADD(by_key, census.by_key, id.key, sizeof(id.key), page);
    DL_APPEND2(first, page, same_key_before, same_key);
    return page;
}

static bool note_page(void *context, struct page_id id, bool whole) {
    struct place *place = context;
    if (!whole || id.created_ns < census.since_ns)
        return true;
    struct page *page;
    HASH_FIND(in_place, place->pages, &id, sizeof(id), page);
    if (!page && HASH_CNT(in_place, place->pages) >= PLACE_PAGES_MAX)
        log_complain(&census.complained, "more than %d pages in " PAGE_DIRECTORY "; the rest are not read",
                     PLACE_PAGES_MAX);
    else if (!page && !(page = page_new(place, id)))
        place->modified = (struct timespec){0};
    if (page)
        page->listing = census.listing;
    return true;
}

static bool has_died(const struct page *page) {
    struct stat status;
    CLEANUP_CLOSE int fd = page_open(page->place->fd, page_name(page->id, true).text, &status);
    return fd >= 0 && !page_is_live(fd);
}

/* A listing can miss a file while others are renamed, and a page that came back would be counted again. */
static bool has_vanished(const struct page *page) {
    struct stat status;
    return page->listing != census.listing &&
           fstatat(page->place->fd, page_name(page->id, true).text, &status, AT_SYMLINK_NOFOLLOW) < 0;
}

static void claim(struct page *page, struct claimant *claimant, bool predates) {
    page->claimant = claimant;
    census.any_claimed = true;
    page->predates = predates && page->id.created_ns < claimant->opened_ns;
    page->dead_ns = 0;
    page->place->references++;
    DL_APPEND(claimant->pages, page);
}

/* Anyone may write a page that names any process, so its owner must fit, or it must know the secret. A page
 * goes to the worker of its nearest known ancestor only when it is dead: while it lives, the tracker may yet
 * give its process to another. */
static void share_out(struct page *page) {
    for (size_t i = 0; census.launched && i < PAGE_MARKS; i++)
        if (page->kin.marks[i] == census.secret)
            return claim(page, census.launched, false);

    for (size_t i = 0; i < PAGE_LINEAGE && page->kin.lineage[i]; i++) {
        struct relative *relative = relative_find(page->kin.lineage[i], page->id.created_ns);
        if (!relative)
            continue;
        page->related = true;
        if (relative_vouches_for(relative, page->owner) && (i == 0 || census.launched || has_died(page)))
            claim(page, relative->claimant, relative->predates);
        return;
    }
}

void shm_scan_discard(struct page *page) {
    bool overdue = clock_monotonic_ns() - page->dead_ns > GRACE_NS;
    if (!page->vanished && !page->newer && (overdue || !page_is_wanted(page->place->fd, &page->kin)))
        page->vanished = unlinkat(page->place->fd, page_name(page->id, true).text, 0) == 0;
}

/* Workers sweep up the strays that nobody wants, but not those that our locks cover. */
static void tidy_stray(struct page *page) {
    if (page->dead_ns)
        shm_scan_discard(page);
    else if ((page->related || !page->place->home) && has_died(page))
        page->dead_ns = clock_monotonic_ns();
}

static void refresh_place(struct place *place, bool tidy) {
    census.listing++;
    bool listed = place_changed(place) && page_list(place->fd, note_page, place) == 0;
    struct page *page, *next;
    HASH_ITER (in_place, place->pages, page, next) {
        page->vanished |= listed && has_vanished(page);
        if (!page->claimant && !page->vanished)
            share_out(page);
        if (tidy && !page->claimant)
            tidy_stray(page);
        else if (tidy && page->dead_ns)
            shm_scan_discard(page);
        if (!page->claimant && (page->vanished || place->references == 0))
            page_free(page);
    }
}

void shm_scan_refresh_place(struct place *place) {
    refresh_place(place, false);
}

bool shm_scan_refresh(void) {
    int64_t now_ns = clock_monotonic_ns();
    bool tidy = now_ns - census.tidied_ns > GRACE_NS / 4;
    if (tidy)
        census.tidied_ns = now_ns;

    views_refresh();
    struct place *place, *next;
    DL_FOREACH_SAFE (places, place, next) {
        refresh_place(place, tidy);
        if (place->references == 0 && !place->pages)
            place_close(place);
    }
    return TAKE_VALUE(census.any_claimed, false);
}

void shm_scan_welcome(const struct relative *relative) {
    for (struct page *page = first_with_key(relative->key); page; page = page->same_key)
        if (!page->claimant && !page->vanished)
            share_out(page);
}

struct relative *shm_scan_writer(const struct page *page) {
    return relative_find(page->id.key, page->id.created_ns);
}

void shm_scan_keep(const struct page *page) {
    struct relative *writer = shm_scan_writer(page);
    if (!writer || !page->place->home)
        return;
    for (size_t i = 0; i < PAGE_LINEAGE && page->kin.lineage[i]; i++) {
        const struct relative *relative = relative_find(page->kin.lineage[i], UINT64_MAX);
        if (relative && relative->anchored && !relative->gone && relative->claimant == page->claimant)
            return;
    }
    relative_anchor(writer);
}

void shm_scan_release(struct page *page) {
    DL_DELETE(page->claimant->pages, page);
    page->claimant = NULL;
    page->place->references--;
    page_content_done(&page->use.content);
    free(page->use.fault);
    page->use = (struct page_use){0};
    if (page->vanished)
        page_free(page);
}
