#include "collectors/runtime/jvm_probe_file.h"

#include <assert.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/file.h"
#include "core/base/text.h"

/* Only root can write here, and nothing clears it while a job runs. */
#define COPY_FOLDER "/var/cache"

/* In a child, since a damaged library can crash whoever loads it. The answer comes through a pipe, as
 * the exit status is lost if the agent was started with SIGCHLD ignored. */
static bool loads(const char *path) {
    int ends[2];
    char yes = 'y';
    if (pipe(ends) < 0)
        return false;
    CLEANUP_CLOSE int reader = ends[0], writer = ends[1];
    pid_t child = fork();
    if (child == 0) {
        void *library = dlopen(path, RTLD_NOW);
        _exit(!library || !dlsym(library, "Agent_OnLoad") || write(writer, &yes, 1) != 1);
    }
    closep(&writer);
    bool loaded = TEMP_FAILURE_RETRY(read(reader, &yes, 1)) == 1;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return loaded;
}

static bool is_public(const char *path) {
    CLEANUP_FREE char *part = xstrdup(path);
    struct stat status;
    for (mode_t needed = S_IROTH; *part; needed = S_IXOTH) {
        if (stat(part, &status) < 0 || !(status.st_mode & needed))
            return false;
        *strrchr(part, '/') = '\0';
    }
    return true;
}

/* Named by its content, so that each version is written once. NULL on failure. */
static char *make_public_copy(const char *path) {
    CLEANUP(buffer_done) struct buffer content = {0};
    if (file_read(path, JVM_FILE_MAX, &content) < 0)
        return NULL;
    CLEANUP_FREE char *copy = xasprintf(COPY_FOLDER JVM_FILE_COPY_PREFIX "%016" PRIx64 ".so",
                                        text_hash(TEXT_HASH_SEED, content.data, content.length));
    if (!is_public(copy)) {
        mode_t mask = umask(0);
        file_replace(copy, content.data, content.length, 0644, FILE_DURABLE);
        umask(mask);
    }
    return is_public(copy) && loads(copy) ? TAKE_POINTER(copy) : NULL;
}

int jvm_file_choose(const char *path, char **ret, struct error *error) {
    assert(path);
    assert(ret);
    if (!loads(path))
        return error_set(error, -ELIBBAD, "the jvm probe %s cannot be loaded; install it again", path);
    /* Root's command may start a JVM as another user, who cannot read a build in root's home. */
    char *copy = geteuid() == 0 && !is_public(path) ? make_public_copy(path) : NULL;
    *ret = copy ?: xstrdup(path);
    return 0;
}
