/* The --probe option. What the probes publish comes back through the pages collector. */
#include "collectors/runtime/probe.h"
#include "core/base/cleanup.h"
#include "core/base/installed.h"
#include "core/base/text.h"

static const struct probe *const probes[] = {&probe_jvm, &probe_jvm_attach, &probe_python, &probe_node};

#define PROBES ELEMENTSOF(probes)
#define CHOSE_ALL (1u << PROBES)

struct options {
    struct text_list names;
};

struct probing {
    struct {
        char *path, *fault;
        void *state;
    } of[PROBES];
};

/* What went wrong in `prepare`, for the reports to repeat. */
static char *launch_faults[PROBES];

static struct prepared_probe prepared[PROBES + 1];

const struct prepared_probe *probes_prepared(void) {
    return prepared;
}

static unsigned bit_of(const char *name) {
    for (size_t i = 0; i < PROBES; i++)
        if (text_equal(name, probes[i]->name))
            return 1u << i;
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

static bool is_chosen(const struct collector_context *context, size_t i) {
    unsigned names = names_in(context);
    if (probes[i] == &probe_jvm && names & bit_of(probe_jvm_attach.name))
        return false;
    bool usable = context->launched || probes[i]->watch;
    return names & 1u << i || (names & CHOSE_ALL && usable && probes[i] != &probe_jvm_attach);
}

static int locate(const struct probe *probe, char **ret_path, struct error *error) {
    int r = installed_find(probe->file, ret_path, error);
    return r < 0 ? error_wrap(error, r, "the %s probe is not installed: ", probe->name) : 0;
}

void probe_prepend(const char *variable, const char *item, char separator) {
    const char *before = getenv(variable);
    CLEANUP_FREE char *lead = xasprintf("%s%c", item, separator);
    if (text_is_empty(before)) {
        setenv(variable, item, true);
    } else if (!text_equal(before, item) && !text_after(before, lead)) {
        CLEANUP_FREE char *both = xasprintf("%s%s", lead, before);
        setenv(variable, both, true);
    }
}

static int probes_prepare(const struct collector_context *context, struct error *error) {
    int r = 0;
    for (size_t i = 0, count = 0; i < PROBES; i++) {
        CLEANUP_FREE char *path = NULL;
        if (!is_chosen(context, i) || !probes[i]->prepare)
            continue;
        if (locate(probes[i], &path, error) < 0 || probes[i]->prepare(path, error) < 0) {
            launch_faults[i] = text_make_utf8(xstrdup(error->text));
            r = -ENOENT;
        } else {
            prepared[count++] = (struct prepared_probe){probes[i], names_in(context) & 1u << i};
        }
    }
    return r;
}

static int probes_open(const struct collector_context *context, void **ret_state, struct error *error) {
    CLEANUP_FREE struct probing *probing = NEW(struct probing);
    bool needed = false;
    for (size_t i = 0; i < PROBES; i++) {
        if (!is_chosen(context, i))
            continue;
        if (context->launched && probes[i]->prepare)
            probing->of[i].fault = xstrdup(launch_faults[i]);
        else if (!probes[i]->watch)
            probing->of[i].fault = xasprintf(
                "the %s probe cannot enter a running process; start it with `run`", probes[i]->name);
        else if (locate(probes[i], &probing->of[i].path, error) < 0)
            probing->of[i].fault = text_make_utf8(xstrdup(error->text));
        needed |= probing->of[i].fault || probing->of[i].path;
    }
    if (!needed)
        return COLLECTOR_UNUSED;
    *ret_state = TAKE_POINTER(probing);
    return 0;
}

static int probes_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                         UNUSED struct error *error) {
    struct probing *probing = state;
    for (size_t i = 0; i < PROBES; i++) {
        if (probing->of[i].path)
            probes[i]->watch(&probing->of[i].state, probing->of[i].path, snapshot, out);
        if (probing->of[i].fault) {
            CLEANUP_FREE char *subject =
                xasprintf("probe_%.*s", (int)strcspn(probes[i]->name, "-"), probes[i]->name);
            out->unavailable(out, subject, probing->of[i].fault);
        }
    }
    return 0;
}

static void probes_forget(void *state, const struct process *process, UNUSED struct emitter *out) {
    struct probing *probing = state;
    for (size_t i = 0; i < PROBES; i++)
        if (probing->of[i].state && probes[i]->forget)
            probes[i]->forget(probing->of[i].state, process);
}

static void probes_close(void *state) {
    struct probing *probing = state;
    for (size_t i = 0; i < PROBES; i++) {
        if (probing->of[i].state && probes[i]->close)
            probes[i]->close(probing->of[i].state);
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
