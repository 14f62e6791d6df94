#include <limits.h>

#include "agent/cli/reading.h"
#include "collectors/gpu/capacity.h"
#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/format/text/grid.h"
#include "core/resource/fit.h"
#include "core/resource/spec.h"
#include "kernel/cgroup/cgroup.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON
};

struct options {
    char *need, *capacity, *used;
    int format;
    struct source_options source;
};

static const struct config_field fields[] = {
    {"need", CONFIG_TEXT, offsetof(struct options, need), "SPEC", "What one copy needs. Required.",
     .flags = CONFIG_FLAG_ONLY},
    {"capacity", CONFIG_TEXT, offsetof(struct options, capacity), "SPEC",
     "What there is. Without it, this host's cores and memory, within the cgroup's limits, and its GPUs."},
    {"used", CONFIG_TEXT, offsetof(struct options, used), "SPEC",
     "What is taken; '' for nothing. Without it, the requests of the workers that run on this host.",
     .flags = CONFIG_FLAG_ONLY},
    FORMAT_FIELD("json"),
    {"state_dir", CONFIG_TEXT, offsetof(struct options, source.state_dir), "DIR",
     "Where the running workers keep their reports."},
    {0},
};

struct fit {
    struct device_list devices;
    struct allocation need, capacity, used, free;
    size_t running, unrequested; /* workers on this host, and those among them that have no request */
    int64_t copies;
    struct allocation_entry scarcest;
};

static void fit_done(struct fit *fit) {
    device_list_done(&fit->devices);
    allocation_done(&fit->need);
    allocation_done(&fit->capacity);
    allocation_done(&fit->used);
    allocation_done(&fit->free);
}

/* A driver's failure matters only to a need that has a GPU in it. */
static int add_gpus(const char *need, struct series_map *host, struct error *error) {
    CLEANUP(allocation_done) struct allocation needed = {0};
    allocation_parse(need, &needed, NULL);
    int r = gpu_capacity(host, error);
    FOREACH (entry, needed.items, r < 0 ? needed.count : 0)
        if (text_equal(entry->resource.device, "gpu"))
            return error_wrap(error, r,
                              "--need: unknown device \"gpu\"; give --capacity, since none was found here: ");
    return 0;
}

static int read_capacity(const struct options *options, struct fit *fit, struct error *error) {
    const char *spec = options->capacity;
    CLEANUP(series_map_done) struct series_map host = {0};
    struct capacity own = {0};
    int r = spec ? allocation_parse(spec, &fit->capacity, error) : cgroup_own_capacity(&own, error);
    if (!spec && r >= 0) {
        series_map_set(&host, RESOURCE_CPU, value_integer(own.millicores));
        series_map_set(&host, RESOURCE_MEMORY, value_integer(own.memory_bytes));
        r = add_gpus(options->need, &host, error);
    }
    allocation_from_map(&host, &fit->capacity);
    device_list_cover(&fit->devices, &fit->capacity);
    if (r >= 0)
        r = allocation_validate(&fit->capacity, &fit->devices, error);
    allocation_normalize(&fit->capacity, &fit->devices);
    FOREACH (entry, fit->capacity.items, fit->capacity.count)
        if (r >= 0 && entry->resource.instance == RESOURCE_UNBOUND)
            r = error_set(error, -EINVAL, "%s needs an instance, since there are several; write %s/0:%s",
                          resource_name(&entry->resource).text, entry->resource.device, entry->resource.kind);
    return r < 0 && spec ? error_wrap(error, r, "--capacity: ") : r;
}

static int read_spec(const char *flag, const char *spec, const struct device_list *devices,
                     struct allocation *ret, struct error *error) {
    int r = allocation_parse(spec, ret, error) ?: allocation_validate(ret, devices, error);
    allocation_normalize(ret, devices);
    return r < 0 ? error_wrap(error, r, "%s: ", flag) : 0;
}

static int compare_attempts(const void *left, const void *right) {
    return strcmp((*(struct report *const *)left)->attempt, (*(struct report *const *)right)->attempt);
}

/* A worker draws on the request of any `run` around it, of whatever job. `running` is sorted by attempt. */
static bool is_within_a_request(const struct report *report, const struct report_list *running) {
    const struct report *inner = report;
    for (size_t depth = 0; inner->within && depth < running->count; depth++) {
        const struct report *key = &(struct report){.attempt = inner->within};
        struct report **outer =
            bsearch(&key, running->items, running->count, sizeof(*outer), compare_attempts);
        if (!outer || *outer == report)
            return false;
        if ((*outer)->request.count > 0)
            return true;
        inner = *outer;
    }
    return false;
}

static int add_requests(const struct report_list *reports, struct fit *fit, struct error *error) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host));
    CLEANUP(report_list_done) struct report_list here = {0};
    FOREACH (report, reports->items, reports->count)
        if (!(*report)->host || text_equal((*report)->host, host))
            APPEND(&here, report_ref(*report));
    if (here.count > 0)
        qsort(here.items, here.count, sizeof(*here.items), compare_attempts);
    fit->running = here.count;
    FOREACH (report, here.items, here.count) {
        fit->unrequested += (*report)->request.count == 0;
        if (is_within_a_request(*report, &here))
            continue;
        CLEANUP(allocation_done) struct allocation request = {0};
        allocation_from_map(&(*report)->request, &request);
        allocation_normalize(&request, &fit->devices);
        int r = allocation_add(&fit->used, &request, error);
        if (r < 0)
            return error_wrap(error, r, "the running workers' requests: ");
    }
    return 0;
}

