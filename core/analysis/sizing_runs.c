#include "core/analysis/sizing_runs.h"

#include <assert.h>
#include <math.h>

static struct sized *member_of(struct sizing *sizing, size_t offset) {
    return (struct sized *)((char *)sizing + offset);
}

/* Returns the run that decides this resource: the one with the highest request, and then the highest use. */
static size_t raise_resource(struct sizing *runs, char *const *names, size_t count, size_t offset) {
    size_t highest = 0;
    for (size_t i = 1; i < count; i++) {
        const struct sized *best = member_of(&runs[highest], offset), *sized = member_of(&runs[i], offset);
        if (sized->basis && (!best->basis || sized->request > best->request ||
                             (sized->request == best->request && sized->used > best->used)))
            highest = i;
    }
    struct sized *own = member_of(runs, offset), chosen = *member_of(&runs[highest], offset);
    if (!chosen.basis)
        return 0;
    char *basis = xasprintf("%s, in %s", chosen.basis, names[highest]);
    free(own->basis);
    *own = (struct sized){chosen.used, chosen.request, own->requested, basis};
    return highest;
}

void sizing_cover_runs(struct sizing *runs, char *const *names, size_t count) {
    assert(runs && names && count > 0);
    runs->runs = count;
    if (count == 1)
        return;
    size_t cores = raise_resource(runs, names, count, offsetof(struct sizing, cores));
    size_t memory = raise_resource(runs, names, count, offsetof(struct sizing, memory));
    size_t heap = raise_resource(runs, names, count, offsetof(struct sizing, jvm_heap));
    size_t gpu = raise_resource(runs, names, count, offsetof(struct sizing, gpu_memory));
    runs->room_bytes = runs[memory].room_bytes;
    for (size_t i = 1; i < count; i++) {
        runs->whole_cores = fmax(runs->whole_cores, runs[i].whole_cores);
        runs->jvm_direct_bytes = fmax(runs->jvm_direct_bytes, runs[i].jvm_direct_bytes);
        runs->gpus = MAX(runs->gpus, runs[i].gpus);
        runs->spark |= runs[i].spark;
        if (i != cores && i != memory && i != heap && i != gpu)
            continue;
        /* A doubt about a run that decides is a doubt about the answer. */
        runs->thin |= runs[i].thin;
        size_t known = runs->notes.count;
        FOREACH (note, runs[i].notes.items, runs[i].notes.count)
            if (!text_list_contains(&(struct text_list){runs->notes.items, known}, *note))
                sizing_add_note(runs, "in %s, %s", names[i], *note);
    }
}
