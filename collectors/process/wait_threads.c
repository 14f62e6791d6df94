#include "collectors/process/wait_threads.h"

#include <assert.h>
#include <stdio.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "kernel/procfs/reader.h"

#define RETRIES 3
#define THREADS_MAX 4096

/* Listing this many threads costs as much as reading one file. */
#define THREADS_PER_READ 8

void followed_process_init(struct followed_process *process, pid_t pid, bool from_start) {
    assert(process);
    *process = (struct followed_process){pid, .cpu_ns = -1, .thread_count = 1, .from_start = from_start};
}

void followed_process_done(struct followed_process *process) {
    assert(process);
    free(process->threads.items);
}

bool followed_process_set_clock(struct followed_process *process, int64_t cpu_ns, const struct look *look) {
    assert(process && look);
    if (TAKE_VALUE(process->cpu_ns, cpu_ns) == cpu_ns)
        return false;
    process->moved_look = look->number;
    process->unread = MAX(process->threads.count, 1);
    return true;
}

/* Keeps what is known of the threads that are still there. */
static void list_threads(struct followed_process *process, struct look *look) {
    CLEANUP(pid_list_done) struct pid_list ids = {0};
    if (process->thread_count > 1) {
        proc_list_threads(process->pid, &ids);
        look->reads += 2 + (unsigned)(ids.count / THREADS_PER_READ);
        pid_list_sort(&ids);
    } else {
        APPEND(&ids, process->pid);
    }
    process->thread_count = (int)ids.count;

    size_t count = MIN(ids.count, THREADS_MAX), old_count = process->threads.count, old = 0;
    CLEANUP_FREE struct followed_thread *before = process->threads.items;
    struct followed_thread *threads = xcalloc(MAX(count, 1), sizeof(*threads));
    for (size_t i = 0; i < count; i++) {
        while (old < old_count && before[old].id < ids.items[i])
            old++;
        if (old < old_count && before[old].id == ids.items[i])
            threads[i] = before[old];
        else
            threads[i] =
                (struct followed_thread){ids.items[i], .fd = -1, .role = ROLE_SIDE, .retries = RETRIES,
                                         .from_start = process->from_start || old_count > 0};
    }
    process->threads.items = threads;
    process->threads.count = process->threads.capacity = process->unread = count;
    process->cursor = process->decider = 0;
}

static int read_file(const struct followed_process *process, const struct followed_thread *thread,
                     const char *file, char text[PROC_LINE_MAX], struct look *look) {
    char name[48];
    snprintf(name, sizeof(name), "task/%d/%s", thread->id, file);
    look->reads++;
    return proc_read(process->pid, name, NULL, text, PROC_LINE_MAX);
}

static void add_demand(struct demand *demand, struct followed_thread *thread, int64_t run_ns,
                       int64_t queue_ns) {
    if (TAKE_VALUE(thread->window, demand->window) != demand->window)
        thread->window_ns = 0;
    thread->window_ns += run_ns + queue_ns;
    demand->run_ns += run_ns;
    demand->queue_ns += queue_ns;
    demand->busiest_ns = MAX(demand->busiest_ns, thread->window_ns);
}

/* Returns whether the thread may have run. */
static bool read_schedstat(const struct followed_process *process, struct followed_thread *thread,
                           struct look *look) {
    char text[PROC_LINE_MAX];
    int64_t ns[2];
    if (read_file(process, thread, "schedstat", text, look) < 0 || proc_numbers_parse(text, ns, 2) < 0)
        return true;
    int64_t run_ns = ns[0] - thread->run_ns, queue_ns = ns[1] - thread->queue_ns;
    if (look->demand && thread->from_start && thread->role != ROLE_PERIODIC)
        add_demand(look->demand, thread, MAX(run_ns, 0), MAX(queue_ns, 0));
    thread->from_start = look->demand != NULL;
    thread->run_ns = ns[0];
    thread->queue_ns = ns[1];
    return run_ns != 0 || ns[0] == 0;
}

static void read_children(const struct followed_process *process, struct followed_thread *thread,
                          struct look *look) {
    char text[PROC_LINE_MAX];
    int length = read_file(process, thread, "children", text, look);
    thread->has_children = length > 0;
    /* A longer list ends in part of a number, and belongs to a tree that is too large to follow. */
    if (length > 0 && length < PROC_LINE_MAX - 1)
        pid_list_parse(&look->children, text);
}

/* The `java` launcher only waits for its second thread, which runs the program under the same name. */
static enum thread_role role_of(const struct followed_process *process, const struct followed_thread *thread,
                                const char *name) {
    enum thread_role role = thread_role_of_name(name);
    bool second_of_jvm =
        thread == process->threads.items + 1 && thread[-1].id == process->pid && text_equal(name, "java");
    return role == ROLE_SIDE && (thread->id == process->pid || second_of_jvm) ? ROLE_MAIN : role;
}

