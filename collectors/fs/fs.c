/* I/O for each filesystem. This file chooses between the two sources: the kernel's tracer, and a library that
 * `run` preloads into the worker. */
#include "collectors/collector.h"
#include "collectors/fs/kernel_source.h"
#include "collectors/fs/libc_source.h"
#include "collectors/fs/schemes.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "kernel/bpf/fs_tracer.h"

#define SUBJECT "fs"

enum source_choice {
    CHOICE_AUTO,
    CHOICE_KERNEL,
    CHOICE_LIBC,
};

struct fs_options {
    bool enabled;
    int source;
    struct text_map schemes;
};

struct fs {
    struct text_map names;
    struct kernel_source kernel;
    struct libc_source *libc;
    char *kernel_refusal; /* why the tracer's programs did not load */
    enum source_choice choice;
    bool enabled, launched, sampled;
};

/* `run` has one worker. The error says why there is no segment, if one was wanted. */
static struct preload preload;
static struct error preload_error;

static int check_schemes(const void *member, struct error *error) {
    CLEANUP(text_map_done) struct text_map names = {0};
    return schemes_parse(member, &names, error);
}

static bool fs_wants_tracer(const void *member) {
    const struct fs_options *options = member;
    return options->enabled && options->source != CHOICE_LIBC;
}

/* Under `auto` the choice is left to fs_open, for which the command waits. */
static int fs_prepare(const struct collector_context *context, UNUSED struct error *error) {
    const struct fs_options *options = context->options;
    CLEANUP(text_map_done) struct text_map names = {0};
    if (!options->enabled || options->source == CHOICE_KERNEL)
        return 0;
    schemes_parse(&options->schemes, &names, NULL);
    if (preload_open(&preload, &names, &preload_error) == 0 && options->source == CHOICE_LIBC)
        preload_choose(&preload);
    return 0;
}

static void fs_before_exec(const char *program) {
    preload_enter(&preload, program);
}

static int fs_open(const struct collector_context *context, void **ret_state, struct error *error) {
    const struct fs_options *options = context->options;
    struct fs *fs = *ret_state = NEW(struct fs);
    *fs = (struct fs){.choice = options->source, .enabled = options->enabled, .launched = context->launched};
    schemes_parse(&options->schemes, &fs->names, NULL);
    if (!fs_wants_tracer(options))
        fs_tracer_unload_if_idle();
    else if (context->tracer &&
             kernel_source_start(&fs->kernel, context->tracer, context->tracer_slot, &fs->names, error) < 0)
        fs->kernel_refusal = xstrdup(error->text);

    if (!fs->kernel.slot && preload.segment) {
        preload_choose(&preload);
        fs->libc = libc_source_new(&preload);
    }
    return 0;
}

/* Why nothing is split by filesystem, for the caller to free; or NULL. */
static char *explain_refusal(const struct fs *fs, const struct snapshot *snapshot) {
    const char *kernel = fs->kernel_refusal ?: snapshot->tracer_unavailable;
    const char *libc = fs->launched ? preload_error.text : "only `run` can preload the library";
    if (!fs->enabled)
        return xstrdup("tracing is off; add --trace-fs");
    if (fs->libc)
        return NULL;
    if (fs->choice == CHOICE_LIBC)
        return text_make_utf8(xstrdup(libc));
    if (fs->choice == CHOICE_KERNEL || !kernel)
        return xstrdup(kernel);
    return text_make_utf8(
        xasprintf("%s; %s", kernel, fs->launched ? libc : "or start the worker with `run`"));
}

static void warn_at_start(const struct fs *fs, const char *refusal, struct emitter *out) {
    /* The workers of `watch` may well have mounts of their own. */
    const char *unmounted = fs->launched ? schemes_find_unmounted(&fs->names) : NULL;
    CLEANUP_FREE char *warning = NULL;
    if (refusal)
        warning = xasprintf("I/O is not split by filesystem: %s", refusal);
    else if (unmounted)
        warning =
            xasprintf("%s is not a mount point, so its scheme is unused unless it becomes one", unmounted);
    if (warning)
        out->warn(out, warning);
}

static int fs_sample(void *state, const struct snapshot *snapshot, struct emitter *out, struct error *error) {
    struct fs *fs = state;
    CLEANUP_FREE char *refusal = explain_refusal(fs, snapshot);
    if (fs->enabled && !TAKE_VALUE(fs->sampled, true))
        warn_at_start(fs, refusal, out);
    if (refusal)
        out->unavailable(out, SUBJECT, refusal);
    if (fs->libc)
        return libc_source_sample(fs->libc, snapshot, out, error);
    if (!fs->kernel.slot)
        return COLLECTOR_IDLE;
    return snapshot->reporting ? kernel_source_emit(&fs->kernel, snapshot, out, error) : 0;
}

static void fs_close(void *state) {
    struct fs *fs = state;
    kernel_source_stop(&fs->kernel);
    text_map_done(&fs->names);
    free(fs->libc);
    free(fs->kernel_refusal);
    free(fs);
}

const struct collector collector_fs = {
    .name = SUBJECT,
    .help = "bytes, calls and time for each filesystem, with --trace-fs",
    .series =
        (const char *const[]){"fs_read_bytes", "fs_write_bytes", "fs_read_ops", "fs_write_ops", "fs_read_ns",
                              "fs_write_ns", "fs_metadata_ops", "fs_metadata_ns", "fs_mapped_bytes", NULL},
    .own_series =
        (const struct series_desc[]){
            {"fs_untraced_calls", SERIES_COUNTER, UNIT_COUNT, "cause",
             "Calls that may have moved bytes which --trace-fs cannot see."},
            {0},
        },
    .options =
        (const struct config_field[]){
            {"trace_fs", CONFIG_BOOL, offsetof(struct fs_options, enabled),
             .help = "Split I/O by filesystem. Under watch, needs CAP_BPF and CAP_PERFMON"},
            {"fs_source", CONFIG_CHOICE, offsetof(struct fs_options, source),
             .help = "How --trace-fs counts: in the kernel, or with a library preloaded by run. auto tries "
                     "them in "
                     "that order",
             .fallback = "auto", .choices = (const char *const[]){"auto", "kernel", "libc", NULL}},
            {"schemes", CONFIG_MAP, offsetof(struct fs_options, schemes), "MOUNT=NAME",
             "With --trace-fs, report a mount under this name, not its type", .flag = "scheme",
             .check = check_schemes},
            {0},
        },
    .options_size = sizeof(struct fs_options),
    .wants_tracer = fs_wants_tracer,
    .prepare = fs_prepare,
    .before_exec = fs_before_exec,
    .open = fs_open,
    .sample = fs_sample,
    .close = fs_close,
};
