#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "core/base/log.h"
#include "core/base/text.h"
#include "sink/forward/forward.h"
#include "sink/http/server.h"
#include "sink/threads.h"

#define EXIT_USAGE 2

static int fail(int status, const struct error *error) {
    log_error("%s", error->text);
    return status;
}

int main(int argc, char **argv) {
    if (argc == 2 && text_equal(argv[1], "--version"))
        return puts("proctally-sink " PROCTALLY_VERSION) < 0;

    struct error error;
    CLEANUP(options_done) struct sink_options options = {0};
    CLEANUP(access_done) struct access access = {0};
    int r = options_load(argc, argv, &options, &error) ?: access_load(&options, &access, &error);
    if (r != 0)
        return r == CONFIG_HELP_SHOWN ? EXIT_SUCCESS : fail(EXIT_USAGE, &error);

    struct listener listener;
    r = listener_open(options.listen, access.push_token || options.allow_anonymous, &listener, &error);
    if (r < 0)
        return fail(r == -EINVAL || r == -EPERM ? EXIT_USAGE : EXIT_FAILURE, &error);

    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Left alone, malloc raises this threshold after one large reply, and then keeps such memory. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    /* Its count of memory is one lock for all threads. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

    struct sink sink;
    struct forward *forward = NULL;
    r = sink_start(&sink, &options, &error) ?: forward_start(&sink, &options.forward, &forward, &error);
    r = r ?: server_run(&sink, &access, &listener, &error);
    forward_stop(forward);
    sink_done(&sink);
    return r < 0 ? fail(r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE, &error) : EXIT_SUCCESS;
}
