#include "agent/tree/member.h"

#include <assert.h>

#include "collectors/collector.h"
#include "core/base/cleanup.h"
#include "kernel/procfs/reader.h"

/* As `faults_at_high_water`, this makes the next member_read_status read. */
#define STATUS_DUE INT32_MIN

static void take_stat(struct member *member, const struct proc_stat *stat) {
    memcpy(member->process.name, stat->name, sizeof(stat->name));
    member->process.state = stat->state;
    member->process.threads = stat->threads;
    bool first_thread_ended = stat->state == 'Z' && stat->threads > 1;
    member->process.thread = first_thread_ended ? proc_last_thread(member->process.pid) : member->process.pid;
    member->parent_pid = member->program.parent_pid = stat->parent;
    member->faults = member->memory.faults = saturating_add(stat->minor_faults, stat->major_faults);
    member->memory.forked = stat->forked;
    member->program.exiting = stat->exiting;
    member->program.stack_address = stat->stack_address;
    member->stat_resident_pages = stat->resident_pages;
    member->ignores_children = stat->ignores_children;
    member->had_children |= stat->has_reaped;
}

struct member *member_from_stat(pid_t pid, const struct proc_stat *stat) {
    assert(stat);
    struct member *member = NEW(struct member);
    member->process = (struct process){.pid = pid,
                                       .start_ticks = stat->start_ticks,
                                       .memory = &member->memory,
                                       .program = &member->program,
                                       .fresh = true};
    member->program.gathered = &member->account.gathered;
    member->stat_fd = member->statm_fd = member->io_fd = -1;
    member->faults_at_high_water = STATUS_DUE;
    take_stat(member, stat);
    return member;
}

void member_release_files(struct member *member) {
    assert(member);
    proc_release(&member->stat_fd);
    proc_release(&member->statm_fd);
    proc_release(&member->io_fd);
}

void member_destroy(struct member *member) {
    member_release_files(member);
    free(member);
}

bool member_is_alive(const struct member *member) {
    assert(member);
    return !member->gone && (member->process.state != 'Z' || member->process.threads > 1);
}

static int read_file(const struct member *member, const char *name, int *kept, char text[PROC_LINE_MAX]) {
    const struct process *process = &member->process;
    return proc_read(process->thread, name, process->thread == process->pid ? kept : NULL, text,
                     PROC_LINE_MAX);
}

/* A child can leave its parent's address space, but never enter it. So this is asked before the sizes are
 * read, and not again once the answer has been no. */
static void note_origin_of_memory(struct member *member) {
    const struct member *parent = member->parent;
    struct process_memory *memory = &member->memory;
    bool first = member->process.virtual_bytes == 0;
    bool copy = first && memory->forked && parent && parent->tree == member->tree && !parent->muted;
    memory->borrowed = copy && proc_share_memory(parent->process.thread, member->process.thread);
    if (copy && !memory->borrowed && parent->program.stack_address == member->program.stack_address)
        memory->forked_from = &parent->process;
}

static int read_statm(struct member *member, struct proc_statm *ret) {
    char text[PROC_LINE_MAX];
    int r = read_file(member, "statm", &member->statm_fd, text);
    return r < 0 ? r : proc_statm_parse(text, ret);
}

static bool statm_differs(const struct proc_statm *statm, const struct process *process) {
    int64_t page_bytes = getpagesize();
    return process->virtual_bytes != statm->virtual_pages * page_bytes ||
           process->rss_bytes != statm->resident_pages * page_bytes;
}

bool member_sizes_have_changed(struct member *member) {
    assert(member);
    struct proc_statm statm;
    return read_statm(member, &statm) < 0 || statm_differs(&statm, &member->process);
}

/* Call it before take_stat. */
static bool stat_shows_new_sizes(const struct member *member, const struct proc_stat *stat) {
    return stat->virtual_bytes != member->process.virtual_bytes ||
           stat->resident_pages != member->stat_resident_pages ||
           saturating_add(stat->minor_faults, stat->major_faults) != member->faults;
}

