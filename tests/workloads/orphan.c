/* Adds 15 to a counter, in a child whose parent ends just as the library asks who that parent is. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "worker/proctally.h"

static pid_t doomed;

/* Stands in for the C library's, to give an answer that is out of date by the time it is used. */
pid_t getppid(void) {
    pid_t parent = (pid_t)syscall(SYS_getppid);
    while (parent == doomed && kill(doomed, SIGKILL) == 0)
        usleep(1000);
    return parent;
}

int main(void) {
    doomed = getpid();
    if (fork() != 0)
        return pause();
    proctally_counter_add(proctally_counter_get("adds", NULL), 15);
    return 0;
}
