#include "collectors/programs/naming.h"

#include <assert.h>
#include <limits.h>
#include <stdio.h>

#include "collectors/programs/command_line.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/intern.h"
#include "core/base/offload.h"
#include "core/base/text.h"
#include "kernel/procfs/reader.h"

#define DELETED " (deleted)"

struct naming {
    struct offload *offload;
    pid_t thread;
    int64_t stack_address;
    bool with_arguments;
    char kernel_name[16];
    char *program, *arguments; /* the answer; interned */
    char executable[];
};

void program_name_done(struct program_name *name) {
    assert(name);
    intern_release(name->program);
    intern_release(name->arguments);
    *name = (struct program_name){0};
}

struct program_name program_name_copy(const struct program_name *name) {
    assert(name);
    return (struct program_name){intern(name->program), intern(name->arguments), name->shell, name->launcher};
}

static struct program_name name_without_words(const char *kernel_name, const char *executable) {
    return (struct program_name){
        .program = intern_take(command_line_program(kernel_name, executable, "", 0)),
        .shell = program_is_shell(kernel_name) || program_is_shell(executable),
        .launcher = program_is_launcher(kernel_name),
    };
}

struct program_name program_name_of(const char *kernel_name) {
    return name_without_words(kernel_name, "");
}

/* Returns the base name, which is empty if the link may not be read. */
static const char *read_executable(pid_t thread, char path[PATH_MAX]) {
    char link[32];
    snprintf(link, sizeof(link), "/proc/%d/exe", thread);
    path[MAX(readlink(link, path, PATH_MAX - 1), 0)] = '\0';
    if (text_ends_with(path, DELETED))
        path[strlen(path) - strlen(DELETED)] = '\0';
    return basename(path);
}

static void naming_run(void *argument) {
    struct naming *naming = argument;
    CLEANUP(buffer_done) struct buffer words = {0};
    struct proc_stat stat;
    /* The words of a program that it has executed meanwhile must not be read by this one's rules. */
    if (proc_read_whole(naming->thread, "cmdline", &words) < 0 || words.length == 0 ||
        (proc_read_stat(naming->thread, NULL, &stat) == 0 && stat.stack_address != 0 &&
         stat.stack_address != naming->stack_address))
        return;
    naming->program =
        intern_take(command_line_program(naming->kernel_name, naming->executable, words.data, words.length));
    if (naming->with_arguments)
        naming->arguments = intern_take(command_line_join(words.data, words.length, NAMING_ARGUMENTS_MAX));
}

static void naming_release(void *argument) {
    struct naming *naming = argument;
    intern_release(naming->program);
    intern_release(naming->arguments);
    free(naming);
}

struct naming *naming_start(const struct process *process, bool with_arguments, struct program_name *ret) {
    assert(process && ret);
    char path[PATH_MAX];
    const char *executable = read_executable(process->thread, path);
    *ret = name_without_words(process->name, executable);
    if (!with_arguments && !command_line_is_needed(process->name, executable))
        return NULL;
    struct naming *naming = xcalloc(1, sizeof(*naming) + strlen(executable) + 1);
    *naming = (struct naming){NULL, process->thread, process->program->stack_address, with_arguments};
    memcpy(naming->kernel_name, process->name, sizeof(process->name));
    stpcpy(naming->executable, executable);
    naming->offload = offload_start(naming_run, naming_release, naming);
    return naming;
}

bool naming_finish(struct naming *naming, int64_t deadline_ns, struct program_name *name) {
    assert(naming && name);
    if (!offload_wait(naming->offload, deadline_ns))
        return false;
    if (naming->program) {
        intern_replace(&name->program, naming->program);
        intern_replace(&name->arguments, naming->arguments);
    }
    return true;
}

void naming_free(struct naming *naming) {
    if (naming)
        offload_release(naming->offload);
}