static struct thread_wait wait_of(const struct followed_process *process, struct followed_thread *thread,
                                  char state, struct look *look) {
    if (thread->role == ROLE_PERIODIC || (thread->role == ROLE_RUNTIME && state == 'S'))
        return (struct thread_wait){WAIT_NONE, -1};
    if (look->demand && (state == 'S' || state == 'D'))
        read_children(process, thread, look);
    return thread_wait_read(process->pid, thread->id, state, thread->has_children, &look->reads);
}

static void read_thread(struct followed_process *process, struct followed_thread *thread, struct look *look) {
    if (TAKE_VALUE(thread->look, look->number) == look->number)
        return;
    /* A first thread gets another name at each exec. */
    if (thread->role == ROLE_PERIODIC && thread->id != process->pid)
        return;
    bool ran = read_schedstat(process, thread, look);
    if (!ran && thread->retries == 0)
        return;

    char text[PROC_LINE_MAX];
    struct proc_stat stat;
    struct thread_wait wait = {WAIT_NONE, -1};
    int r = read_file(process, thread, "stat", text, look);
    if (r >= 0 && proc_stat_parse(text, &stat) == 0) {
        process->thread_count = process->thread_count < 0 ? -1 : stat.threads;
        thread->role = (uint8_t)role_of(process, thread, stat.name);
        wait = wait_of(process, thread, stat.state, look);
    } else if (r == -ESRCH && thread->id != process->pid) {
        process->thread_count = -1; /* another may have taken its place, so the count proves nothing */
    }
    thread->kind = (uint8_t)wait.kind;
    thread->fd = wait.fd;
    thread->pipe_traced = false;
    thread->retries = !wait.unsure ? 0 : ran ? RETRIES : (uint8_t)(thread->retries - 1);
}

static void read_in_turn(struct followed_process *process, struct look *look) {
    for (; process->unread > 0 && process->threads.count > 0 && look->reads < look->reads_max;
         process->unread--) {
        read_thread(process, &process->threads.items[process->cursor], look);
        process->cursor = (process->cursor + 1) % process->threads.count;
    }
}

static bool list_is_stale(const struct followed_process *process) {
    return process->thread_count < 0 ||
           (size_t)MIN(process->thread_count, THREADS_MAX) != process->threads.count;
}

void followed_process_read(struct followed_process *process, struct look *look) {
    assert(process && look);
    if (TAKE_VALUE(process->unsure, false))
        process->unread = process->threads.count;
    if (process->unread == 0)
        return;
    if (process->threads.count == 0)
        list_threads(process, look);
    if (process->threads.count > 0)
        read_thread(process, &process->threads.items[process->decider], look);
    read_in_turn(process, look);
    if (list_is_stale(process) && look->reads < look->reads_max) {
        process->thread_count = process->thread_count < 0 ? 2 : process->thread_count;
        list_threads(process, look);
        read_in_turn(process, look);
    }
    followed_process_decide(process);
}

static enum wait_kind kind_in_role(const struct followed_process *process,
                                   const struct followed_thread *thread) {
    /* It was runnable once, and has not had its turn since. */
    if (thread->kind == WAIT_RUNNABLE && thread->look < process->moved_look)
        return WAIT_TREE;
    return thread->kind == WAIT_TIMEOUT && thread->role != ROLE_MAIN ? WAIT_SIDE_TIMEOUT : thread->kind;
}

/* Side threads often idle on a socket or a timer for as long as the program lives. So while the main thread
 * waits for something definite, only their disk waits and their work outrank it. */
static bool is_definite(enum wait_kind kind) {
    return kind >= WAIT_PIPE && kind != WAIT_TIMEOUT;
}

void followed_process_decide(struct followed_process *process) {
    assert(process);
    const struct followed_thread *main_thread = NULL;
    process->kind = WAIT_NONE;
    process->runnable = 0;
    FOREACH (thread, process->threads.items, process->threads.count) {
        enum wait_kind kind = kind_in_role(process, thread);
        process->runnable += kind == WAIT_RUNNABLE;
        process->unsure |= thread->retries > 0 && thread->look > 0;
        if (thread->role == ROLE_MAIN && is_definite(kind))
            main_thread = thread;
        if (kind > process->kind) {
            process->kind = kind;
            process->decider = (size_t)(thread - process->threads.items);
        }
    }
    if (main_thread && process->kind < WAIT_DISK) {
        process->kind = main_thread->kind;
        process->decider = (size_t)(main_thread - process->threads.items);
    }
}
