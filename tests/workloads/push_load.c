/* Pushes reports of 40 series to a loopback port, for tests/bench/bench_sink.py:
 *   push_load sink|pushgateway PORT CONNECTIONS WORKERS FIRST_SEQ ROUNDS INTERVAL_MS
 * Each worker pushes once a round, in an order that is shuffled once. With an interval of 0 every connection
 * is kept busy. Otherwise a round's pushes are spread over the interval, and latency counts from when a push
 * was due. Prints the seconds taken, and the median, 99th percentile and longest latency in milliseconds. */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/macros.h"

#define COUNTERS 30
#define GAUGES 10

struct connection {
    int fd;
    long push;
};

static struct {
    bool sink;
    long connections, workers, first_seq, pushes;
    int64_t interval_ns, began_ns;
    long sent, answered;
    long *order;
    int64_t *latencies_ns;    /* holds a push's start until it is answered */
    struct connection **idle; /* a ring, so that every connection gets its turn */
} load;

/* Half of the series have labels, as in a real report. */
static void write_series(FILE *out, int index, long worker, long seq) {
    const char *quote = load.sink ? "\\\"" : "\"", *edge = load.sink ? "\"" : "";
    long value = seq * 1000003 * (index + 1) + worker;
    fprintf(out, "%sload_series_%02d_bytes", edge, index);
    if (index % 2)
        fprintf(out, "{scheme=%shdfs%s,source=%shadoop%s}", quote, quote, quote, quote);
    fprintf(out, load.sink ? "\":%ld" : " %ld\n", value);
}

static void write_body(FILE *out, long worker, long seq) {
    if (load.sink)
        fprintf(out,
                "{\"format\":1,\"reports\":[{\"job\":\"load\",\"worker\":\"w%ld\",\"attempt\":\"%016lx\","
                "\"seq\":%ld,\"host\":\"node%ld\",\"state\":\"running\",\"started_ms\":1798200000000,"
                "\"time_ms\":%ld,\"elapsed_ms\":%ld,\"report_interval_ms\":5000,\"counters\":{",
                worker, (unsigned long)worker * 0x9e3779b97f4a7c15, seq, worker / 8,
                1798200000000 + seq * 5000, seq * 5000);
    for (int index = 0; index < COUNTERS + GAUGES; index++) {
        if (load.sink && index > 0)
            fputs(index == COUNTERS ? "},\"gauges\":{" : ",", out);
        write_series(out, index, worker, seq);
    }
    fputs(load.sink ? "}}]}" : "", out);
}

static int64_t due_ns(long push) {
    return load.began_ns + push * load.interval_ns / load.workers;
}

static void send_push(struct connection *connection) {
    connection->push = load.sent++;
    long worker = load.order[connection->push % load.workers];
    char body[8192], line[64] = "POST /v1/push", request[sizeof(body) + 256];
    FILE *out = fmemopen(body, sizeof(body), "w");
    write_body(out, worker, load.first_seq + connection->push / load.workers);
    fclose(out);
    if (!load.sink)
        snprintf(line, sizeof(line), "PUT /metrics/job/load/worker/w%ld", worker);
    int length =
        snprintf(request, sizeof(request), "%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %zu\r\n\r\n%s",
                 line, strlen(body), body);
    load.latencies_ns[connection->push] = load.interval_ns ? due_ns(connection->push) : clock_monotonic_ns();
    if (write(connection->fd, request, (size_t)length) != length)
        err(1, "write");
}

/* An answer is small, so it is left in the socket until all of it is there. */
static void take_answer(struct connection *connection) {
    char text[1024] = "";
    ssize_t length = recv(connection->fd, text, sizeof(text) - 1, MSG_PEEK);
    if (length <= 0)
        errx(1, "the server closed a connection");
    const char *body = strstr(text, "\r\n\r\n"), *size = strcasestr(text, "Content-Length:");
    if (!body || !size || strlen(body + 4) < strtoul(strchr(size, ':') + 1, NULL, 10))
        return;
    if (read(connection->fd, text, (size_t)length) != length || strncmp(text, "HTTP/1.1 20", 11) != 0)
        errx(1, "refused: %s", text);
    load.latencies_ns[connection->push] = clock_monotonic_ns() - load.latencies_ns[connection->push];
    load.idle[load.answered++ % load.connections] = connection;
}

static void connect_all(int epoll_fd, uint16_t port) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    for (long i = 0; i < load.connections; i++) {
        struct connection *connection = load.idle[i] = calloc(1, sizeof(*connection));
        connection->fd = socket(AF_INET, SOCK_STREAM, 0);
        struct epoll_event event = {EPOLLIN, {.ptr = connection}};
        if (connect(connection->fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
            epoll_ctl(epoll_fd, EPOLL_CTL_ADD, connection->fd, &event) < 0)
            err(1, "connection %ld", i);
    }
}

static int compare(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static double percentile_ms(long percent) {
    long rank = (load.pushes - 1) * percent / 100;
    return (double)load.latencies_ns[rank] / NS_PER_MS;
}

int main(int argc, char **argv) {
    if (argc != 8)
        errx(2, "usage: sink|pushgateway PORT CONNECTIONS WORKERS FIRST_SEQ ROUNDS INTERVAL_MS");
    load.sink = strcmp(argv[1], "sink") == 0;
    load.connections = atol(argv[3]);
    load.workers = atol(argv[4]);
    load.first_seq = atol(argv[5]);
    load.pushes = load.workers * atol(argv[6]);
    load.interval_ns = atol(argv[7]) * NS_PER_MS;
    load.idle = calloc((size_t)load.connections, sizeof(*load.idle));
    load.order = calloc((size_t)load.workers, sizeof(*load.order));
    load.latencies_ns = calloc((size_t)load.pushes, sizeof(*load.latencies_ns));
    for (long i = 0; i < load.workers; i++) {
        long other = random() % (i + 1);
        load.order[i] = load.order[other];
        load.order[other] = i;
    }
    int epoll_fd = epoll_create1(0);
    connect_all(epoll_fd, (uint16_t)atoi(argv[2]));

    load.began_ns = clock_monotonic_ns();
    while (load.answered < load.pushes) {
        while (load.sent < MIN(load.pushes, load.answered + load.connections) &&
               due_ns(load.sent) <= clock_monotonic_ns())
            send_push(load.idle[load.sent % load.connections]);
        struct epoll_event events[256];
        int count = epoll_wait(epoll_fd, events, ELEMENTSOF(events), 1);
        for (int i = 0; i < count; i++)
            take_answer(events[i].data.ptr);
    }
    double seconds = (double)(clock_monotonic_ns() - load.began_ns) / NS_PER_S;
    qsort(load.latencies_ns, (size_t)load.pushes, sizeof(*load.latencies_ns), compare);
    printf("%.3f %.1f %.1f %.1f\n", seconds, percentile_ms(50), percentile_ms(99), percentile_ms(100));
    return 0;
}
