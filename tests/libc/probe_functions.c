/* Looks for functions that glibc 2.28 lacks, as Java does, and fails unless they are found and work. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>
#include <unistd.h>

int main(void) {
    void *everything = dlopen(NULL, RTLD_NOW);
    int (*stat_at)(int, const char *, struct stat *, int) = dlsym(everything, "fstatat64");
    int (*stat_link)(const char *, struct stat *) = dlsym(everything, "lstat");
    void (*close_from)(int) = dlsym(everything, "closefrom");
    struct stat folder, link;
    int fd = dup(STDERR_FILENO);
    if (!stat_at || !stat_link || !close_from || stat_at(AT_FDCWD, "/proc/self", &folder, 0) < 0 ||
        stat_link("/proc/self", &link) < 0)
        return 1;
    close_from(fd);
    return !S_ISDIR(folder.st_mode) || !S_ISLNK(link.st_mode) || close(fd) == 0;
}
