/* old_spawn SCRIPT: starts it as a program built before glibc 2.15 does. That version of posix_spawn gives a
 * script without a #! line to the shell, and today's refuses it. */
#include <spawn.h>
#include <sys/wait.h>

__asm__(".symver posix_spawn, posix_spawn@GLIBC_2.2.5");

int main(int argc, char **argv, char **environment) {
    pid_t pid;
    int status;
    return argc != 2 || posix_spawn(&pid, argv[1], 0, 0, argv + 1, environment) != 0 ||
           waitpid(pid, &status, 0) != pid || status != 0;
}
