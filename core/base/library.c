#include "core/base/library.h"

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static int load(struct library *library, struct error *error) {
    void *handle = dlopen(library->file, RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return error_set(error, -ENOENT, "%s; install that library", dlerror());
    for (size_t i = 0; library->symbols[i]; i++) {
        void *function = dlsym(handle, library->symbols[i]);
        if (!function)
            return error_set(error, -ENOSYS, "%s is too old: it lacks %s", library->file,
                             library->symbols[i]);
        memcpy((char *)library->functions + i * sizeof(function), &function, sizeof(function));
    }
    library->loaded = true;
    return 0;
}

int library_load(struct library *library, struct error *error) {
    assert(library);
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int r = library->loaded ? 0 : load(library, error);
    pthread_mutex_unlock(&lock);
    return r;
}
