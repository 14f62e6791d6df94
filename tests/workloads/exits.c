/* exits FILE COMMAND...
 *
 * The tests' second opinion on programs: traces a command and its descendants with ptrace, and writes to FILE
 * a line for each as it ends, with the scheduler's count of its CPU nanoseconds and its name. */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void write_zombie(pid_t pid, FILE *out) {
    char path[64], name[32] = "";
    clockid_t clock;
    struct timespec used;
    snprintf(path, sizeof(path), "/proc/%d/comm", pid);
    FILE *comm = fopen(path, "re");
    if (comm && fgets(name, sizeof(name), comm) && clock_getcpuclockid(pid, &clock) == 0 &&
        clock_gettime(clock, &used) == 0)
        fprintf(out, "%lld %s", used.tv_sec * 1000000000LL + used.tv_nsec, name);
    if (comm)
        fclose(comm);
}

int main(int argc, char **argv) {
    FILE *out = argc > 2 ? fopen(argv[1], "we") : NULL;
    if (!out)
        return 2;
    pid_t command = fork();
    if (command == 0) {
        raise(SIGSTOP);
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    waitpid(command, NULL, WUNTRACED);
    if (ptrace(PTRACE_SEIZE, command, 0, PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL) < 0)
        return 2;
    kill(command, SIGCONT);

    int status, result = 1;
    for (siginfo_t next; waitid(P_ALL, 0, &next, WEXITED | WNOWAIT | __WALL) == 0;) {
        if (next.si_code != CLD_TRAPPED)
            write_zombie(next.si_pid, out);
        waitpid(next.si_pid, &status, __WALL);
        if (WIFSTOPPED(status))
            ptrace(PTRACE_CONT, next.si_pid, 0, status >> 16 ? 0L : (long)WSTOPSIG(status));
        else if (next.si_pid == command && WIFEXITED(status))
            result = WEXITSTATUS(status);
    }
    return fclose(out) == 0 ? result : 2;
}
