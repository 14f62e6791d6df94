#include "agent/tree/ancestry.h"

#include <assert.h>
#include <string.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"

void ancestry_skip_gone(struct member *member) {
    assert(member);
    while (member->parent && !member_is_alive(member->parent)) {
        member->parent = member->parent->parent;
        member->parent_pid = 0;
        member->stale = true;
    }
}

void ancestry_link(const struct member_table *members, struct member *member) {
    assert(member);
    struct member *parent = member_table_find(members, member->parent_pid);
    /* Start times keep a reused PID from closing a loop. */
    member->parent = parent && parent->process.start_ticks <= member->process.start_ticks ? parent : NULL;
}

/* A zombie may have reaped the member before it ended, and its last reading then holds what the member used.
 * So its tree expects that too, unless it is the `recipient`, which will in any case. */
static void expect_in_zombies(const struct member *member, const struct member *living,
                              const struct tree *recipient) {
    for (const struct member *above = member->parent; above != living; above = above->parent) {
        if (!above->gone && !above->muted && above->tree != recipient) {
            ledger_expect(&above->tree->ledger, &member->account);
            recipient = above->tree;
        }
    }
}

/* The kernel sends it to the parent that reaps the member, unless that one ignores SIGCHLD; if the parent
 * went too, to some ancestor. In doubt, expect it: that can only lower the total. */
void ancestry_expect_usage(struct member *member) {
    assert(member);
    struct member *living = member->parent;
    while (living && !member_is_alive(living))
        living = living->parent;
    bool discarded = living && living->discards_children && living->process.pid == member->parent_pid;
    struct tree *recipient = living ? living->tree : member->tree;
    bool expected = !discarded && (living ? !living->muted : recipient->subreaper != NULL);
    if (expected) {
        ledger_expect(&recipient->ledger, &member->account);
    } else if (living && !discarded) {
        /* The muted parent may go too before it is read again, and must then hand this over with its own. */
        for (int field = 0; field < USAGE_FIELDS; field++)
            living->account.gathered.of[field] +=
                member->account.own.of[field] + member->account.gathered.of[field];
    }
    expect_in_zombies(member, living, expected ? recipient : NULL);
    recipient->unsettled = true;
    tree_raise_state(recipient, TREE_ACTIVE);
    tree_raise_state(member->tree, TREE_CHANGED);
    for (struct member *above = living; above && !above->stale; above = above->parent)
        above->stale = true;
}

static void move_to_end(struct member_table *members, const struct tree *tree) {
    CLEANUP_FREE struct member **moved = xcalloc(members->count, sizeof(*moved));
    size_t kept = 0, count = 0;
    FOREACH (each, members->items, members->count) {
        if ((*each)->tree == tree)
            moved[count++] = *each;
        else
            members->items[kept++] = *each;
    }
    memcpy(members->items + kept, moved, count * sizeof(*moved));
}

void ancestry_link_trees(struct member_table *members) {
    assert(members);
    for (size_t i = 0; i < members->count; i++) {
        struct member *member = members->items[i];
        if (member->parent || member->gone)
            continue;
        ancestry_link(members, member);
        if (member->parent && member->parent->tree != member->tree) {
            member->parent->tree->receives_others = true;
            tree_raise_state(member->parent->tree, TREE_ACTIVE);
            move_to_end(members, member->tree);
            i = SIZE_MAX; /* the order has changed, so start again */
        }
    }
}
