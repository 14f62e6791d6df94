/* truth FILE COMMAND...
 *
 * The tests' second opinion: a subreaper that runs a command, waits for all its descendants, and writes to
 * FILE the CPU nanoseconds that wait4 gave for them, plus its own. */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static long long cpu_ns(const struct rusage *used) {
    return (used->ru_utime.tv_sec + used->ru_stime.tv_sec) * 1000000000LL +
           (used->ru_utime.tv_usec + used->ru_stime.tv_usec) * 1000LL;
}

int main(int argc, char **argv) {
    FILE *out = argc > 2 ? fopen(argv[1], "we") : NULL;
    if (!out)
        return 2;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t command = fork();
    if (command == 0) {
        execvp(argv[2], argv + 2);
        _exit(127);
    }

    long long total_ns = 0;
    struct rusage used;
    int status, result = 1;
    for (pid_t pid; (pid = wait4(-1, &status, 0, &used)) > 0; total_ns += cpu_ns(&used))
        if (pid == command && WIFEXITED(status))
            result = WEXITSTATUS(status);
    getrusage(RUSAGE_SELF, &used);
    fprintf(out, "%lld\n", total_ns + cpu_ns(&used));
    fclose(out);
    return result;
}
