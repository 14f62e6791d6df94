/* Closes a stream that has no descriptor. glibc leaves that member of it uninitialised. */
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    int failed = !stream || puts("written") < 0 || fflush(stdout) != 0 || fclose(stream) != 0;
    free(text);
    return failed;
}