/* A job's earlier run can still be going, so this looks at every run. */
static int read_running(const struct source_options *options, struct fit *fit, struct error *error) {
    CLEANUP(report_list_done) struct report_list reports = {0};
    return source_local_running(options, &reports, error) ?: add_requests(&reports, fit, error);
}

static int compute(const struct options *options, struct fit *fit, struct error *error) {
    int r = read_capacity(options, fit, error);
    if (r >= 0)
        r = read_spec("--need", options->need, &fit->devices, &fit->need, error);
    if (r >= 0 && fit->need.count == 0)
        r = error_set(error, -EINVAL, "--need asks for nothing; give a quantity above 0");
    if (r >= 0)
        r = options->used ? read_spec("--used", options->used, &fit->devices, &fit->used, error)
                          : read_running(&options->source, fit, error);
    if (r >= 0)
        r = allocation_overbind(&fit->used, &fit->devices, error);
    if (r < 0)
        return r;

    CLEANUP(allocation_done) struct allocation taken = {0};
    allocation_copy(&taken, &fit->used);
    allocation_min(&taken, &fit->capacity);
    allocation_copy(&fit->free, &fit->capacity);
    r = allocation_subtract(&fit->free, &taken, error);
    const struct allocation_entry *scarcest;
    fit->copies = allocation_copies(&fit->need, &fit->free, &scarcest);
    fit->scarcest = *(scarcest ?: fit->need.items);
    return r;
}

static void add_quantity(struct grid *grid, const struct resource *resource, int64_t quantity) {
    grid_add(grid, "%s", resource_quantity(resource_name(resource).text, quantity).text);
}

static void write_table(const struct fit *fit, struct buffer *out) {
    const struct allocation_entry *scarcest = &fit->scarcest;
    struct resource_text name = resource_name(&scarcest->resource);
    if (fit->copies > 0)
        buffer_printf(out, "Fits: %s %s; %s runs out first.\n\n", units_count(fit->copies).text,
                      fit->copies == 1 ? "copy" : "copies", name.text);
    else
        buffer_printf(out, "Does not fit: there is no room for %s of %s.\n\n",
                      resource_quantity(name.text, scarcest->quantity).text, name.text);

    CLEANUP(grid_freep)
    struct grid *grid = grid_new((const char *const[]){"RESOURCE", ">CAPACITY", ">USED", ">FREE", NULL});
    FOREACH (entry, fit->capacity.items, fit->capacity.count) {
        grid_add(grid, "%s", resource_name(&entry->resource).text);
        add_quantity(grid, &entry->resource, entry->quantity);
        add_quantity(grid, &entry->resource, allocation_get(&fit->used, &entry->resource));
        add_quantity(grid, &entry->resource, allocation_get(&fit->free, &entry->resource));
    }
    grid_write(grid, out);
    if (fit->running > 0)
        buffer_printf(out, "\nWorkers running here: %zu with a request, %zu without one and not counted.\n",
                      fit->running - fit->unrequested, fit->unrequested);
}

/* With a 0 for each entry of `shape` that the allocation lacks. */
static void put_allocation(const char *name, const struct allocation *allocation,
                           const struct allocation *shape, struct buffer *out) {
    CLEANUP(series_map_done) struct series_map map = {0};
    FOREACH (entry, shape->items, shape->count)
        series_map_set(&map, resource_name(&entry->resource).text,
                       value_integer(allocation_get(allocation, &entry->resource)));
    json_put_series_member(name, &map, out);
}

static void write_json(const struct fit *fit, struct buffer *out) {
    buffer_putc(out, '{');
    json_put_flag_member("fits", fit->copies > 0, out);
    json_put_integer_member("copies", fit->copies, out);
    json_put_text_member("limited_by", resource_name(&fit->scarcest.resource).text, out);
    put_allocation("need", &fit->need, &fit->need, out);
    put_allocation("capacity", &fit->capacity, &fit->capacity, out);
    put_allocation("used", &fit->used, &fit->capacity, out);
    put_allocation("free", &fit->free, &fit->capacity, out);
    buffer_puts(out, "}\n");
}

static int answer(const void *context, UNUSED char *const *operands, struct error *error) {
    const struct options *options = context;
    CLEANUP(fit_done) struct fit fit = {0};
    CLEANUP(buffer_done) struct buffer result = {0};
    if (!options->need)
        return error_set(error, -EINVAL, "say what is needed, like --need cpu=2,memory=4GiB");
    int r = compute(options, &fit, error);
    if (r < 0)
        return r;
    (options->format == FORMAT_JSON ? write_json : write_table)(&fit, &result);
    return reading_print(&result, error) ?: fit.copies > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct reading reading = {
    .syntax.usage = "proctally fit --need SPEC [OPTIONS]",
    .syntax.summary = "Tell whether a need fits in what is free, and how many times.",
    .syntax.examples = "proctally fit --need cpu=2,memory=4GiB\n"
                       "proctally fit --need gpu:memory=8GiB --capacity gpu/0:memory=16GiB,gpu/1:memory=4GiB",
    .syntax.fields = fields,
    .syntax.environment_prefix = "PROCTALLY_",
    .act = answer,
    .answers = true,
};

static int run(int argc, char **argv) {
    return reading_main(&reading, argc, argv, &(struct options){0});
}

const struct command command_fit = {"fit", &reading.syntax, run};
