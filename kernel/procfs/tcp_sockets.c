#include "kernel/procfs/tcp_sockets.h"

#include <assert.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"

struct inode_list {
    uint64_t *items;
    size_t count, capacity;
};

static int compare_inodes(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void list_socket_inodes(pid_t pid, struct inode_list *into) {
    CLEANUP_FREE char *path = xasprintf("/proc/%d/fd", pid);
    CLEANUP(closedirp) DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char target[64] = "";
        const char *inode = readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) > 0
                                ? text_after(target, "socket:[")
                                : NULL;
        if (inode)
            APPEND(into, strtoull(inode, NULL, 10));
    }
    if (into->count > 0)
        qsort(into->items, into->count, sizeof(*into->items), compare_inodes);
}

/* The address is one or four words of 32 bits, each printed as this host reads it: 0100007F:0FC8 */
static bool parse_end(const char *text, struct tcp_end *ret) {
    size_t digits = strcspn(text, ":"), words = digits / 8;
    if ((digits != 8 && digits != 32) || !text[digits])
        return false;
    *ret = (struct tcp_end){.address.s6_addr32[2] = htonl(0xffff)};
    for (size_t i = 0; i < words; i++) {
        char word[9] = "";
        memcpy(word, text + i * 8, 8);
        ret->address.s6_addr32[4 - words + i] = (uint32_t)strtoul(word, NULL, 16);
    }
    ret->port = (uint16_t)strtoul(text + digits + 1, NULL, 16);
    return true;
}

/*   sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
 *    0: 0100007F:0FC8 00000000:0000 0A 00000000:00000000 00:00000000 00000000  1000        0 40211 ... */
static void read_table(pid_t pid, const char *name, const struct inode_list *held, struct tcp_sockets *into) {
    CLEANUP_FREE char *path = xasprintf("/proc/%d/net/%s", pid, name);
    FILE *table = fopen(path, "re");
    if (!table)
        return;
    for (char line[512], local[40], remote[40], state[3], inode[24]; fgets(line, sizeof(line), table);) {
        struct tcp_socket found;
        if (sscanf(line, "%*s %39s %39s %2s %*s %*s %*s %*s %*s %23s", local, remote, state, inode) != 4 ||
            !parse_end(local, &found.local) || !parse_end(remote, &found.remote))
            continue;
        found.listening = strtol(state, NULL, 16) == TCP_LISTEN;
        if (bsearch(&(uint64_t){strtoull(inode, NULL, 10)}, held->items, held->count, sizeof(*held->items),
                    compare_inodes))
            APPEND(into, found);
    }
    fclose(table);
}

void tcp_sockets_of_process(pid_t pid, struct tcp_sockets *into) {
    assert(into);
    struct inode_list held = {0};
    list_socket_inodes(pid, &held);
    if (held.count > 0) {
        read_table(pid, "tcp", &held, into);
        read_table(pid, "tcp6", &held, into);
    }
    free(held.items);
}

void tcp_sockets_done(struct tcp_sockets *sockets) {
    assert(sockets);
    free(sockets->items);
    *sockets = (struct tcp_sockets){0};
}

static bool is_same_end(const struct tcp_end *a, const struct tcp_end *b) {
    return a->port == b->port && IN6_ARE_ADDR_EQUAL(&a->address, &b->address);
}

bool tcp_sockets_are_peers(const struct tcp_socket *a, const struct tcp_socket *b) {
    assert(a && b);
    return is_same_end(&a->local, &b->remote) && is_same_end(&a->remote, &b->local);
}

socklen_t tcp_end_address(const struct tcp_end *end, struct sockaddr_storage *ret) {
    assert(end && ret);
    if (IN6_IS_ADDR_V4MAPPED(&end->address) || IN6_IS_ADDR_UNSPECIFIED(&end->address)) {
        struct in_addr address = {end->address.s6_addr32[3] ?: htonl(INADDR_LOOPBACK)};
        memcpy(ret, &(struct sockaddr_in){AF_INET, htons(end->port), address}, sizeof(struct sockaddr_in));
        return sizeof(struct sockaddr_in);
    }
    memcpy(ret, &(struct sockaddr_in6){AF_INET6, htons(end->port), .sin6_addr = end->address},
           sizeof(struct sockaddr_in6));
    return sizeof(struct sockaddr_in6);
}
