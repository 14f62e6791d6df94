#include "sink/store/damage.h"

#include <assert.h>

#include "core/base/text.h"

#define NAMES_MAX 1000

/* The subject under `unavailable` that every stand-in has. */
#define WHOLE_REPORT "report"

void damage_list_done(struct damage_list *list) {
    assert(list);
    FOREACH (damage, list->items, list->count) {
        free(damage->worker);
        free(damage->attempt);
    }
    free(list->items);
    *list = (struct damage_list){0};
}

static char *valid_name(const char *bytes) {
    return text_make_utf8(xstrndup(text_is_empty(bytes) ? "?" : bytes, REPORT_NAME_MAX));
}

const struct damage *damage_list_add(struct damage_list *list, const char *worker, const char *attempt) {
    assert(list);
    APPEND(list, (struct damage){valid_name(worker), valid_name(attempt)});
    return &list->items[list->count - 1];
}

/* Calls `visit` with each key of the four maps. */
static void visit_keys(const struct measures *measures,
                       void (*visit)(const char *, const char *, struct text_map *), const char *reason,
                       struct text_map *notes) {
    const struct series_map maps[] = {measures->counters, measures->gauges, measures->peaks};
    FOREACH (map, maps, ELEMENTSOF(maps))
        FOREACH (series, map->items, map->count)
            visit(series->key, reason, notes);
    FOREACH (summary, measures->summaries.items, measures->summaries.count)
        visit(summary->key, reason, notes);
}

static void note_name(const char *key, const char *reason, struct text_map *notes) {
    CLEANUP_FREE char *name = xstrndup(key, strcspn(key, "{"));
    if (notes->count < NAMES_MAX)
        text_map_set(notes, name, reason);
}

static void note_key(const char *key, const char *reason, struct text_map *notes) {
    text_map_set(notes, key, reason);
}

void damage_note_names(const struct measures *measures, struct text_map *names) {
    assert(measures && names);
    visit_keys(measures, note_name, "", names);
}

static char *reason_for(const struct damage *damage) {
    return xasprintf("the sink's copy of the report of worker \"%s\" is damaged", damage->worker);
}

void damage_stand_in(const struct damage *damage, struct text_map *names, struct obstack *arena,
                     struct report *report) {
    assert(damage && names && arena && report);
    CLEANUP_FREE char *text = reason_for(damage);
    char *reason = arena_text(arena, text);
    report->worker = arena_text(arena, damage->worker);
    report->attempt = arena_text(arena, damage->attempt);
    report->elapsed_ms = report->report_interval_ms = -1;
    text_map_set(names, WHOLE_REPORT, "");
    struct text_map *notes = &report->measures.unavailable;
    notes->items = arena_allocate(arena, names->count * sizeof(*notes->items));
    FOREACH (name, names->items, names->count)
        notes->items[notes->count++] = (struct text_entry){arena_text(arena, name->key), reason};
}

void damage_mark_totals(const struct damage *damage, struct measures *totals) {
    assert(damage && totals);
    CLEANUP_FREE char *reason = reason_for(damage);
    visit_keys(totals, note_key, reason, &totals->approximate);
}