static void read_memory(struct member *member) {
    struct process *process = &member->process;
    note_origin_of_memory(member);
    if (member->memory.borrowed)
        return;
    struct proc_statm statm;
    int r = read_statm(member, &statm);
    member->memory_hidden = r == -EPERM;
    /* An exiting process gives up its memory first. Its last live figures say more than zeros. */
    if (r < 0 || statm.virtual_pages == 0)
        return;
    int64_t page_bytes = getpagesize();
    if (statm_differs(&statm, process))
        member->faults_at_high_water = STATUS_DUE;
    process->virtual_bytes = statm.virtual_pages * page_bytes;
    process->rss_bytes = statm.resident_pages * page_bytes;
    process->anonymous_bytes = MAX(statm.resident_pages - statm.shared_pages, 0) * page_bytes;
    process->data_bytes = statm.data_pages * page_bytes;
}

static void read_io(struct member *member) {
    char text[PROC_LINE_MAX];
    int r = read_file(member, "io", &member->io_fd, text);
    member->io_error = r < 0 ? r : proc_io_parse(text, &member->account.gathered);
    member->program.io_known = member->io_error == 0;
}

int member_read(struct member *member, int64_t cpu_ns, unsigned needs) {
    assert(member);
    struct proc_stat stat;
    int r = proc_read_stat(member->process.pid, &member->stat_fd, &stat);
    if (r < 0)
        return r;
    if (stat.start_ticks != member->process.start_ticks)
        return -ESRCH;
    /* When the first thread has ended, stat shows no memory. */
    bool sizes_due = member->stale || stat.virtual_bytes == 0 || stat_shows_new_sizes(member, &stat);
    take_stat(member, &stat);

    int64_t tick_ns = proc_ticks_to_ns(1);
    int64_t *own = member->account.own.of, *gathered = member->account.gathered.of;
    own[USAGE_CPU_NS] = member->process.cpu_ns = MAX(cpu_ns, member->process.cpu_ns);
    own[USAGE_USER_NS] = stat.user_ticks * tick_ns;
    own[USAGE_SYSTEM_NS] = stat.system_ticks * tick_ns;
    gathered[USAGE_USER_NS] = stat.children_user_ticks * tick_ns;
    gathered[USAGE_SYSTEM_NS] = stat.children_system_ticks * tick_ns;
    gathered[USAGE_CPU_NS] = gathered[USAGE_USER_NS] + gathered[USAGE_SYSTEM_NS];
    own[USAGE_MAJOR_FAULTS] = stat.major_faults;
    own[USAGE_MINOR_FAULTS] = stat.minor_faults;
    gathered[USAGE_MAJOR_FAULTS] = stat.children_major_faults;
    gathered[USAGE_MINOR_FAULTS] = stat.children_minor_faults;

    if (needs & NEEDS_IO)
        read_io(member);
    if ((needs & NEEDS_MEMORY) && sizes_due && member_is_alive(member))
        read_memory(member);
    return 0;
}

bool member_read_status(struct member *member, int64_t faults) {
    assert(member);
    struct process_memory *memory = &member->memory;
    struct proc_memory status;
    if (member->faults - member->faults_at_high_water < faults)
        return false;
    member->faults_at_high_water = member->faults;
    if (memory->borrowed || proc_read_memory(member->process.thread, &status) < 0)
        return false;
    bool news = status.hugetlb_bytes != memory->hugetlb_bytes || status.swap_bytes != memory->swap_bytes ||
                status.high_water_bytes != member->high_water_bytes;
    /* These replace statm's figures, so that all are of one moment. */
    member->process.rss_bytes = status.rss_bytes;
    member->process.anonymous_bytes = status.anonymous_bytes;
    memory->shared_bytes = status.shared_bytes;
    memory->swap_bytes = status.swap_bytes;
    memory->hugetlb_bytes = status.hugetlb_bytes;
    member->high_water_bytes = status.high_water_bytes;
    return news;
}
