/* stdio_copy FROM TO: stats FROM, and copies it with stdio. Then it copies it again, from `cat` through
 * popen. The tests build it in several ways, and against other releases of glibc. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static void copy(FILE *from, FILE *to) {
    for (int byte; (byte = getc(from)) != EOF;)
        putc(byte, to);
}

int main(int argc, char **argv) {
    struct stat status;
    if (argc != 3 || stat(argv[1], &status) < 0 || setenv("FROM", argv[1], 1) < 0)
        return 2;
    FILE *from = fopen(argv[1], "r"), *to = fopen(argv[2], "w"), *piped = popen("exec cat \"$FROM\"", "r");
    if (!from || !to || !piped)
        return 1;
    copy(from, to);
    copy(piped, to);
    return fclose(from) || fclose(to) || pclose(piped);
}
