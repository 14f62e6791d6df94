/* phases PORT LOCK_FILE [STATE MS]...
 *
 * Spends the given time in each state in turn, with the peer in tests/helpers/phase_peer.py. phases.sh,
 * phases.py and Phases.java do the same, each in the way that is usual for its language.
 *
 *   running   spins
 *   sleep     sleeps
 *   network   asks the server on PORT to answer after that time
 *   pipe      asks the same on its output, and reads its input
 *   lock      asks for the file to be held that long, and then takes it
 *   disk      writes through to the file, and prints the nanoseconds that it neither ran nor queued
 *   tell      prints the nanoseconds that it has run and queued */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

static void require(bool condition, const char *what) {
    if (!condition) {
        perror(what);
        exit(1);
    }
}

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void ask(int to, int from, const char *state, long ms) {
    char answer;
    dprintf(to, "%s %ld\n", state, ms);
    require(read(from, &answer, 1) == 1, state);
}

static void ask_server(const char *port, long ms) {
    struct sockaddr_in address = {AF_INET, htons((uint16_t)strtol(port, NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0, "connect");
    dprintf(fd, "GET /%ld HTTP/1.0\r\n\r\n", ms);
    for (char answer[256]; read(fd, answer, sizeof(answer)) > 0;)
        continue;
    close(fd);
}

static long long active_ns(void) {
    char text[96] = "", *rest;
    int fd = open("/proc/self/schedstat", O_RDONLY);
    require(read(fd, text, sizeof(text) - 1) > 0, "schedstat");
    close(fd);
    long long run_ns = strtoll(text, &rest, 10);
    return run_ns + strtoll(rest, NULL, 10);
}

static void write_through(int fd, long long until_ns) {
    static char block[1 << 20];
    long long idle_ns = active_ns() - now_ns();
    while (now_ns() < until_ns)
        require(pwrite(fd, block, sizeof(block), 0) > 0 && fsync(fd) == 0, "write");
    printf("disk %lld\n", idle_ns + now_ns() - active_ns());
}

int main(int argc, char **argv) {
    require(argc >= 3, "arguments");
    int file = open(argv[2], O_RDWR);
    for (char **word = argv + 3; word[0] && word[1]; word += 2) {
        long ms = strtol(word[1], NULL, 10);
        long long until_ns = now_ns() + ms * 1000000LL;
        if (strcmp(*word, "running") == 0) {
            while (now_ns() < until_ns)
                continue;
        } else if (strcmp(*word, "sleep") == 0) {
            nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
        } else if (strcmp(*word, "network") == 0) {
            ask_server(argv[1], ms);
        } else if (strcmp(*word, "disk") == 0) {
            write_through(file, until_ns);
        } else if (strcmp(*word, "tell") == 0) {
            printf("active %lld\n", active_ns());
        } else {
            ask(STDOUT_FILENO, STDIN_FILENO, *word, ms);
            if (strcmp(*word, "lock") == 0)
                require(flock(file, LOCK_EX) == 0 && flock(file, LOCK_UN) == 0, "flock");
        }
    }
    return 0;
}
