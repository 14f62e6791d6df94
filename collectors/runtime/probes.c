/* The --probe option. What the probes publish comes back through collectors/shm. */
#include "collectors/runtime/probes.h"

#include "core/base/cleanup.h"
#include "core/base/installed.h"
#include "core/base/text.h"

/* A bit for each word that --probe takes: NAME and NAME-attach for the row `i` of `runtimes`, and "all". */
#define CHOSE_NAME(i) (1u << (i))
#define CHOSE_ATTACH(i) (1u << (RUNTIMES + (i)))
#define CHOSE_ALL (1u << 2 * RUNTIMES)

enum method {
    METHOD_NONE,
    METHOD_VARIABLES,
    METHOD_ATTACH,
};

struct options {
    struct text_list names;
};

struct probing {
    struct {
        char *path; /* of the probe, if it is to be attached */
        char *fault;
        void *state;
    } of[RUNTIMES];
};

/* What went wrong in `prepare`, for the reports to repeat. */
static char *launch_faults[RUNTIMES];

static struct prepared_probe prepared[RUNTIMES + 1];

const struct prepared_probe *probes_prepared(void) {
    return prepared;
}

static unsigned bit_of(const char *name) {
    for (size_t i = 0; i < RUNTIMES; i++) {
        const char *suffix = text_after(name, runtimes[i]->name);
        if (text_equal(suffix, ""))
            return CHOSE_NAME(i);
        if (text_equal(suffix, "-attach") && runtimes[i]->attach)
            return CHOSE_ATTACH(i);
    }
    return text_equal(name, "all") ? CHOSE_ALL : 0;
}

/* Returns a bit for each probe that is named, or a negative errno. */
static int parse_names(const struct text_list *names, struct error *error) {
    unsigned chosen = 0;
    FOREACH (item, names->items, names->count) {
        CLEANUP_FREE char *copy = xstrdup(*item);
        for (char *rest, *name = strtok_r(copy, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
            if (!bit_of(name))
                return error_set(error, -EINVAL,
                                 "unknown probe \"%s\"; choose from jvm, jvm-attach, python, node and all",
                                 name);
            chosen |= bit_of(name);
        }
    }
    return (int)chosen;
}

static int check_names(const void *member, struct error *error) {
    int r = parse_names(member, error);
    return MIN(r, 0);
}

static unsigned names_in(const struct collector_context *context) {
    const struct options *options = context->worker_options;
    if (!options || options->names.count == 0)
        options = context->options;
    return (unsigned)parse_names(&options->names, NULL);
}

static enum method method_for(const struct collector_context *context, size_t i) {
    unsigned names = names_in(context);
    if (names & CHOSE_ATTACH(i))
        return METHOD_ATTACH;
    bool possible = context->launched || runtimes[i]->attach;
    if (names & CHOSE_NAME(i) || (names & CHOSE_ALL && possible))
        return context->launched ? METHOD_VARIABLES : METHOD_ATTACH;
    return METHOD_NONE;
}

static int locate(const struct runtime *runtime, char **ret_path, struct error *error) {
    int r = installed_find(runtime->probe_file, ret_path, error);
    return r < 0 ? error_wrap(error, r, "the %s probe is not installed: ", runtime->name) : 0;
}

static int probes_prepare(const struct collector_context *context, struct error *error) {
    int r = 0;
    for (size_t i = 0, count = 0; i < RUNTIMES; i++) {
        CLEANUP_FREE char *path = NULL;
        if (method_for(context, i) != METHOD_VARIABLES)
            continue;
        if (locate(runtimes[i], &path, error) < 0 || runtimes[i]->prepare(path, error) < 0) {
            launch_faults[i] = text_make_utf8(xstrdup(error->text));
            r = -ENOENT;
        } else {
            prepared[count++] = (struct prepared_probe){runtimes[i], names_in(context) & CHOSE_NAME(i)};
        }
    }
    return r;
}

static int probes_open(const struct collector_context *context, void **ret_state, struct error *error) {
    struct probing probing = {0};
    bool needed = false;
    for (size_t i = 0; i < RUNTIMES; i++) {
        enum method method = method_for(context, i);
        if (method == METHOD_NONE)
            continue;
        if (method == METHOD_VARIABLES)
            probing.of[i].fault = xstrdup(launch_faults[i]);
        else if (!runtimes[i]->attach)
            probing.of[i].fault = xasprintf(
                "the %s probe cannot enter a running process; start it with `run`", runtimes[i]->name);
        else if (locate(runtimes[i], &probing.of[i].path, error) < 0)
            probing.of[i].fault = text_make_utf8(xstrdup(error->text));
        needed |= probing.of[i].fault || probing.of[i].path;
    }
    if (!needed)
        return COLLECTOR_UNUSED;
    struct probing *kept = *ret_state = NEW(struct probing);
    *kept = probing;
    return 0;
}

static int probes_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                         UNUSED struct error *error) {
    struct probing *probing = state;
    bool busy = false;
    for (size_t i = 0; i < RUNTIMES; i++) {
        if (probing->of[i].path)
            busy |= runtimes[i]->attach->sample(&probing->of[i].state, probing->of[i].path, snapshot, out);
        if (probing->of[i].fault) {
            CLEANUP_FREE char *subject = xasprintf("probe_%s", runtimes[i]->name);
            out->unavailable(out, subject, probing->of[i].fault);
        }
    }
    return busy ? 0 : COLLECTOR_IDLE;
}

static void probes_forget(void *state, const struct process *process, UNUSED struct emitter *out) {
    struct probing *probing = state;
    for (size_t i = 0; i < RUNTIMES; i++)
        if (probing->of[i].state)
            runtimes[i]->attach->forget(probing->of[i].state, process);
}

static void probes_close(void *state) {
    struct probing *probing = state;
    for (size_t i = 0; i < RUNTIMES; i++) {
        if (probing->of[i].state)
            runtimes[i]->attach->close(probing->of[i].state);
        free(probing->of[i].path);
        free(probing->of[i].fault);
    }
    free(probing);
}

static const struct config_field fields[] = {
    {"probe", CONFIG_LIST, offsetof(struct options, names), "jvm,jvm-attach,python,node|all",
     "Load probes into these runtimes, for GC pauses, heap and Hadoop's counters", .check = check_names},
    {0},
};

const struct collector collector_probes = {
    .name = "probes",
    .help = "GC pauses, heap and Hadoop's counters from inside runtimes, with --probe",
    .series = (const char *const[]){NULL},
    .options = fields,
    .options_size = sizeof(struct options),
    .per_worker = true,
    .prepare = probes_prepare,
    .open = probes_open,
    .sample = probes_sample,
    .forget = probes_forget,
    .close = probes_close,
};
