#include "core/base/intern.h"

#include <pthread.h>
#include <uthash.h>

#include "core/base/alloc.h"

struct entry {
    UT_hash_handle hh;
    _Atomic size_t holders; /* falls only under the lock */
    char text[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *entries;

char *intern(const char *text) {
    if (!text)
        return NULL;
    size_t length = strlen(text);
    unsigned hash;
    HASH_VALUE(text, length, hash);

    struct entry *entry;
    pthread_mutex_lock(&lock);
    HASH_FIND_BYHASHVALUE(hh, entries, text, length, hash, entry);
    if (!entry) {
        entry = xcalloc(1, sizeof(*entry) + length + 1);
        memcpy(entry->text, text, length + 1);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, entries, entry->text, length, hash, entry);
    }
    entry->holders++;
    pthread_mutex_unlock(&lock);
    return entry->text;
}

char *intern_take(char *text) {
    char *interned = intern(text);
    free(text);
    return interned;
}

char *intern_hold(char *interned) {
    CONTAINER_OF(interned, struct entry, text)->holders++;
    return interned;
}

void intern_release(char *interned) {
    if (!interned)
        return;
    struct entry *entry = CONTAINER_OF(interned, struct entry, text);
    pthread_mutex_lock(&lock);
    if (--entry->holders == 0) {
        HASH_DEL(entries, entry);
        free(entry);
    }
    pthread_mutex_unlock(&lock);
}

void intern_replace(char **field, const char *text) {
    char *interned = intern(text);
    intern_release(*field);
    *field = interned;
}
