/* many_names FOLDER COUNT...
 *
 * For each COUNT, waits for a line on stdin, runs that many programs that each have a new name, and says
 * "done". Each is this program again, by a link in FOLDER. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    long made = 0;
    char line[16], path[4096];
    for (int word = 2; word < argc && fgets(line, sizeof(line), stdin); word++) {
        for (long left = strtol(argv[word], NULL, 10); left > 0; left--) {
            pid_t child;
            snprintf(path, sizeof(path), "%s/n%ld", argv[1], made++);
            if (symlink("/proc/self/exe", path) < 0 ||
                posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, environ) != 0)
                return 1;
            waitpid(child, NULL, 0);
            unlink(path);
        }
        puts("done");
        fflush(stdout);
    }
    return argc > 2 && fgets(line, sizeof(line), stdin) && ferror(stdin);
}
